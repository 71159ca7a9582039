package fast

import (
	"slices"

	"mqttdb/js/value"
)

// class is what decides the properties and methods of a value.
type class uint8

const (
	classNone class = iota // undefined and null
	classBool
	classNumber
	classString
	classArray
	classObject
	classDate     // items holds the time
	classSet      // as a Map whose values are its keys
	classMap      // items are keys and values in turn, and keys has the identity of each key
	classIterator // items holds a Set or Map and the part to yield, until it is used up
	classRegexp
	classFunction
	classHoles // what Array(n) makes; items holds n
	classCount
)

// object is anything with an identity that the script has made or read from a document.
type object struct {
	class class
	marks
	keys     []string // in order of insertion
	items    []val
	unread   string // the JSON that follows the items read so far
	quoted   uint64 // one bit for each item that is a string still in its quotes and escapes
	index    map[string]int32
	pattern  *pattern // of a regular expression
	function *named
	groups   *object // of a match, if they have names
}

type marks struct {
	match    bool // an array from a regular expression, which lacks its index and input
	bare     bool // an object without a prototype
	frozen   bool // a document
	foreign  bool // part of a document from api.getDocument
	borrowed bool // an object's keys or an array's items are another's: copy them before a change
	exported bool
	sorting  bool
	inside   bool // unread starts with the last item, an array or object, and not after it
}

// maxScanned is the number of keys up to which a search beats an index.
const maxScanned = 32

func (o *object) value() val { return value.Ref(o) }

// objectOf returns the object that v refers to, or nil.
func objectOf(v val) *object {
	if v.Is(value.KindRef) {
		return value.Deref[object](v)
	}
	return nil
}

func marksOf(v val) marks {
	if o := objectOf(v); o != nil {
		return o.marks
	}
	return marks{}
}

func classOf(v val) class {
	if o := objectOf(v); o != nil {
		return o.class
	}
	return classOfKind[v.Kind()]
}

var classOfKind = [...]class{
	value.KindBool: classBool, value.KindString: classString, value.KindArray: classArray,
	value.KindObject: classObject, value.KindNumber: classNumber,
}

// reset makes o empty, and keeps its buffers if they are small and its own.
func (o *object) reset(class class) {
	if o.borrowed {
		o.keys = nil
	}
	if cap(o.items) > 4*maxScanned {
		o.keys, o.items = nil, nil
	}
	o.class, o.keys, o.items = class, o.keys[:0], o.items[:0]
	o.marks, o.unread, o.quoted, o.index = marks{}, "", 0, nil
}

// find returns the position of key in o.keys, or -1.
func (m *machine) find(o *object, key string) int {
	hint := &m.hints[value.Hint(key)]
	at := int(*hint)
	if at >= len(o.keys) || o.keys[at] != key {
		if at = m.search(o, key); at >= 0 {
			*hint = int32(at)
		} else if o.unread != "" {
			at = m.readUntil(o, key)
		}
	}
	if o.quoted != 0 && at >= 0 && o.quoted>>at&1 != 0 {
		m.unquoteItem(o, at)
	}
	return at
}

func (m *machine) search(o *object, key string) int {
	if len(o.keys) <= maxScanned {
		return slices.Index(o.keys, key)
	}
	if o.index == nil {
		o.index = make(map[string]int32, len(o.keys))
	}
	for at := len(o.index); at < len(o.keys); at++ {
		m.spend(8 + len(o.keys[at])/8)
		o.index[o.keys[at]] = int32(at)
	}
	if at, ok := o.index[key]; ok {
		return int(at)
	}
	return -1
}

// add appends a member that o does not have.
func (m *machine) add(o *object, key string, v val) {
	m.allocate(4 * valueBytes)
	o.keys, o.items = append(o.keys, key), append(o.items, v)
}

func (m *machine) push(o *object, items ...val) {
	m.allocate(len(items) * valueBytes)
	o.items = append(o.items, items...)
}

// writable returns the array or object v, all read and safe to change.
func (m *machine) writable(v val, class class) *object {
	o := objectOf(v)
	if o == nil && classOf(v) == class && !v.Frozen() {
		panic(rowChanged)
	}
	if o == nil || o.class != class || o.frozen || o.sorting {
		handOver("a write to something that cannot take it")
	}
	m.readAll(o)
	if o.borrowed && class == classArray {
		m.allocate(len(o.items) * valueBytes)
		o.items, o.borrowed = slices.Clone(o.items), false
	}
	return o
}

// elements returns the items of an array, for reading.
func (m *machine) elements(v val) []val {
	if v.Is(value.KindArray) {
		return v.Items()
	}
	o := objectOf(v)
	if o == nil || o.class != classArray {
		handOver("not an array")
	}
	m.readAll(o)
	return o.items
}

// members returns the own keys and values of an object or array in JavaScript order, for reading.
func (m *machine) members(v val) (keys []string, items []val) {
	o := objectOf(v)
	switch {
	case marksOf(v).match:
		handOver("the keys of a match")
	case classOf(v) == classArray:
		items = m.elements(v)
		m.allocate(len(items) * valueBytes)
		for i := range items {
			keys = append(keys, m.text(integer(i)))
		}
	case classOf(v) != classObject:
		if classOf(v) > classNumber {
			handOver("the keys of a string or a built-in object")
		}
	case o == nil:
		keys, items = v.Keys(), v.Items()
	default:
		m.readAll(o)
		keys, items = m.ordered(o)
	}
	m.spend(2 * len(keys))
	return keys, items
}

func (m *machine) ordered(o *object) (keys []string, items []val) {
	order := value.KeyOrder(o.keys)
	if order == nil {
		return o.keys, o.items
	}
	m.spend(32 * len(order))
	for _, at := range order {
		keys, items = append(keys, o.keys[at]), append(items, o.items[at])
	}
	return keys, items
}

// iterate is for…of. It sees changes that yield makes.
func (m *machine) iterate(v val, yield func(val) bool) {
	switch classOf(v) {
	case classArray:
		items, o := m.elements(v), objectOf(v)
		for i := 0; i < len(items) && yield(items[i]); i++ {
			if o != nil {
				items = o.items
			}
		}
	case classString:
		for _, r := range m.text(v) {
			if !yield(m.newString(string(r))) {
				return
			}
		}
	default:
		m.iterateCollection(v, yield)
	}
}

// spread appends all that v yields to the stack.
func (m *machine) spread(v val) {
	m.iterate(v, func(item val) bool {
		m.spend(1)
		m.allocate(valueBytes)
		m.stack = append(m.stack, item)
		return true
	})
}

// pop cuts the stack back to base, and returns what was above it until the next push.
func (m *machine) pop(base int) []val {
	top := m.stack[base:]
	m.stack = m.stack[:base]
	return top
}
