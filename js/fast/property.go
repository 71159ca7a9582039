package fast

import (
	"math"
	"slices"
	"sync"

	"github.com/dop251/goja"

	"mqttdb/js/value"
)

// inherited has, for each name in a prototype of plain data, one bit for each class that inherits it.
var inherited = sync.OnceValue(func() map[string]uint16 {
	names, vm := map[string]uint16{}, goja.New()
	samples := map[class]any{classBool: true, classNumber: 0, classString: "", classArray: vm.NewArray(), classObject: vm.NewObject()}
	for class, sample := range samples {
		for o := vm.ToValue(sample).ToObject(vm).Prototype(); o != nil; o = o.Prototype() {
			for _, name := range o.GetOwnPropertyNames() {
				names[name] |= 1 << class
			}
		}
	}
	return names
})

// plainData has one bit for each class whose prototypes are in inherited.
const plainData = 1<<classBool | 1<<classNumber | 1<<classString | 1<<classArray | 1<<classObject

// missing returns undefined for a property that v does not own, if v does not inherit it either.
func missing(v val, inheritors uint16) val {
	if (plainData&^inheritors)>>classOf(v)&1 == 0 {
		handOver("an inherited property, or one of undefined")
	}
	return value.Undefined
}

// own returns a property of v itself.
func (m *machine) own(v val, key string) (member val, ok bool) {
	switch o := objectOf(v); classOf(v) {
	case classObject:
		if o == nil {
			m.spend(len(v.Keys()))
			return v.Get(key)
		}
		if at := m.find(o, key); at >= 0 {
			return o.items[at], true
		}
	case classArray, classString:
		if key == "length" {
			return integer(m.length(v)), true
		}
		if index, ok := value.Index(key); ok && index < math.MaxInt32 {
			return m.element(v, int(index))
		}
		if marksOf(v).match {
			if key == "groups" && o.groups != nil {
				return o.groups.value(), true
			}
			handOver("a property of a match")
		}
	case classSet, classMap:
		if key == "size" {
			return integer(len(o.keys)), true
		}
	}
	return value.Undefined, false
}

// length and element serve arrays and strings.
func (m *machine) length(v val) int {
	if v.Is(value.KindString) {
		return m.units(v.Text())
	}
	return len(m.elements(v))
}

func (m *machine) element(v val, index int) (item val, ok bool) {
	switch {
	case index < 0 || index >= m.length(v):
		return value.Undefined, false
	case v.Is(value.KindString):
		return m.substring(v.Text(), index, index+1), true
	default:
		return m.elements(v)[index], true
	}
}

// has is the in operator, and with no inheritors hasOwnProperty.
func (m *machine) has(v val, key string, inheritors uint16) bool {
	_, ok := m.own(v, key)
	if !ok || classOf(v) > classObject {
		missing(v, inheritors)
	}
	return ok
}

// get is v[key].
func (m *machine) get(v, key val) val {
	if o := objectOf(v); o != nil && o.class == classObject && key.Is(value.KindString) {
		m.spend(len(key.Text()) / 8)
		if at := m.find(o, key.Text()); at >= 0 {
			return o.items[at]
		}
	}
	if index, ok := smallInteger(key); ok && (classOf(v) == classArray || classOf(v) == classString) {
		item, _ := m.element(v, index)
		return item
	}
	name := m.key(key)
	if member, ok := m.own(v, name); ok {
		return member
	}
	return missing(v, inherited()[name])
}

// set is v[key] = item.
func (m *machine) set(v, key, item val) {
	if classOf(v) != classArray {
		name := m.key(key)
		if name == "__proto__" {
			handOver("__proto__ is set")
		}
		m.define(m.writable(v, classObject), name, item)
		return
	}
	o := m.writable(v, classArray)
	switch index, ok := smallInteger(key); {
	case !ok || index < 0 || index > len(o.items):
		handOver("an array gets a hole or a named property")
	case index == len(o.items):
		m.push(o, item)
	default:
		o.items[index] = item
	}
}

func (m *machine) define(o *object, key string, item val) {
	if at := m.find(o, key); at >= 0 {
		o.items[at] = item
	} else {
		m.add(o, key, item)
	}
}

// remove is delete v[key].
func (m *machine) remove(v val, key string) {
	o := m.writable(v, classObject)
	if at := m.find(o, key); at >= 0 {
		m.spend(4 * len(o.keys))
		o.keys = slices.Concat(o.keys[:at], o.keys[at+1:]) // a loop may be reading the old ones
		o.items, o.index = slices.Delete(o.items, at, at+1), nil
	}
}

// key returns the property name that v stands for.
func (m *machine) key(v val) string {
	if classOf(v) > classString {
		handOver("an object as a key")
	}
	return m.text(v)
}

// field compiles of.name.
func (c *compiler) field(of expr, name string) expr {
	c.nodes += len(name) / 8
	m, inheritors := c.machine, inherited()[name]
	general := func(v val) val {
		if member, ok := m.own(v, name); ok {
			return member
		}
		if v == skipped {
			return v
		}
		return missing(v, inheritors)
	}
	if name == "_id" && of.at == &m.this {
		return computed(func() val { return m.id() })
	}
	// Rows mostly share their list of keys, so the place of the last hit is worth remembering.
	var lastKeys *string
	var lastAt int
	return computed(func() val {
		v := of.get()
		if keys := v.Keys(); len(keys) > 0 {
			if &keys[0] != lastKeys {
				m.spend(len(keys))
				lastKeys, lastAt = &keys[0], slices.Index(keys, name)
			}
			if lastAt >= 0 {
				return v.Items()[lastAt]
			}
		} else if o := objectOf(v); o != nil && o.class == classObject {
			if at := m.find(o, name); at >= 0 {
				return o.items[at]
			}
			return missing(v, inheritors)
		}
		return general(v)
	})
}
