package fast

import (
	"strings"

	"mqttdb/internal/jsondoc"
	"mqttdb/internal/wildcard"
	"mqttdb/js/value"
)

var globals = map[string]builtin{
	"emit":                emit,
	"api.getDocument":     getDocument,
	"api.forEachDocument": forEachDocument,
	"api.getProp":         getProp,
	"api.mqttWildcard":    mqttWildcard,
	"Boolean":             func(c call) val { return value.Bool(c.arg(0).Truthy()) },
	"String": func(c call) val {
		if len(c.args) == 0 {
			return value.String("")
		}
		return value.String(c.text(c.args[0]))
	},
	"Array": newHoles, "new Array": newHoles,
	"Array.isArray": func(c call) val { return value.Bool(classOf(c.arg(0)) == classArray) },
	"Array.from":    arrayFrom,
	"Object.create": func(c call) val {
		if len(c.args) != 1 || c.args[0] != value.Null {
			handOver("a prototype")
		}
		o := c.newObject(classObject)
		o.bare = true
		return o.value()
	},
	"Object.keys":    listing(func(_ *machine, key, _ val) val { return key }),
	"Object.values":  listing(func(_ *machine, _, item val) val { return item }),
	"Object.entries": listing(func(m *machine, key, item val) val { return m.newArray(key, item).value() }),
	"Object.assign": func(c call) val {
		target := c.writable(c.arg(0), classObject)
		for _, source := range c.args[1:] {
			if !nullish(source) && c.has(source, "__proto__", 0) {
				handOver("__proto__ is set")
			}
			c.copyMembers(target, source)
		}
		return target.value()
	},
	"Object.fromEntries": func(c call) val {
		o := c.newObject(classObject)
		c.eachEntry(c.arg(0), func(key, item val) { c.define(o, c.key(key), item) })
		return o.value()
	},
	"JSON.parse":     parseJSON,
	"JSON.stringify": stringify,
	"new Set":        newSet,
	"new Map":        newMap,
}

// plainMethods are those of all plain data.
var plainMethods = map[string]builtin{
	"hasOwnProperty": func(c call) val { return value.Bool(c.has(c.self, c.key(c.arg(0)), 0)) },
	"toString":       func(c call) val { return value.String(c.text(c.self)) },
}

func emit(c call) val {
	row := c.arg(0)
	if c.use == Arguments {
		row = c.newArray(c.args[:min(len(c.args), 2)]...).value()
	}
	if c.emitted.borrowed || c.emitted.sorting { // the result of a reduce
		c.writable(c.emitted.value(), classArray)
	}
	c.push(&c.emitted, row)
	return value.Undefined
}

func getDocument(c call) val {
	id := c.text(c.arg(0))
	if c.source != "" && id == c.id().Text() {
		return c.this
	}
	doc, known := c.fetched[id]
	if known {
		return doc
	}
	c.spend(64)
	c.allocate(4 * valueBytes)
	if text, found := c.lookup(id); found {
		doc = c.document(text)
		objectOf(doc).foreign = true
	}
	if c.fetched == nil {
		c.fetched = map[string]val{}
	}
	c.fetched[id] = doc
	return doc
}

func forEachDocument(c call) val {
	if c.ids == nil {
		handOver("api.forEachDocument")
	}
	// The first walk is paid for, as if each document were a row.
	paid := !c.walked
	c.walked = true
	for id := range c.ids {
		if paid {
			c.earn(1)
		}
		c.spend(builtinSteps)
		c.call(c.callback, value.String(id), value.Undefined, value.Undefined, value.Undefined)
	}
	return value.Undefined
}

func (c call) stringArg(i int) string {
	if !c.arg(i).Is(value.KindString) {
		handOver("an argument that is no string")
	}
	c.spend(len(c.args[i].Text()))
	return c.args[i].Text()
}

func getProp(c call) val {
	v := c.arg(0)
	for _, key := range jsondoc.SplitPath(c.stringArg(1)) {
		if classOf(v) > classObject {
			handOver("a path through a built-in object")
		} else if classOf(v) < classArray {
			return value.Undefined
		}
		v, _ = c.own(v, key)
	}
	return v
}

func mqttWildcard(c call) val {
	parts, ok := wildcard.Capture(c.stringArg(1), c.stringArg(0))
	if !ok {
		return value.Null
	}
	o := c.newArray()
	for _, part := range parts {
		c.push(o, value.String(part))
	}
	return o.value()
}

func listing(entry func(m *machine, key, item val) val) builtin {
	return func(c call) val {
		if nullish(c.arg(0)) {
			handOver("the keys of undefined")
		}
		keys, items := c.members(c.args[0])
		o := c.newArray(items...)
		for i, key := range keys {
			o.items[i] = entry(c.machine, value.String(key), items[i])
		}
		return o.value()
	}
}

// eachEntry visits the pairs that v yields.
func (m *machine) eachEntry(v val, visit func(key, item val)) {
	m.iterate(v, func(entry val) bool {
		m.spend(builtinSteps)
		pair := m.elements(entry)
		if len(pair) < 2 {
			handOver("not a pair")
		}
		visit(pair[0], pair[1])
		return true
	})
}

func parseJSON(c call) val {
	text := c.stringArg(0)
	c.allocate(2 * len(text))
	normal, err := jsondoc.Normalize([]byte(text))
	if err != nil || len(c.args) > 1 || strings.HasPrefix(text, "\ufeff") {
		handOver("invalid JSON or a reviver")
	}
	v, _ := c.readValue(normal, 0, false)
	return v
}

func stringify(c call) val {
	if len(c.args) > 1 || c.arg(0) == value.Undefined {
		handOver("JSON.stringify with options or of nothing")
	}
	row := c.export(c.args[0], Listed, 0)
	c.allocate(row.Size())
	text := value.AppendJSON(nil, row)
	c.spend(len(text))
	return c.newString(string(text))
}
