package fast

import (
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"mqttdb/js/value"
)

func (c *compiler) assignment(n *ast.AssignExpression) expr {
	right := c.expression(n.Right)
	if _, ok := n.Left.(ast.Pattern); ok {
		bind := c.bind(n.Left, false)
		return computed(func() val {
			v := right.get()
			bind(v)
			return v
		})
	}
	return c.update(n.Left, func(old expr, store func(expr) expr) expr {
		switch {
		case n.Operator == token.ASSIGN:
			return store(right)
		case decisive[n.Operator] != nil:
			return c.binary(n.Operator, old, store(right))
		default:
			return store(c.binary(n.Operator, old, right))
		}
	})
}

// increment compiles ++ and --.
func (c *compiler) increment(n *ast.UnaryExpression) expr {
	m, step, before := c.machine, 1.0, new(val)
	if n.Operator == token.DECREMENT {
		step = -1
	}
	update := c.update(n.Operand, func(old expr, store func(expr) expr) expr {
		return store(computed(func() val {
			*before = value.Number(m.number(old.get()))
			return value.Number(before.Float() + step)
		}))
	})
	if n.Postfix {
		return computed(func() val { update.get(); return *before })
	}
	return update
}

// update compiles a change of a variable or property, whose owner and key are evaluated once.
// change makes the whole from an expression for the old value and a way to store a new one.
func (c *compiler) update(target ast.Expression, change func(old expr, store func(expr) expr) expr) expr {
	if id, ok := target.(*ast.Identifier); ok {
		at := c.place(id, false)
		return change(expr{at: at}, func(item expr) expr {
			return computed(func() val {
				v := item.get()
				*at = v
				return v
			})
		})
	}
	m, owner, name := c.machine, c.keep(new(val)), c.keep(new(val))
	of, key := c.member(target)
	whole := change(computed(func() val { return m.get(*owner, *name) }), func(item expr) expr {
		return computed(func() val {
			v := item.get()
			m.set(*owner, *name, v)
			return v
		})
	})
	return computed(func() val {
		*owner, *name = of.get(), key.get()
		return whole.run()
	})
}

// member compiles the two halves of a property that is written.
func (c *compiler) member(node ast.Expression) (of, key expr) {
	switch n := node.(type) {
	case *ast.DotExpression:
		return c.expression(n.Left), constant(value.String(n.Identifier.Name.String()))
	case *ast.BracketExpression:
		return c.expression(n.Left), c.expression(n.Member)
	}
	panic(refuse(node))
}
