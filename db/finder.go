package db

import "hash/maphash"

// finder spares the committer the search for a document by id, which in a large database misses
// the processor's cache a dozen times. It only holds guesses, so nothing needs to keep it right.
type finder struct {
	seed   maphash.Seed
	orders map[uint64]uint64 // by the hash of an id; without pointers, it costs the collector nothing
}

func newFinder() *finder { return &finder{maphash.MakeSeed(), map[uint64]uint64{}} }

func (f *finder) find(docs Table, id string) *Record {
	if order, known := f.orders[maphash.String(f.seed, id)]; known {
		if r := docs.records.Get(order); r != nil && r.ID == id {
			return r
		}
	}
	r := docs.Get(id)
	if r != nil {
		f.learn(docs, r)
	}
	return r
}

func (f *finder) learn(docs Table, r *Record) {
	if len(f.orders) > 2*docs.Len()+1000 { // most of them were deleted
		f.orders = map[uint64]uint64{}
	}
	f.orders[maphash.String(f.seed, r.ID)] = r.Order
}
