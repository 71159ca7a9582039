package backup

import (
	"cmp"
	"fmt"

	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/ops"
	"mqttdb/store"
)

// Report is what Check found in a sound database.
type Report struct {
	Rev         uint64 `json:"rev"`
	Documents   int    `json:"documents"`
	Expiring    int    `json:"expiring"`
	Views       int    `json:"views"`
	Schemas     int    `json:"schemas"`
	LogStart    uint64 `json:"logStart"`
	Changes     int    `json:"changes"`
	StoredBytes int64  `json:"storedBytes"`
}

// frozen has no room, which keeps a database from deleting the documents that have expired.
type frozen struct{ store.Store }

func (frozen) Room(int64) error { return store.ErrNoRoom }

// Check reads every value of a store that no server uses, and writes nothing. It verifies each
// document, and that the change log is complete and leads to the documents as they are.
func Check(s store.Store) (r Report, err error) {
	err = s.Scan("", "\xff", func(_ string, value []byte) bool {
		r.StoredBytes += int64(len(value))
		return true
	})
	if err != nil {
		return r, err
	}
	d, err := db.Open(frozen{s}, db.Options{})
	if err != nil {
		return r, err
	}
	defer func() { _ = d.Close() }()
	state := d.Snapshot()
	r.Rev, r.LogStart, r.Documents = state.Rev(), d.LogStart(), state.Docs().Len()
	r.Views, r.Schemas = state.Table(db.Queries).Len(), state.Table(ops.SchemasTable).Len()
	if err := cmp.Or(r.checkRecords(state), r.checkLog(d)); err != nil {
		return r, fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return r, nil
}

func (r *Report) checkRecords(state *db.Snapshot) error {
	for stored := range state.Docs().All() {
		doc, err := document(stored.Value)
		if err != nil {
			return fmt.Errorf("%s: %w", stored.ID, err)
		}
		if doc.ID != stored.ID || doc.Rev != stored.Rev || stored.Written > state.Rev() {
			return fmt.Errorf("%s disagrees with its own id or revision", stored.ID)
		}
		if stored.Expires != 0 {
			r.Expiring++
		}
	}
	for _, table := range []string{db.Queries, ops.SchemasTable} {
		for stored := range state.Table(table).All() {
			if !gjson.Valid(stored.Value) {
				return fmt.Errorf("%s among the %s is not JSON", stored.ID, table)
			}
		}
	}
	return nil
}

func (r *Report) checkLog(d *db.DB) error {
	docs := d.Snapshot().Docs()
	var disagreement error
	err := d.Changes(r.LogStart, func(c db.Change) bool {
		r.Changes++
		if doc := docs.Get(c.ID); doc != nil && (doc.Written < c.Rev || doc.Written == c.Rev && doc.Value != c.Doc) {
			disagreement = fmt.Errorf("%s disagrees with its change at rev %d", c.ID, c.Rev)
		}
		return disagreement == nil
	})
	return cmp.Or(disagreement, err)
}
