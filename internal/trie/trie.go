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

// Fetch is Get for as many keys as there are values. It goes down one level at a time, so the
// processor can wait for the memory of many keys at once.
func (t Trie[V]) Fetch(keys []uint64, values []*V) {
	nodes := make([]*node[V], 0, 64)
	for range keys {
		nodes = append(nodes, t.root)
	}
	for shift := topShift; shift > 0; shift -= width {
		for i, key := range keys {
			nodes[i] = nodes[i].kid(bitOf(key, shift))
		}
	}
	for i, key := range keys {
		values[i] = nodes[i].value(bitOf(key, 0))
	}
}

// Set stores value under key.
func (t *Trie[V]) Set(key uint64, value *V) {
	at := &t.root
	for shift := topShift; shift > 0; shift -= width {
		n := t.own(at)
		at = slot(n, &n.kids, bitOf(key, shift))
	}
	n := t.own(at)
	*slot(n, &n.values, bitOf(key, 0)) = value
}

// Delete removes key.
func (t *Trie[V]) Delete(key uint64) {
	if t.Get(key) != nil {
		t.delete(&t.root, topShift, key)
	}
}

// delete reports whether it has emptied the node.
func (t *Trie[V]) delete(at **node[V], shift int, key uint64) bool {
	n, bit := t.own(at), bitOf(key, shift)
	if i := n.index(bit); shift == 0 {
		n.values, n.present = slices.Delete(n.values, i, i+1), n.present&^bit
	} else if t.delete(&n.kids[i], shift-width, key) {
		n.kids, n.present = slices.Delete(n.kids, i, i+1), n.present&^bit
	}
	return n.present == 0
}

// own makes the node at that place one that t may change.
func (t *Trie[V]) own(at **node[V]) *node[V] {
	if n := *at; n == nil {
		*at = &node[V]{age: t.age}
	} else if n.age != t.age {
		*at = &node[V]{t.age, n.present, slices.Clone(n.kids), slices.Clone(n.values)}
	}
	return *at
}

// slot returns the place that bit names among the items of n, and makes it if there is none.
func slot[V, T any](n *node[V], items *[]*T, bit uint32) **T {
	at := n.index(bit)
	if n.present&bit == 0 {
		n.present |= bit
		*items = slices.Insert(*items, at, nil)
	}
	return &(*items)[at]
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
