package backup

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/fault"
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

// Check reads every value of a store, and writes nothing. It verifies each document, and that the change
// log is complete and leads to the documents as they are. Only a store.Shared may be in use meanwhile.
func Check(s store.Store) (r Report, err error) {
	err = s.Scan("", "\xff", func(_ string, value []byte) bool {
		r.StoredBytes += int64(len(value))
		return true
	})
	if err != nil {
		return r, err
	}
	if _, shared := s.(store.Shared); !shared { // there only the leader expires documents
		s = frozen{s}
	}
	d, err := db.Open(s, db.Options{})
	if err != nil {
		return r, err
	}
	defer func() { _ = d.Close() }()
	// In a cluster a read proves that the log reaches its newest commit.
	if err := d.Do(context.Background(), db.Request{}).Err; err != nil {
		select {
		case err = <-d.Failed(): // it names the cause
		default:
		}
		return r, err
	}
	state := d.Snapshot()
	r.Rev, r.LogStart, r.Documents = state.Rev(), d.LogStart(), state.Docs().Len()
	r.Views, r.Schemas = state.Table(db.Queries).Len(), state.Table(ops.SchemasTable).Len()
	if err := r.checkRecords(state); err != nil {
		return r, damaged(err)
	}
	err = r.checkLog(d)
	return r, err
}

func damaged(cause error) error { return fmt.Errorf("%w: %w", store.ErrDamaged, cause) }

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
			disagreement = damaged(fmt.Errorf("%s disagrees with its change at rev %d", c.ID, c.Rev))
		}
		return disagreement == nil
	})
	if disagreement != nil || err == nil || fault.CodeOf(err) != fault.Gone {
		return cmp.Or(disagreement, err)
	}
	reached := r.LogStart + uint64(r.Changes)
	start, err := d.StoredLogStart()
	if err != nil || start <= reached {
		return cmp.Or(err, damaged(fmt.Errorf("the log has a gap after rev %d", reached)))
	}
	r.LogStart, r.Changes = min(start, r.Rev), 0 // the leader of a cluster has trimmed it meanwhile
	return r.checkLog(d)
}
