package fast

import "mqttdb/js/value"

// The parts of a Set or Map that an iterator yields.
const (
	partKeys = iota
	partValues
	partEntries
)

var collectionMethods = map[string]builtin{
	"has":     func(c call) val { return value.Bool(c.find(objectOf(c.self), c.identity(c.arg(0))) >= 0) },
	"keys":    func(c call) val { return c.newHolder(classIterator, c.self, integer(partKeys)) },
	"values":  func(c call) val { return c.newHolder(classIterator, c.self, integer(partValues)) },
	"entries": func(c call) val { return c.newHolder(classIterator, c.self, integer(partEntries)) },
	"forEach": func(c call) val {
		for o, i := objectOf(c.self), 0; i < len(o.items); i += 2 {
			c.call(c.callback, o.items[i+1], o.items[i], c.self, value.Undefined)
		}
		return value.Undefined
	},
}

var setMethods = map[string]builtin{
	"add": func(c call) val { c.put(objectOf(c.self), c.arg(0), c.arg(0)); return c.self },
}

var mapMethods = map[string]builtin{
	"set": func(c call) val { c.put(objectOf(c.self), c.arg(0), c.arg(1)); return c.self },
	"get": func(c call) val {
		o := objectOf(c.self)
		if at := c.find(o, c.identity(c.arg(0))); at >= 0 {
			return o.items[2*at+1]
		}
		return value.Undefined
	},
}

func newSet(c call) val {
	o := c.newObject(classSet)
	if !nullish(c.arg(0)) {
		c.iterate(c.args[0], func(item val) bool {
			c.spend(builtinSteps)
			c.put(o, item, item)
			return true
		})
	}
	return o.value()
}

func newMap(c call) val {
	o := c.newObject(classMap)
	if !nullish(c.arg(0)) {
		c.eachEntry(c.args[0], func(key, item val) { c.put(o, key, item) })
	}
	return o.value()
}

// identity returns a text that is the same for just those keys that a Set or Map takes for the same.
func (m *machine) identity(key val) string {
	if key.Is(value.KindString) {
		return m.text(key)
	}
	return m.concat(noKey, m.key(key))
}

func (m *machine) put(o *object, key, item val) {
	identity := m.identity(key)
	at := m.find(o, identity)
	if at < 0 {
		if key.Is(value.KindNumber) && key.Float() == 0 {
			key = integer(0) // not -0
		}
		at = len(o.keys)
		m.add(o, identity, key)
		m.push(o, key)
	}
	if o.class == classMap {
		o.items[2*at+1] = item
	}
}

func (m *machine) iterateCollection(v val, yield func(val) bool) {
	o, part := objectOf(v), partValues
	switch class := classOf(v); {
	case class == classMap:
		part = partEntries
	case class == classIterator && len(o.items) > 0:
		o, part, o.items = objectOf(o.items[0]), int(o.items[1].Float()), o.items[:0]
	case class != classSet:
		handOver("not iterable")
	}
	for i := 0; i < len(o.items); i += 2 {
		item := o.items[i+min(part, partValues)]
		if part == partEntries {
			item = m.newArray(o.items[i], item).value()
		}
		if !yield(item) {
			return
		}
	}
}
