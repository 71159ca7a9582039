package value

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// maxShared is the length of the longest string that a Builder remembers.
const maxShared = 32

// Builder makes values that hold on to none of the memory they were made from, so that a row does
// not keep its document alive. Rows from one Builder share recurring strings and lists of keys.
// The zero Builder is ready for use, by one goroutine.
type Builder struct {
	strings [math.MaxUint8 + 1]string
	shapes  [16]shape
}

// shape is a list of keys as it was given and as JavaScript orders it.
type shape struct {
	given, keys []string
	order       []int // nil if the two are the same
}

// Hint is a cheap, weak hash, for caches that check what they find.
func Hint(s string) uint8 {
	n := len(s)
	if n < 2 {
		if n == 0 {
			return 0
		}
		return s[0]
	}
	return uint8((uint32(s[0]) | uint32(s[n-2])<<8 | uint32(s[n-1])<<16 + uint32(n)<<5) * 0x9E3779B1 >> 24)
}

// String returns a string with its own copy of s.
func (b *Builder) String(s string) Value { return String(b.own(s)) }

func (b *Builder) own(s string) string {
	if len(s) > maxShared {
		return strings.Clone(s)
	}
	known := &b.strings[Hint(s)]
	if *known != s {
		*known = strings.Clone(s)
	}
	return *known
}

// Object returns an object of copies of keys, which must be distinct, and of their items.
func (b *Builder) Object(keys []string, items []Value) Value {
	s := b.shape(keys)
	v := object(s.keys, items)
	for to, from := range s.order {
		v.Items()[to] = items[from]
	}
	return v
}

func (b *Builder) shape(keys []string) *shape {
	slot := len(keys)
	if slot > 0 {
		slot += int(Hint(keys[0]))
	}
	s := &b.shapes[slot%len(b.shapes)]
	if slices.Equal(s.given, keys) {
		return s
	}
	given := make([]string, len(keys))
	for i, key := range keys {
		given[i] = b.own(key)
	}
	*s = shape{given: given, keys: given, order: KeyOrder(given)}
	if s.order != nil {
		s.keys = make([]string, len(keys))
		for to, from := range s.order {
			s.keys[to] = given[from]
		}
	}
	return s
}

// KeyOrder returns the positions of keys in JavaScript order: array indexes first, ascending, then
// the rest as they came. It returns nil if there is no index among them.
func KeyOrder(keys []string) []int {
	if !slices.ContainsFunc(keys, func(key string) bool { _, ok := Index(key); return ok }) {
		return nil
	}
	order, ranks := make([]int, len(keys)), make([]uint64, len(keys))
	for i, key := range keys {
		order[i], ranks[i] = i, math.MaxUint32+uint64(i)
		if index, ok := Index(key); ok {
			ranks[i] = uint64(index)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ranks[a], ranks[b]) })
	return order
}

// Index returns the array index that key spells, if it spells one.
func Index(key string) (index uint32, ok bool) {
	if key == "" || len(key) > 10 || key[0] == '0' && key != "0" {
		return 0, false
	}
	var n uint64
	for i := range len(key) {
		digit := key[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + uint64(digit)
	}
	return uint32(n), n < math.MaxUint32
}
