package fast

import (
	"slices"
	"strings"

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
	if f := c.callee(n.Callee); f != nil {
		return c.ownCall(constant((&object{class: classFunction, function: f}).value()), n.ArgumentList)
	}
	return c.ownCall(c.expression(n.Callee), n.ArgumentList)
}

// ownCall compiles the call of one of the script's own functions, none of which uses this.
func (c *compiler) ownCall(callee expr, args []ast.Expression) expr {
	m, list := c.machine, c.list(args)
	return computed(func() val {
		f := callee.get()
		if f == skipped {
			return f
		} else if classOf(f) != classFunction {
			handOver("not a function of the script")
		}
		base := list()
		result := m.invoke(objectOf(f).function, m.stack[base:])
		m.pop(base)
		return result
	})
}

// builtin returns the global function with the given name.
func (c *compiler) builtin(name string) builtin {
	c.readsClock = c.readsClock || name == "Date.now"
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
	m, f := c.machine, c.builtin(name)
	list, callback := c.arguments(name, args)
	return computed(func() val {
		base := list()
		result := f(call{machine: m, args: m.stack[base:], callback: callback})
		m.pop(base)
		return result
	})
}

func (c *compiler) methodCall(dot *ast.DotExpression, args []ast.Expression) expr {
	m, of, name := c.machine, c.expression(dot.Left), dot.Identifier.Name.String()
	byClass, known := methodsNamed(name)
	if !known && c.storesFunctions {
		return c.ownCall(c.field(of, name), args)
	} else if !known {
		handOver(doubt("the method " + name))
	}
	list, callback := c.arguments(name, args)
	return computed(func() val {
		self := of.get()
		if self == skipped {
			return self
		}
		class := classOf(self)
		if byClass[class] == nil || class == classObject && (marksOf(self).bare || m.has(self, name, 0)) {
			handOver("no such method")
		}
		base := list()
		result := byClass[class](call{m, self, m.stack[base:], callback})
		m.pop(base)
		return result
	})
}

func methodsNamed(name string) (byClass *[classCount]builtin, known bool) {
	byClass = new([classCount]builtin)
	for class, tables := range methods {
		for _, table := range tables {
			if byClass[class] == nil && table[name] != nil {
				byClass[class], known = table[name], true
			}
		}
	}
	return byClass, known
}

// arguments compiles those of a built-in, apart from its callback.
func (c *compiler) arguments(name string, args []ast.Expression) (list func() int, callback *function) {
	c.nodes += builtinSteps
	at, count := -1, 0 // which argument is the callback, and how many it gets itself
	switch {
	case name == "reduce":
		at, count = 0, 4
	case name == "sort":
		at, count = min(len(args)-1, 0), 2
	case callbackMethods[name] != nil:
		at, count = 0, 3
	case name == "api.forEachDocument":
		at, count = 0, 1
	case name == "Array.from" && len(args) > 1:
		at, count = 1, 2
	case strings.HasPrefix(name, "replace") && len(args) == 2 && isFunction(args[1]):
		at, count = 1, callbackArgs
	}
	if at >= len(args) {
		handOver("no callback")
	} else if at >= 0 {
		if _, spread := args[0].(*ast.SpreadElement); spread {
			handOver("a callback after a spread")
		}
		callback, args = c.callback(args[at], count), slices.Concat(args[:at], args[at+1:])
	}
	return c.list(args), callback
}
