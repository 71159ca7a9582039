package db

import (
	"bytes"
	"testing"
)

// Any bytes are refused or replayed, and what was read is the same when it is stored and read again.
func FuzzEntries(f *testing.F) {
	doc := &Record{ID: "a", Value: `{"_id":"a","_rev":0}`, Written: 1, Order: firstCreated, Expires: 5}
	seed := appendEntry(nil, actionPut, Docs, doc, 0)
	seed = appendEntry(seed, actionRenew, Docs, &Record{ID: "a", Expires: 9}, 0)
	seed = appendEntry(seed, actionPut, Queries, &Record{ID: "7", Value: "{}", Order: 7}, 0)
	f.Add(appendEntry(seed, actionDelete, Docs, &Record{ID: "a", Written: 2}, 1))
	f.Add(seed[:len(seed)-1])
	copyOf := func(entries []byte) (stored []byte, err error) {
		var b block
		state := newDraft(emptySnapshot())
		b.load(pack(nil, entries))
		for e := range b.entries() {
			state.replay(e)
			r := &Record{string(e.id), string(e.value), e.rev, e.written, e.order, e.expires}
			stored = appendEntry(stored, min(e.action, actionRenew), string(e.table), r, e.previous)
		}
		return stored, b.err
	}
	f.Fuzz(func(t *testing.T, entries []byte) {
		once, _ := copyOf(entries)
		if twice, err := copyOf(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%x became %x: %v", once, twice, err)
		}
	})
}
