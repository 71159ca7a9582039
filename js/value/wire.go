package value

import (
	"encoding/binary"
	"errors"
	"math"
	"unsafe"
)

// ErrWire means that bytes are not what AppendWire writes.
var ErrWire = errors.New("malformed row")

// wireFrozen stands for a frozen object. No row holds the kind whose number it takes.
const wireFrozen = KindRef

// AppendWire appends v in the form in which it travels to and from a worker: a varint that holds
// its kind and count, then the bytes of a number or string, or the keys and items.
func AppendWire(dst []byte, v Value) []byte {
	if v.Is(KindNumber) {
		return binary.LittleEndian.AppendUint64(append(dst, byte(KindNumber)), math.Float64bits(v.Float()))
	}
	kind := v.Kind()
	if v.Frozen() {
		kind = wireFrozen
	}
	dst = binary.AppendUvarint(dst, uint64(v.count())<<3|uint64(kind))
	dst = append(dst, v.Text()...)
	for _, key := range v.Keys() {
		dst = AppendWire(dst, String(key))
	}
	for _, item := range v.Items() {
		dst = AppendWire(dst, item)
	}
	return dst
}

// ReadWire returns the first value in data, which it does not hold on to, and the bytes after it.
func (b *Builder) ReadWire(data []byte) (v Value, rest []byte, err error) {
	r := wireReader{Builder: b, data: data}
	if v = r.value(0); r.failed {
		return Undefined, nil, ErrWire
	}
	return v, r.data, nil
}

type wireReader struct {
	*Builder
	data   []byte
	failed bool
}

func (r *wireReader) fail() Value {
	r.data, r.failed = nil, true
	return Undefined
}

// take returns the next n bytes, which the caller must copy to keep.
func (r *wireReader) take(n int) string {
	if n > len(r.data) {
		r.fail()
		return ""
	}
	taken := unsafe.String(unsafe.SliceData(r.data), n)
	r.data = r.data[n:]
	return taken
}

func (r *wireReader) head() (kind Kind, count int) {
	head, size := binary.Uvarint(r.data)
	if size <= 0 || head>>3 > uint64(len(r.data)) {
		r.fail()
		return KindUndefined, 0
	}
	r.data = r.data[size:]
	return Kind(head & 7), int(head >> 3)
}

func (r *wireReader) value(depth int) Value {
	switch kind, count := r.head(); {
	case kind <= KindNull:
		return pack(kind, nil, 0)
	case kind == KindBool:
		return Bool(count != 0)
	case kind == KindString:
		return r.String(r.take(count))
	case kind == KindNumber && len(r.data) >= 8:
		f := math.Float64frombits(binary.LittleEndian.Uint64([]byte(r.take(8))))
		if math.IsNaN(f) {
			f = math.NaN() // some NaNs would pass for other kinds
		}
		return Number(f)
	case kind == KindArray && depth < MaxDepth:
		return Array(r.values(make([]Value, 0, 8), count, depth+1))
	case kind == KindObject && depth < MaxDepth:
		return r.members(count, depth+1)
	case kind == wireFrozen && depth < MaxDepth:
		return Freeze(r.members(count, depth+1))
	}
	return r.fail()
}

func (r *wireReader) members(count, depth int) Value {
	keys := make([]string, 0, 8)
	for len(keys) < count && !r.failed {
		_, length := r.head()
		keys = append(keys, r.take(length))
	}
	items := r.values(make([]Value, 0, 8), count, depth)
	if r.failed {
		return Undefined
	}
	return r.Object(keys, items)
}

func (r *wireReader) values(items []Value, count, depth int) []Value {
	for len(items) < count && !r.failed {
		items = append(items, r.value(depth))
	}
	return items
}
