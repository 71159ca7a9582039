package db

import "hash/maphash"

const (
	fetchAtOnce = 64 // documents
	cacheLine   = 64
)

// finder spares the committer the search for a document by id, which in a large database misses
// the processor's cache a dozen times. It only holds guesses, so nothing needs to keep it right.
// Apart from hash, it belongs to the committer.
type finder struct {
	seed   maphash.Seed
	orders map[uint64]uint64 // by the hash of an id; without pointers, it costs the collector nothing

	keys    []uint64
	records []*Record
	read    byte // keeps the compiler from dropping what fetch reads
}

func newFinder() *finder { return &finder{seed: maphash.MakeSeed()} }

func (f *finder) hash(id string) uint64 { return maphash.String(f.seed, id) }

// reset learns of all documents, which is far quicker than searching for each at its first write.
func (f *finder) reset(docs Table) {
	f.orders = make(map[uint64]uint64, docs.Len())
	for r := range docs.All() {
		f.orders[f.hash(r.ID)] = r.Order
	}
}

func (f *finder) find(docs Table, e *Edit) *Record {
	if order, known := f.orders[e.hash]; known {
		if r := docs.records.Get(order); r != nil && r.ID == e.ID {
			return r
		}
	}
	r := docs.Get(e.ID)
	if r != nil {
		f.learn(docs, e, r)
	}
	return r
}

func (f *finder) learn(docs Table, e *Edit, r *Record) {
	if len(f.orders) > 2*docs.Len()+1000 { // most of them were deleted
		f.reset(docs)
	}
	f.orders[e.hash] = r.Order
}

// fetch brings the documents of the first few transactions into the cache, and returns how many
// transactions that covers. One write at a time would wait for each read from memory in turn.
// Taking each step for all of them lets those waits overlap.
func (f *finder) fetch(docs Table, waiting []transaction) (covered int) {
	keys := f.keys[:0]
	for ; covered < len(waiting) && len(keys) < fetchAtOnce; covered++ {
		for i := range waiting[covered].edits {
			keys = append(keys, waiting[covered].edits[i].hash)
		}
	}
	known := 0
	for _, hash := range keys {
		if order, found := f.orders[hash]; found {
			keys[known] = order
			known++
		}
	}
	f.keys, f.records = keys, docs.records.Fetch(f.records[:0], keys[:known])
	var read byte
	for _, r := range f.records {
		if r != nil {
			read += r.ID[0] + r.Value[len(r.Value)-1]
			for i := 0; i < min(len(r.Value), 8*cacheLine); i += cacheLine {
				read += r.Value[i]
			}
		}
	}
	f.read = read
	clear(f.records)
	return covered
}
