// Package trie is an ordered map from integers whose copies share memory.
// A copy costs nothing, and two copies are compared in the time of their difference.
package trie

import (
	"iter"
	"unsafe"
)

// A change copies each node on its way that is still shared, so nodes are small.
const (
	width    = 4 // bits of the key that one node takes
	fanout   = 1 << width
	topShift = 12 * width
)

// Trie maps keys below 2^52 to values. The zero Trie is empty.
type Trie[V any] struct {
	root unsafe.Pointer // to a node
	// age marks the nodes that this copy made, and so may change in place.
	age uint64
}

// node holds nodes, or values at shift 0. An array for each type would double its size.
type node struct {
	age   uint64
	items [fanout]unsafe.Pointer
}

// Fork returns a copy to change. t must not change any more.
func (t Trie[V]) Fork() Trie[V] { return Trie[V]{t.root, t.age + 1} }

func index(key uint64, shift int) uint64 { return key >> shift % fanout }

// item returns what the node n, which may be nil, has at i.
func item(n unsafe.Pointer, i uint64) unsafe.Pointer {
	if n == nil {
		return nil
	}
	return (*node)(n).items[i]
}

// Get returns the value of key, or nil.
func (t Trie[V]) Get(key uint64) *V {
	at := t.root
	for shift := topShift; shift >= 0; shift -= width {
		at = item(at, index(key, shift))
	}
	return (*V)(at)
}

// Fetch appends Get of each key to values. It goes down one level at a time, so the processor
// can wait for the memory of many keys at once.
func (t Trie[V]) Fetch(values []*V, keys []uint64) []*V {
	at := make([]unsafe.Pointer, 0, 128)
	for range keys {
		at = append(at, t.root)
	}
	for shift := topShift; shift >= 0; shift -= width {
		for i, key := range keys {
			at[i] = item(at[i], index(key, shift))
		}
	}
	for _, value := range at {
		values = append(values, (*V)(value))
	}
	return values
}

// Set stores value under key.
func (t *Trie[V]) Set(key uint64, value *V) {
	at := &t.root
	for shift := topShift; shift >= 0; shift -= width {
		at = &t.own(at).items[index(key, shift)]
	}
	*at = unsafe.Pointer(value)
}

// Delete removes key.
func (t *Trie[V]) Delete(key uint64) { t.delete(&t.root, topShift, key) }

func (t *Trie[V]) delete(at *unsafe.Pointer, shift int, key uint64) {
	if shift >= 0 {
		n := t.own(at)
		next := &n.items[index(key, shift)]
		if t.delete(next, shift-width, key); *next != nil || n.items != [fanout]unsafe.Pointer{} {
			return
		}
	}
	*at = nil
}

// own makes the node at that place one that t may change.
func (t *Trie[V]) own(at *unsafe.Pointer) *node {
	if n := (*node)(*at); n == nil {
		*at = unsafe.Pointer(&node{age: t.age})
	} else if n.age != t.age {
		*at = unsafe.Pointer(&node{t.age, n.items})
	}
	return (*node)(*at)
}

// From yields the values in the order of their keys, from that key on.
func (t Trie[V]) From(key uint64) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		if t.root != nil {
			walk((*node)(t.root), topShift, key, yield)
		}
	}
}

func walk[V any](n *node, shift int, from uint64, yield func(*V) bool) bool {
	for _, next := range n.items[index(from, shift):] {
		switch {
		case next == nil:
		case shift == 0 && !yield((*V)(next)), shift > 0 && !walk((*node)(next), shift-width, from, yield):
			return false
		}
		from = 0
	}
	return true
}

// Diff yields the value in old and the one in t, in the order of keys, wherever they are not the same pointer.
func (t Trie[V]) Diff(old Trie[V]) iter.Seq2[*V, *V] {
	return func(yield func(before, after *V) bool) { diff(old.root, t.root, topShift, yield) }
}

func diff[V any](a, b unsafe.Pointer, shift int, yield func(before, after *V) bool) bool {
	if shift < 0 {
		return yield((*V)(a), (*V)(b))
	}
	for i := range uint64(fanout) {
		if before, after := item(a, i), item(b, i); before != after && !diff(before, after, shift-width, yield) {
			return false
		}
	}
	return true
}
