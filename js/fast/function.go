package fast

import (
	"github.com/dop251/goja/ast"

	"mqttdb/js/value"
)

// callbackArgs is the most that a built-in method passes to its callback.
const callbackArgs = 4

// function is called by filling in args and running body.
type function struct {
	args    []val // the parameters themselves; at least callbackArgs
	body    func() val
	weight  int      // steps for one call
	sortKey *sortKey // if it has the form of such a comparator
}

// call runs a callback.
func (m *machine) call(f *function, a, b, c, d val) val {
	m.spend(f.weight)
	args := (*[callbackArgs]val)(f.args)
	args[0], args[1], args[2], args[3] = a, b, c, d
	return f.body()
}

// named is a function that is called by its name, and so may be recursive.
type named struct {
	*function
	literal ast.Expression
	scope   *scope
	saved   []*val
}

// invoke runs f, and puts back the variables of any call of it that is under way.
func (m *machine) invoke(f *named, args []val) val {
	m.enter()
	m.spend(f.weight + len(f.saved))
	base := len(m.stack)
	for _, at := range f.saved {
		m.stack = append(m.stack, *at)
	}
	clear(f.args[copy(f.args, args):])
	result := f.body()
	for i, v := range m.pop(base) {
		*f.saved[i] = v
	}
	m.depth--
	return result
}

func isFunction(node ast.Expression) bool {
	switch node.(type) {
	case *ast.FunctionLiteral, *ast.ArrowFunctionLiteral:
		return true
	}
	return false
}

// callee returns the script's own function that node is or names, or nil.
// It compiles a function at its first use, so that it sees just the variables that are ready by then.
func (c *compiler) callee(node ast.Expression) *named {
	var f *named
	if id, ok := node.(*ast.Identifier); ok && c.resolve(id) != nil {
		f = c.resolve(id).function
	} else if isFunction(node) {
		defer c.open()()
		f = &named{literal: node, scope: c.scope}
		if literal, ok := node.(*ast.FunctionLiteral); ok && literal.Name != nil {
			f = c.name(literal.Name, anonymous(literal))
		}
	}
	if f != nil && f.literal != nil {
		literal, caller := f.literal, c.scope
		f.literal, c.scope = nil, &scope{parent: f.scope, hasThis: f.scope.hasThis, saved: &f.saved}
		f.function = c.function(literal, false)
		c.scope = caller
	}
	return f
}

// functionValue compiles a function that is stored, as in a table of checks.
func (c *compiler) functionValue(node ast.Expression) expr {
	if c.repeats > 0 {
		handOver("a closure")
	}
	m, f := c.machine, c.callee(node)
	c.storesFunctions = true
	return computed(func() val {
		o := m.newObject(classFunction)
		o.function = f
		return o.value()
	})
}

// callback compiles an argument that a built-in method will call with count arguments.
func (c *compiler) callback(node ast.Expression, count int) *function {
	if isFunction(node) {
		f := c.function(node, false)
		if len(f.args) > callbackArgs {
			handOver("a callback with many parameters")
		}
		return f
	}
	m, args := c.machine, c.parameters(0)
	if f := c.callee(node); f != nil {
		return &function{args: args, body: func() val { return m.invoke(f, args[:count]) }}
	}
	name := c.global(node)
	if name == "Array.from" || name == "api.forEachDocument" {
		handOver("a callback that takes a callback")
	}
	builtin := c.builtin(name)
	return &function{args: args, weight: builtinSteps, body: func() val { return builtin(call{machine: m, args: args[:count]}) }}
}

func (c *compiler) parameters(count int) []val {
	args := make([]val, max(count, callbackArgs))
	for i := range args {
		c.keep(&args[i])
	}
	return args
}

// function compiles a function literal. Only main and arrow functions have the document as this.
func (c *compiler) function(node ast.Expression, main bool) *function {
	defer c.descend()()
	defer c.open()()
	if !main {
		defer c.repeated()()
	}
	if arrow, ok := node.(*ast.ArrowFunctionLiteral); ok && !arrow.Async {
		return c.functionOf(arrow.ParameterList, arrow.DeclarationList, arrow.Body)
	}
	literal, ok := node.(*ast.FunctionLiteral)
	if !ok || literal.Async || literal.Generator {
		handOver("an async function or a generator")
	}
	c.scope.hasThis = c.scope.hasThis && main
	if literal.Name != nil {
		c.declare(literal.Name) // never ready: only callee can make it mean the function
	}
	defer c.open()()
	return c.functionOf(literal.ParameterList, literal.DeclarationList, literal.Body)
}

func (c *compiler) functionOf(params *ast.ParameterList, vars []*ast.VariableDeclaration, body ast.Node) *function {
	m, start := c.machine, c.nodes
	f := &function{args: c.parameters(len(params.List))}
	defer func() { f.weight = 1 + c.nodes - start }()
	steps := c.bindParameters(params, f.args)
	list := statementsOf(body)
	if only, ok := onlyReturn(list); ok && len(steps) == 0 {
		result := c.expression(only)
		if f.body, f.sortKey = result.run, c.sortKey(params.List, only); f.body == nil {
			f.body = result.get
		}
		return f
	}
	steps = append(steps, c.hoist(vars, list, len(steps) == 0)...)
	run := sequence(append(steps, c.statements(list, true)...))
	f.body = func() val {
		if run() == flowReturn {
			return m.returned
		}
		return value.Undefined
	}
	return f
}

func statementsOf(body ast.Node) []ast.Statement {
	if concise, ok := body.(*ast.ExpressionBody); ok {
		return []ast.Statement{&ast.ReturnStatement{Argument: concise.Expression}}
	}
	return body.(*ast.BlockStatement).List
}

func onlyReturn(list []ast.Statement) (result ast.Expression, ok bool) {
	if len(list) == 1 {
		if statement, ok := list[0].(*ast.ReturnStatement); ok {
			return statement.Argument, statement.Argument != nil
		}
	}
	return nil, false
}

// bindParameters declares the parameters, and returns the steps for any patterns and defaults.
func (c *compiler) bindParameters(params *ast.ParameterList, args []val) (steps []stmt) {
	if params.Rest != nil {
		handOver("a rest parameter")
	}
	for _, param := range params.List {
		c.declareLexical(param.Target, false)
	}
	for i, param := range params.List {
		if id, ok := param.Target.(*ast.Identifier); ok && param.Initializer == nil {
			*c.declare(id) = variable{at: &args[i], ready: true, used: true}
			continue
		}
		bind := c.bindWithDefault(param.Target, param.Initializer, true)
		steps = append(steps, func() flow { bind(args[i]); return flowOn })
	}
	return steps
}

// hoist declares the vars and functions of a body, and returns the steps that reset the vars.
func (c *compiler) hoist(vars []*ast.VariableDeclaration, body []ast.Statement, simple bool) (steps []stmt) {
	for _, declaration := range vars {
		for _, binding := range declaration.List {
			eachName(binding.Target, func(id *ast.Identifier) {
				if v := c.declare(id); !v.ready {
					v.ready = true
					steps = append(steps, func() flow { *v.at = value.Undefined; return flowOn })
				} else if v.used && !simple {
					handOver("a var with the name of a parameter")
				}
			})
		}
	}
	for _, statement := range body {
		if declaration, ok := statement.(*ast.FunctionDeclaration); ok {
			c.name(declaration.Function.Name, anonymous(declaration.Function))
		}
	}
	return steps
}

// name makes id, which must not have been used, stand for a function from here on.
func (c *compiler) name(id *ast.Identifier, literal ast.Expression) *named {
	v := c.declare(id)
	if v.used || v.function != nil {
		handOver("a function as a value")
	}
	v.ready, v.function = true, &named{literal: literal, scope: c.scope}
	return v.function
}

// anonymous returns a function without its name, which the scope around it then supplies.
func anonymous(literal *ast.FunctionLiteral) *ast.FunctionLiteral {
	bare := *literal
	bare.Name = nil
	return &bare
}
