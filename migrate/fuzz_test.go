package migrate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"mqttdb/db"
)

// Any files are imported as valid JSON, or refused by name with nothing stored.
func FuzzImport(f *testing.F) {
	f.Add(`{"rev":3,"db":{"a":{"x":1,"_id":"a","_rev":2},"7":{},"b#":[]}}`, `{"queries":{"v":{"map":"emit(1)"}}}`,
		`{"views":{"v":{"_id":"v","_rev":4,"result":[1],"length":1}}}`)
	f.Fuzz(func(t *testing.T, docs, queries, views string) {
		s := newSite(t, map[string]string{"docs": docs, "queries": queries, "views": views})
		if err := s.start(); err != nil && (!s.db.IsNew() || !strings.Contains(err.Error(), s.dir)) {
			t.Errorf("something was stored, or no file is named: %v", err)
		}
		for _, value := range append(s.values(db.Docs), s.values(db.Queries)...) {
			if !json.Valid([]byte(value)) {
				t.Errorf("stored %q", value)
			}
		}
	})
}
