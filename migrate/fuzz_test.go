package migrate_test

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"mqttdb/db"
	"mqttdb/migrate"
)

// forgetful is a store that keeps nothing. Opening a real one would take nearly all of the fuzzer's time.
type forgetful struct{}

func (forgetful) Put(string, []byte) error                             { return nil }
func (forgetful) Scan(string, string, func(string, []byte) bool) error { return nil }
func (forgetful) Keys(string, string, func(string) bool) error         { return nil }
func (forgetful) Delete(string, string) error                          { return nil }
func (forgetful) Room(int64) error                                     { return nil }
func (forgetful) MaxValue() int                                        { return 8 << 20 }

// Any files are imported as valid JSON, or refused by name with nothing stored.
func FuzzImport(f *testing.F) {
	f.Add(`{"rev":3,"db":{"a":{"x":1,"_id":"a","_rev":2},"7":{},"b#":[]}}`, `{"queries":{"v":{"map":"emit(1)"}}}`,
		`{"views":{"v":{"_id":"v","_rev":4,"result":[1],"length":1}}}`)
	f.Fuzz(func(t *testing.T, docs, queries, views string) {
		s := newSite(t, map[string]string{"docs": docs, "queries": queries, "views": views})
		var err error
		s.db, err = db.Open(forgetful{}, db.Options{})
		must(t, err)
		s.stop = func() { must(t, s.db.Close()) }
		err = migrate.Import(s.db, s.dir, "$db", slog.New(slog.DiscardHandler))
		if err != nil && (!s.db.IsNew() || !strings.Contains(err.Error(), s.dir)) {
			t.Errorf("something was stored, or no file is named: %v", err)
		}
		for _, value := range append(s.values(db.Docs), s.values(db.Queries)...) {
			if !json.Valid([]byte(value)) {
				t.Errorf("stored %q", value)
			}
		}
	})
}
