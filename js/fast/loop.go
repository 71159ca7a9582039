package fast

import (
	"github.com/dop251/goja/ast"

	"mqttdb/js/value"
)

// afterLoop returns how a loop ends whose body ended with f.
func afterLoop(f flow) flow {
	if f == flowReturn {
		return f
	}
	return flowOn
}

func (c *compiler) loopStart(node ast.ForLoopInitializer) []stmt {
	switch n := node.(type) {
	case *ast.ForLoopInitializerExpression:
		return []stmt{c.statement(&ast.ExpressionStatement{Expression: n.Expression})}
	case *ast.ForLoopInitializerVarDeclList:
		return c.bindings(n.List, false, false)
	case *ast.ForLoopInitializerLexicalDecl:
		c.declareAll(&n.LexicalDeclaration)
		return c.bindings(n.LexicalDeclaration.List, true, false)
	}
	return nil
}

func (c *compiler) loop(testNode ast.Expression, bodyNode ast.Statement, updateNode ast.Expression, bodyFirst bool) stmt {
	defer c.repeated()()
	m, start := c.machine, c.nodes
	test, body, update := c.optional(testNode, value.Bool(true)), c.statement(bodyNode), c.optional(updateNode, value.Undefined)
	weight := c.nodes - start
	return func() flow {
		for more := bodyFirst || test.get().Truthy(); more; more = test.get().Truthy() {
			m.spend(weight)
			if f := body(); f >= flowBreak {
				return afterLoop(f)
			}
			update.get()
		}
		return flowOn
	}
}

// loopOver compiles for…in or for…of.
func (c *compiler) loopOver(into ast.ForInto, sourceNode ast.Expression, bodyNode ast.Statement, overKeys bool) stmt {
	defer c.open()()
	defer c.repeated()()
	var target ast.Expression
	lexical := false
	switch n := into.(type) {
	case *ast.ForDeclaration:
		target, lexical = n.Target, true
		c.declareLexical(target, n.IsConst)
	case *ast.ForIntoVar:
		if n.Binding.Initializer == nil {
			target = n.Binding.Target
		}
	case *ast.ForIntoExpression:
		target = n.Expression
	}
	m, source, start := c.machine, c.expression(sourceNode), c.nodes
	bind, body := c.bind(target, lexical), c.statement(bodyNode)
	weight := c.nodes - start
	return func() flow {
		f := flowOn
		turn := func(item val) bool {
			m.spend(weight)
			bind(item)
			f = body()
			return f < flowBreak
		}
		if overKeys {
			m.enumerate(source.get(), turn)
		} else {
			m.iterate(source.get(), turn)
		}
		return afterLoop(f)
	}
}

// enumerate is for…in, over something whose keys stay as they are.
func (m *machine) enumerate(v val, yield func(val) bool) {
	keys, _ := m.members(v)
	o := objectOf(v)
	var before object
	if o != nil {
		before = *o
	}
	for _, key := range keys {
		if !yield(value.String(key)) {
			return
		}
		// A deletion gives the keys a new place.
		if o != nil && (len(o.items) != len(before.items) || len(o.keys) > 0 && &o.keys[0] != &before.keys[0]) {
			handOver("keys change during for…in")
		}
	}
}
