package fast

import (
	"slices"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"mqttdb/js/value"
)

// stmt is a compiled statement.
type stmt func() flow

// flow says how a statement ended.
type flow uint8

const (
	flowOn flow = iota
	flowContinue
	flowBreak
	flowReturn // with machine.returned
)

func sequence(steps []stmt) stmt {
	if len(steps) == 1 {
		return steps[0]
	}
	return func() flow {
		for _, step := range steps {
			if f := step(); f != flowOn {
				return f
			}
		}
		return flowOn
	}
}

// statements compiles a list in the current scope. top says that it is the body of a function.
func (c *compiler) statements(list []ast.Statement, top bool) (steps []stmt) {
	for _, node := range list {
		if declaration, ok := node.(*ast.LexicalDeclaration); ok {
			c.declareAll(declaration)
		}
	}
	for _, node := range list {
		switch n := node.(type) {
		case *ast.LexicalDeclaration:
			steps = append(steps, c.bindings(n.List, true, true)...)
		case *ast.VariableStatement:
			steps = append(steps, c.bindings(n.List, false, top)...)
		case *ast.FunctionDeclaration:
			if !top {
				panic(refuse(n))
			}
		default:
			steps = append(steps, c.statement(node))
		}
	}
	return steps
}

func (c *compiler) declareAll(declaration *ast.LexicalDeclaration) {
	for _, binding := range declaration.List {
		c.declareLexical(binding.Target, declaration.Token == token.CONST)
	}
}

// bindings compiles a declaration. It may name a function if it is certain to run before any use.
func (c *compiler) bindings(list []*ast.Binding, lexical, certain bool) (steps []stmt) {
	for _, binding := range list {
		id, simple := binding.Target.(*ast.Identifier)
		if simple && certain && isFunction(binding.Initializer) {
			c.name(id, binding.Initializer)
			continue
		}
		initial := constant(value.Undefined)
		if binding.Initializer != nil {
			initial = c.expression(binding.Initializer)
		} else if !lexical {
			continue
		}
		if simple {
			at := c.place(id, lexical)
			steps = append(steps, func() flow { *at = initial.get(); return flowOn })
		} else {
			bind := c.bind(binding.Target, lexical)
			steps = append(steps, func() flow { bind(initial.get()); return flowOn })
		}
	}
	return steps
}

func (c *compiler) statement(node ast.Statement) stmt {
	defer c.descend()()
	switch n := node.(type) {
	case *ast.EmptyStatement:
		return sequence(nil)
	case *ast.ExpressionStatement:
		e := c.expression(n.Expression)
		return func() flow { e.get(); return flowOn }
	case *ast.VariableStatement:
		return sequence(c.bindings(n.List, false, false))
	case *ast.BlockStatement:
		defer c.open()()
		return sequence(c.statements(n.List, false))
	case *ast.IfStatement:
		return c.ifStatement(n)
	case *ast.SwitchStatement:
		return c.switchStatement(n)
	case *ast.ForStatement:
		defer c.open()()
		defer c.repeated()()
		start := sequence(c.loopStart(n.Initializer))
		return sequence([]stmt{start, c.loop(n.Test, n.Body, n.Update, false)})
	case *ast.WhileStatement:
		return c.loop(n.Test, n.Body, nil, false)
	case *ast.DoWhileStatement:
		return c.loop(n.Test, n.Body, nil, true)
	case *ast.ForInStatement:
		return c.loopOver(n.Into, n.Source, n.Body, true)
	case *ast.ForOfStatement:
		return c.loopOver(n.Into, n.Source, n.Body, false)
	case *ast.ReturnStatement:
		m, result := c.machine, c.optional(n.Argument, value.Undefined)
		return func() flow { m.returned = result.get(); return flowReturn }
	case *ast.BranchStatement:
		if f := map[token.Token]flow{token.BREAK: flowBreak, token.CONTINUE: flowContinue}[n.Token]; n.Label == nil {
			return func() flow { return f }
		}
	case *ast.ThrowStatement:
		return func() flow { panic(doubt("throw")) }
	case *ast.TryStatement:
		if n.Finally == nil { // nothing throws here, so catch never runs
			return c.statement(n.Body)
		}
	}
	panic(refuse(node))
}

func (c *compiler) ifStatement(n *ast.IfStatement) stmt {
	test, then := c.expression(n.Test), c.statement(n.Consequent)
	var otherwise stmt
	if n.Alternate != nil {
		otherwise = c.statement(n.Alternate)
	}
	return func() flow {
		if test.get().Truthy() {
			return then()
		}
		if otherwise != nil {
			return otherwise()
		}
		return flowOn
	}
}

func (c *compiler) switchStatement(n *ast.SwitchStatement) stmt {
	m, subject := c.machine, c.expression(n.Discriminant)
	var tests []expr
	var bodies []stmt
	for _, clause := range n.Body {
		var steps []stmt
		for _, node := range clause.Consequent {
			steps = append(steps, c.statement(node)) // which refuses a let, as a jump could skip it
		}
		tests, bodies = append(tests, c.optional(clause.Test, skipped)), append(bodies, sequence(steps))
	}
	fallback := slices.IndexFunc(n.Body, func(clause *ast.CaseStatement) bool { return clause.Test == nil })
	return func() flow {
		v := subject.get()
		at := slices.IndexFunc(tests, func(test expr) bool { return m.identical(v, test.get()) })
		if at < 0 {
			at = fallback
		}
		for ; at >= 0 && at < len(bodies); at++ {
			if f := bodies[at](); f == flowBreak {
				break
			} else if f != flowOn {
				return f
			}
		}
		return flowOn
	}
}
