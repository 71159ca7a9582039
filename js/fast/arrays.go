package fast

import (
	"math"
	"slices"

	"mqttdb/js/value"
)

var arrayMethods = map[string]builtin{
	"at":       at,
	"includes": func(c call) val { return value.Bool(c.indexOf(true) >= 0) },
	"indexOf":  func(c call) val { return integer(c.indexOf(false)) },
	"join": func(c call) val {
		if c.arg(0) == value.Undefined {
			return value.String(c.text(c.self))
		}
		return value.String(c.join(c.self, c.key(c.arg(0))))
	},
	"slice": func(c call) val {
		items := c.elements(c.self)
		from, to := c.span(len(items))
		return c.newArray(items[from:to]...).value()
	},
	"concat": func(c call) val {
		o := c.newArray(c.elements(c.self)...)
		c.flatten(o, c.args, 1)
		return o.value()
	},
	"flat": func(c call) val {
		o, depth := c.newArray(), 1
		if c.arg(0) != value.Undefined {
			depth = c.whole(c.arg(0))
		}
		c.flatten(o, c.elements(c.self), depth)
		return o.value()
	},
	"push": func(c call) val {
		o := c.writable(c.self, classArray)
		c.push(o, c.args...)
		return integer(len(o.items))
	},
	"pop":   func(c call) val { return c.take(len(c.elements(c.self)) - 1) },
	"shift": func(c call) val { return c.take(0) },
	"unshift": func(c call) val {
		c.splice(0, 0, c.args)
		return integer(len(c.elements(c.self)))
	},
	"splice": func(c call) val {
		items := c.elements(c.self)
		from, count := c.position(0, 0, len(items)), c.whole(c.arg(1))
		if len(c.args) == 1 {
			count = len(items)
		}
		to := min(from+max(count, 0), len(items))
		removed := c.newArray(items[from:to]...)
		c.splice(from, to, c.args[min(2, len(c.args)):])
		return removed.value()
	},
	"reverse": func(c call) val {
		items := c.writable(c.self, classArray).items
		c.spend(len(items))
		slices.Reverse(items)
		return c.self
	},
}

var holesMethods = map[string]builtin{
	"fill": func(c call) val {
		o := objectOf(c.self)
		count := c.whole(o.items[0])
		if len(c.args) != 1 || count > 1<<20 {
			handOver("holes")
		}
		o.class, o.items = classArray, o.items[:0]
		for range count {
			c.push(o, c.args[0])
		}
		return c.self
	},
}

func arrayFrom(c call) val {
	o := c.newArray()
	add := func(item val) bool {
		if c.spend(1); c.callback != nil {
			item = c.call(c.callback, item, integer(len(o.items)), value.Undefined, value.Undefined)
		}
		c.push(o, item)
		return true
	}
	if classOf(c.arg(0)) != classObject {
		c.iterate(c.arg(0), add)
		return o.value()
	}
	for i := range c.whole(c.get(c.args[0], value.String("length"))) {
		add(c.get(c.args[0], integer(i)))
	}
	return o.value()
}

// newHoles is Array(n), which is of use here only to fill.
func newHoles(c call) val {
	if count, ok := smallInteger(c.arg(0)); !ok || count < 0 || len(c.args) != 1 {
		handOver("Array without a length")
	}
	return c.newHolder(classHoles, c.args[0])
}

// newHolder returns an object of a built-in class whose state is items.
func (m *machine) newHolder(class class, items ...val) val {
	o := m.newArray(items...)
	o.class = class
	return o.value()
}

// at serves arrays and strings.
func at(c call) val {
	index := c.whole(c.arg(0))
	if index < 0 {
		index += c.length(c.self)
	}
	item, _ := c.element(c.self, index)
	return item
}

// position reads an argument that counts from the end if it is negative.
func (c call) position(arg, otherwise, length int) int {
	if c.arg(arg) == value.Undefined {
		return otherwise
	}
	at := c.whole(c.arg(arg))
	if at < 0 {
		return max(length+at, 0)
	}
	return min(at, length)
}

// span reads the two arguments of slice.
func (c call) span(length int) (from, to int) {
	from = c.position(0, 0, length)
	return from, max(from, c.position(1, length, length))
}

func isNaN(v val) bool { return v.Is(value.KindNumber) && math.IsNaN(v.Float()) }

func (c call) indexOf(findsNaN bool) int {
	items, wanted := c.elements(c.self), c.arg(0)
	findsNaN = findsNaN && isNaN(wanted)
	for i := c.position(1, 0, len(items)); i < len(items); i++ {
		if c.spend(1); c.identical(items[i], wanted) || findsNaN && isNaN(items[i]) {
			return i
		}
	}
	return -1
}

func (m *machine) flatten(into *object, items []val, depth int) {
	m.enter()
	m.spend(len(items))
	for _, item := range items {
		if depth > 0 && classOf(item) == classArray {
			m.flatten(into, m.elements(item), depth-1)
		} else {
			m.push(into, item)
		}
	}
	m.depth--
}

func (c call) splice(from, to int, items []val) {
	o := c.writable(c.self, classArray)
	c.spend((len(o.items) - to) / 4)
	c.allocate(len(items) * valueBytes)
	o.items = slices.Replace(o.items, from, to, items...)
}

// take removes and returns an element, if there is one.
func (c call) take(index int) val {
	item, ok := c.element(c.self, index)
	if ok {
		c.splice(index, index+1, nil)
	}
	return item
}
