package fast

import (
	"github.com/dop251/goja/ast"

	"mqttdb/js/value"
)

// builtinSteps is the least that a call of a built-in costs.
const builtinSteps = 8

// call is a call of a built-in function or method.
type call struct {
	*machine
	self     val
	args     []val     // without the callback
	callback *function // if the method takes one
}

type builtin func(call) val

func (c call) arg(i int) val {
	if i < len(c.args) {
		return c.args[i]
	}
	return value.Undefined
}

// methods has the built-in methods of each class.
var methods = [classCount][]map[string]builtin{
	classBool:   {plainMethods},
	classNumber: {numberMethods, plainMethods},
	classString: {stringMethods, patternMethods, plainMethods},
	classArray:  {arrayMethods, callbackMethods, plainMethods},
	classObject: {plainMethods},
	classDate:   {dateMethods},
	classSet:    {setMethods, collectionMethods},
	classMap:    {mapMethods, collectionMethods},
	classRegexp: {regexpMethods},
	classHoles:  {holesMethods},
}

func (c *compiler) callExpression(n *ast.CallExpression) expr {
	if name := c.global(n.Callee); name != "" {
		return c.builtinCall(name, n.ArgumentList)
	}
	if dot, ok := n.Callee.(*ast.DotExpression); ok {
		return c.methodCall(dot, n.ArgumentList)
	}
	m, list := c.machine, c.list(n.ArgumentList)
	f := c.callee(n.Callee)
	if f == nil {
		handOver("a function as a value")
	}
	return computed(func() val {
		base := list()
		result := m.invoke(f, m.stack[base:])
		m.pop(base)
		return result
	})
}

// builtin returns the global function with the given name.
func (c *compiler) builtin(name string) builtin {
	c.readsClock = c.readsClock || name == "Date.now"
	c.readsDocuments = c.readsDocuments || name == "api.getDocument"
	for _, table := range []map[string]builtin{globals, numberFunctions, dateFunctions} {
		if f := table[name]; f != nil {
			return f
		}
	}
	panic(doubt("the global " + name))
}

func (c *compiler) builtinCall(name string, args []ast.Expression) expr {
	if name == "new Date" && len(args) == 0 {
		c.readsClock, name = true, "new Date()"
	}
	c.nodes += builtinSteps
	m, f, list := c.machine, c.builtin(name), c.list(args)
	return computed(func() val {
		base := list()
		result := f(call{machine: m, args: m.stack[base:]})
		m.pop(base)
		return result
	})
}

func (c *compiler) methodCall(dot *ast.DotExpression, args []ast.Expression) expr {
	m, of, name := c.machine, c.expression(dot.Left), dot.Identifier.Name.String()
	byClass := methodsNamed(name)
	var callback *function
	if callbackMethods[name] != nil && (len(args) > 0 || name != "sort") {
		callback, args = c.methodCallback(name, args)
	}
	c.nodes += builtinSteps
	list := c.list(args)
	return computed(func() val {
		self := of.get()
		if self == skipped {
			return self
		}
		class := classOf(self)
		if byClass[class] == nil || class == classObject && m.has(self, name, 0) {
			handOver("no such method")
		}
		base := list()
		result := byClass[class](call{m, self, m.stack[base:], callback})
		m.pop(base)
		return result
	})
}

func methodsNamed(name string) *[classCount]builtin {
	var byClass [classCount]builtin
	known := false
	for class, tables := range methods {
		for _, table := range tables {
			if byClass[class] == nil && table[name] != nil {
				byClass[class], known = table[name], true
			}
		}
	}
	if !known {
		handOver(doubt("the method " + name))
	}
	return &byClass
}

// methodCallback compiles the first of args, and returns the others.
func (c *compiler) methodCallback(name string, args []ast.Expression) (*function, []ast.Expression) {
	if len(args) == 0 {
		handOver("no callback")
	}
	count := 3
	switch name {
	case "sort":
		count = 2
	case "reduce":
		count = 4
	}
	return c.callback(args[0], count), args[1:]
}
