// Package trie is an ordered map from integers whose copies share memory.
// A copy costs nothing, and two copies are compared in the time of their difference.
package trie

import (
	"iter"
	"math/bits"
	"slices"
)

const (
	width    = 5 // bits of the key that one node takes
	topShift = 9 * width
)

// Trie maps keys below 2^50 to values. The zero Trie is empty.
type Trie[V any] struct {
	root *node[V]
	// age marks the nodes that this copy made, and so may change in place.
	age uint64
}

type node[V any] struct {
	age     uint64
	present uint32     // one bit for each child or value
	kids    []*node[V] // in inner nodes
	values  []*V       // in leaves
}

// Fork returns a copy to change. t must not change any more.
func (t Trie[V]) Fork() Trie[V] { return Trie[V]{t.root, t.age + 1} }

func bitOf(key uint64, shift int) uint32 { return 1 << (key >> shift % (1 << width)) }

func (n *node[V]) index(bit uint32) int { return bits.OnesCount32(n.present & (bit - 1)) }

func (n *node[V]) kid(bit uint32) *node[V] {
	if n.mask()&bit == 0 {
		return nil
	}
	return n.kids[n.index(bit)]
}

func (n *node[V]) value(bit uint32) *V {
	if n.mask()&bit == 0 {
		return nil
	}
	return n.values[n.index(bit)]
}

func (n *node[V]) mask() uint32 {
	if n == nil {
		return 0
	}
	return n.present
}

// Get returns the value of key, or nil.
func (t Trie[V]) Get(key uint64) *V {
	n := t.root
	for shift := topShift; shift > 0; shift -= width {
		n = n.kid(bitOf(key, shift))
	}
	return n.value(bitOf(key, 0))
}

// Set stores value under key; nil removes the key.
func (t *Trie[V]) Set(key uint64, value *V) { t.root = t.set(t.root, topShift, key, value) }

func (t *Trie[V]) set(n *node[V], shift int, key uint64, value *V) *node[V] {
	if n == nil {
		n = &node[V]{age: t.age}
	} else if n.age != t.age {
		n = &node[V]{t.age, n.present, slices.Clone(n.kids), slices.Clone(n.values)}
	}
	bit := bitOf(key, shift)
	if shift == 0 {
		n.values = place(n, n.values, bit, value)
	} else {
		n.kids = place(n, n.kids, bit, t.set(n.kid(bit), shift-width, key, value))
	}
	if n.present == 0 {
		return nil
	}
	return n
}

// place puts item into the slot of n that bit names, or empties it.
func place[V, T any](n *node[V], items []*T, bit uint32, item *T) []*T {
	at, taken := n.index(bit), n.present&bit != 0
	switch {
	case taken && item != nil:
		items[at] = item
	case taken:
		n.present &^= bit
		return slices.Delete(items, at, at+1)
	case item != nil:
		n.present |= bit
		return slices.Insert(items, at, item)
	}
	return items
}

// From yields the values in the order of their keys, from that key on.
func (t Trie[V]) From(key uint64) iter.Seq[*V] {
	return func(yield func(*V) bool) { t.root.walk(topShift, key, yield) }
}

func (n *node[V]) walk(shift int, from uint64, yield func(*V) bool) bool {
	if n == nil {
		return true
	}
	bit := bitOf(from, shift)
	if shift == 0 {
		for _, value := range n.values[n.index(bit):] {
			if !yield(value) {
				return false
			}
		}
		return true
	}
	if n.present&bit == 0 {
		from = 0
	}
	for _, kid := range n.kids[n.index(bit):] {
		if !kid.walk(shift-width, from, yield) {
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

func diff[V any](a, b *node[V], shift int, yield func(before, after *V) bool) bool {
	if a == b {
		return true
	}
	for rest := a.mask() | b.mask(); rest != 0; rest &= rest - 1 {
		bit := rest & -rest
		if shift > 0 {
			if !diff(a.kid(bit), b.kid(bit), shift-width, yield) {
				return false
			}
		} else if before, after := a.value(bit), b.value(bit); before != after && !yield(before, after) {
			return false
		}
	}
	return true
}
