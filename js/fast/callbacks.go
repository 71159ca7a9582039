package fast

import (
	"slices"

	"mqttdb/js/value"
)

// callbackMethods are the array methods whose first argument is a function.
var callbackMethods = map[string]builtin{
	"forEach": func(c call) val {
		c.each(func(_, _ val) bool { return true })
		return value.Undefined
	},
	"map": func(c call) val {
		o := c.newArray()
		o.items = slices.Grow(o.items, len(c.elements(c.self)))
		c.each(func(_, answer val) bool { c.push(o, answer); return true })
		return o.value()
	},
	"flatMap": func(c call) val {
		o := c.newArray()
		c.each(func(_, answer val) bool { c.flatten(o, []val{answer}, 1); return true })
		return o.value()
	},
	"filter": func(c call) val {
		o := c.newArray()
		c.each(func(item, answer val) bool {
			if answer.Truthy() {
				c.push(o, item)
			}
			return true
		})
		return o.value()
	},
	"some":      func(c call) val { return value.Bool(c.each(isFalse) >= 0) },
	"every":     func(c call) val { return value.Bool(c.each(func(_, answer val) bool { return answer.Truthy() }) < 0) },
	"findIndex": func(c call) val { return integer(c.each(isFalse)) },
	"find": func(c call) (found val) {
		if c.each(func(item, answer val) bool { found = item; return !answer.Truthy() }) < 0 {
			return value.Undefined
		}
		return found
	},
	"reduce": reduceArray,
	"sort":   sortArray,
}

func isFalse(_, answer val) bool { return !answer.Truthy() }

// each calls back for each element while goOn agrees, and returns where it stopped or -1.
func (c call) each(goOn func(item, answer val) bool) int {
	items, o := c.elements(c.self), objectOf(c.self)
	for i := range items {
		item := current(o, items, i)
		if !goOn(item, c.call(c.callback, item, integer(i), c.self, value.Undefined)) {
			return i
		}
	}
	return -1
}

// current returns items[i] as it is now, after any callback has changed the array o.
func current(o *object, items []val, i int) val {
	if o != nil {
		items = o.items
	}
	if i >= len(items) {
		panic(doubt("an array shrinks under its callback"))
	}
	return items[i]
}

func reduceArray(c call) val {
	m, f, self := c.machine, c.callback, c.self
	items, o, total, first := m.elements(self), objectOf(self), c.arg(0), 0
	if len(c.args) == 0 {
		total, first = current(o, items, 0), 1
	}
	for i := first; i < len(items); i++ {
		total = m.call(f, total, current(o, items, i), integer(i), self)
	}
	return total
}
