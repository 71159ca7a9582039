// Package value is the form of a view's rows: immutable JavaScript plain data.
//
// It keeps what JSON loses (undefined, NaN, the infinities and -0), so that a reduce sees what its
// map emitted. Strings are valid UTF-8: text with a lone surrogate has no form here.
package value

import (
	"math"
	"slices"
	"unicode/utf16"
	"unsafe"
)

// MaxDepth is how deep arrays and objects may nest in a row.
const MaxDepth = 256

// Kind is the type of a Value.
type Kind uint8

// The kinds of value.
const (
	KindUndefined Kind = iota
	KindNull
	KindBool
	KindString
	KindArray
	KindObject
	KindRef // see Ref; never part of a row
	KindNumber
)

// Value takes two words and no allocation for a scalar. The zero Value is undefined.
// Comparing with == tells whether two are the very same thing in memory; Same compares content.
type Value struct {
	// data is the bytes of a string, the items of an array, or an object's keys and then its items.
	data unsafe.Pointer
	// bits is a kind in the upper half and a length in the lower, or the inverted bits of a number.
	// The two cannot clash: only NaNs that no arithmetic produces would invert to so small a value.
	bits uint64
}

// Undefined and Null are JavaScript's two empty values.
var (
	Undefined = Value{}
	Null      = Value{bits: uint64(KindNull) << 32}
)

func pack(kind Kind, data unsafe.Pointer, length int) Value {
	return Value{data, uint64(kind)<<32 | uint64(length)}
}

// Bool returns true or false.
func Bool(b bool) Value {
	if b {
		return pack(KindBool, nil, 1)
	}
	return pack(KindBool, nil, 0)
}

// Number returns a number.
func Number(f float64) Value { return Value{bits: ^math.Float64bits(f)} }

// String returns a string that shares the memory of s. Builder.String makes one that does not.
func String(s string) Value { return pack(KindString, unsafe.Pointer(unsafe.StringData(s)), len(s)) }

// Array returns an array of a copy of items.
func Array(items []Value) Value {
	block := make([]Value, max(len(items), 1)) // even an empty array has an identity
	copy(block, items)
	return pack(KindArray, unsafe.Pointer(&block[0]), len(items))
}

// object returns an object that shares keys, which are in JavaScript order, and copies items.
func object(keys []string, items []Value) Value {
	block := make([]Value, 1+len(items))
	block[0].data = unsafe.Pointer(unsafe.SliceData(keys))
	copy(block[1:], items)
	return pack(KindObject, unsafe.Pointer(&block[0]), len(items))
}

// Freeze marks an object as a document, which a script cannot change at the top level.
// The object must be new: the mark is set in place.
func Freeze(v Value) Value {
	if v.Is(KindObject) {
		(*Value)(v.data).bits = 1
	}
	return v
}

// Frozen reports whether Freeze has marked v.
func (v Value) Frozen() bool { return v.Is(KindObject) && (*Value)(v.data).bits != 0 }

// Ref lets an interpreter hold its own mutable things beside rows, without converting either.
func Ref[T any](p *T) Value { return pack(KindRef, unsafe.Pointer(p), 0) }

// Deref returns the pointer that Ref[T] was given.
func Deref[T any](v Value) *T { return (*T)(v.data) }

// Kind returns the type of v.
func (v Value) Kind() Kind { return Kind(min(v.bits>>32, uint64(KindNumber))) }

// Is reports whether v has the given kind. It is quicker than Kind.
func (v Value) Is(kind Kind) bool {
	if kind == KindNumber {
		return v.bits>>32 >= uint64(KindNumber)
	}
	return v.bits>>32 == uint64(kind)
}

// Float returns the number that v must be.
func (v Value) Float() float64 { return math.Float64frombits(^v.bits) }

// Text returns the content of a string, and "" for any other kind.
func (v Value) Text() string {
	if !v.Is(KindString) {
		return ""
	}
	return unsafe.String((*byte)(v.data), v.count())
}

func (v Value) count() int { return int(uint32(v.bits)) }

// Truthy reports whether JavaScript takes v for true.
func (v Value) Truthy() bool {
	if v.Is(KindNumber) {
		return v.Float() < 0 || v.Float() > 0
	}
	return uint32(v.bits) != 0 || v.bits>>32 >= uint64(KindArray)
}

// Items returns the elements of an array or the members of an object. Do not change them.
func (v Value) Items() []Value {
	if v.Is(KindObject) {
		return unsafe.Slice((*Value)(v.data), 1+v.count())[1:]
	}
	if v.Is(KindArray) {
		return unsafe.Slice((*Value)(v.data), v.count())
	}
	return nil
}

// Keys returns the keys of an object, in JavaScript order as are its Items. Do not change them.
func (v Value) Keys() []string {
	if !v.Is(KindObject) {
		return nil
	}
	return unsafe.Slice((*string)((*Value)(v.data).data), v.count())
}

// Get returns a member of an object.
func (v Value) Get(key string) (member Value, ok bool) {
	at := slices.Index(v.Keys(), key)
	if at < 0 {
		return Undefined, false
	}
	return v.Items()[at], true
}

// Length returns JavaScript's v.length, which is undefined for most values.
func (v Value) Length() Value {
	switch v.Kind() {
	case KindArray:
		return Number(float64(v.count()))
	case KindString:
		units := 0
		for _, r := range v.Text() {
			units += utf16.RuneLen(r)
		}
		return Number(float64(units))
	default:
		length, _ := v.Get("length")
		return length
	}
}

// Size returns about how many bytes v would take if it shared nothing.
func (v Value) Size() int {
	size := int(unsafe.Sizeof(v)) + len(v.Text())
	for _, key := range v.Keys() {
		size += len(key)
	}
	for _, item := range v.Items() {
		size += item.Size()
	}
	return size
}

// Same reports whether no script could tell a from b by content: key order and the sign of zero
// count, and NaN is NaN.
func Same(a, b Value) bool {
	switch {
	case a == b:
		return true
	case a.Is(KindNumber):
		return b.Is(KindNumber) && math.IsNaN(a.Float()) && math.IsNaN(b.Float())
	default:
		return a.bits == b.bits && a.Text() == b.Text() && a.Frozen() == b.Frozen() &&
			slices.Equal(a.Keys(), b.Keys()) && slices.EqualFunc(a.Items(), b.Items(), Same)
	}
}
