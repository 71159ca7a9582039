package fast

import (
	"math"
	"slices"
	"unicode/utf16"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/unistring"

	"mqttdb/js/value"
)

// expr is a compiled expression. A variable or constant is read in place, without a call.
type expr struct {
	at  *val
	run func() val
}

func (e expr) get() val {
	if e.run == nil {
		return *e.at
	}
	return e.run()
}

func constant(v val) expr          { return expr{at: &v} }
func computed(run func() val) expr { return expr{run: run} }

// skipped is the value of the rest of an optional chain after a ?. that found nothing.
var skipped = value.Ref(&object{})

var constants = map[string]val{
	"undefined": value.Undefined, "NaN": value.Number(math.NaN()), "Infinity": value.Number(math.Inf(1)),
	"Math.PI": value.Number(math.Pi), "Math.E": value.Number(math.E),
	"Number.MAX_VALUE": value.Number(math.MaxFloat64), "Number.EPSILON": value.Number(0x1p-52),
	"Number.MAX_SAFE_INTEGER": value.Number(1<<53 - 1), "Number.MIN_SAFE_INTEGER": value.Number(1 - 1<<53),
	"Number.POSITIVE_INFINITY": value.Number(math.Inf(1)), "Number.NEGATIVE_INFINITY": value.Number(math.Inf(-1)),
}

func (c *compiler) expression(node ast.Expression) expr {
	defer c.descend()()
	if v, ok := constants[c.global(node)]; ok {
		return constant(v)
	}
	if v, ok := literal(node); ok {
		return constant(v)
	}
	switch n := node.(type) {
	case *ast.Identifier:
		return expr{at: c.local(n).at}
	case *ast.ThisExpression:
		if c.scope.hasThis {
			return expr{at: &c.this}
		}
	case *ast.DotExpression:
		return c.field(c.expression(n.Left), n.Identifier.Name.String())
	case *ast.BracketExpression:
		return c.bracket(n)
	case *ast.Optional:
		return replacing(c.expression(n.Expression), nullish, skipped)
	case *ast.OptionalChain:
		return replacing(c.expression(n.Expression), func(v val) bool { return v == skipped }, value.Undefined)
	case *ast.CallExpression:
		return c.callExpression(n)
	case *ast.NewExpression:
		return c.builtinCall("new "+c.global(n.Callee), n.ArgumentList)
	case *ast.UnaryExpression:
		return c.unary(n)
	case *ast.BinaryExpression:
		return c.binary(n.Operator, c.expression(n.Left), c.expression(n.Right))
	case *ast.AssignExpression:
		return c.assignment(n)
	case *ast.ConditionalExpression:
		return choice(c.expression(n.Test), c.expression(n.Consequent), c.expression(n.Alternate))
	case *ast.SequenceExpression:
		m, list := c.machine, c.list(n.Sequence)
		return computed(func() val { return m.pop(list())[len(n.Sequence)-1] })
	case *ast.ArrayLiteral:
		m, list := c.machine, c.list(n.Value)
		return computed(func() val { return m.newArray(m.pop(list())...).value() })
	case *ast.ObjectLiteral:
		return c.objectLiteral(n)
	case *ast.TemplateLiteral:
		return c.template(n)
	case *ast.FunctionLiteral, *ast.ArrowFunctionLiteral:
		return c.functionValue(n)
	case *ast.RegExpLiteral:
		return c.regexpLiteral(n)
	}
	panic(refuse(node))
}

// optional compiles an expression that may be left out.
func (c *compiler) optional(node ast.Expression, otherwise val) expr {
	if node == nil {
		return constant(otherwise)
	}
	return c.expression(node)
}

func literal(node ast.Expression) (v val, ok bool) {
	switch n := node.(type) {
	case *ast.NullLiteral:
		return value.Null, true
	case *ast.BooleanLiteral:
		return value.Bool(n.Value), true
	case *ast.StringLiteral:
		return value.String(wellFormed(n.Value)), true
	case *ast.NumberLiteral:
		if whole, ok := n.Value.(int64); ok {
			return value.Number(float64(whole)), true
		}
		f, ok := n.Value.(float64)
		return value.Number(f), ok
	}
	return value.Undefined, false
}

func wellFormed(s unistring.String) string {
	if units := s.AsUtf16(); units != nil && !slices.Equal(utf16.Encode([]rune(s.String())), units[1:]) {
		handOver("a lone surrogate")
	}
	return s.String()
}

func replacing(e expr, matches func(val) bool, replacement val) expr {
	return computed(func() val {
		if v := e.get(); !matches(v) {
			return v
		}
		return replacement
	})
}

func choice(test, then, otherwise expr) expr {
	return computed(func() val {
		if test.get().Truthy() {
			return then.get()
		}
		return otherwise.get()
	})
}

func (c *compiler) bracket(n *ast.BracketExpression) expr {
	m, of, key := c.machine, c.expression(n.Left), c.expression(n.Member)
	return computed(func() val {
		v := of.get()
		if v == skipped {
			return v
		}
		return m.get(v, key.get())
	})
}

// list compiles arguments or elements into a function that pushes them and returns where they start.
func (c *compiler) list(nodes []ast.Expression) func() (base int) {
	m, items, spreads := c.machine, make([]expr, len(nodes)), make([]bool, len(nodes))
	for i, node := range nodes {
		if spread, ok := node.(*ast.SpreadElement); ok {
			node, spreads[i] = spread.Expression, true
		}
		items[i] = c.expression(node)
	}
	return func() int {
		base := len(m.stack)
		for i, item := range items {
			if v := item.get(); spreads[i] {
				m.spread(v)
			} else {
				m.stack = append(m.stack, v)
			}
		}
		return base
	}
}

func (c *compiler) template(n *ast.TemplateLiteral) expr {
	if n.Tag != nil {
		handOver("a tagged template")
	}
	m, first := c.machine, wellFormed(n.Elements[0].Parsed)
	parts, texts := make([]expr, len(n.Expressions)), make([]string, len(n.Expressions))
	for i, node := range n.Expressions {
		parts[i], texts[i] = c.expression(node), wellFormed(n.Elements[i+1].Parsed)
	}
	return computed(func() val {
		s := first
		for i, part := range parts {
			s = m.concat(m.concat(s, m.text(part.get())), texts[i])
		}
		return value.String(s)
	})
}

// propertyName returns the name of a property whose name is written out.
func (c *compiler) propertyName(p *ast.PropertyKeyed) string {
	key, ok := literal(p.Key)
	if !ok || p.Computed || p.Kind != ast.PropertyKindValue || key.Text() == "__proto__" {
		handOver("a computed name, a method or __proto__")
	}
	if key.Is(value.KindNumber) {
		return string(value.AppendNumber(nil, key.Float()))
	}
	return key.Text()
}

// objectLiteral builds the leading plain properties at once, on a list of keys that its objects share.
func (c *compiler) objectLiteral(n *ast.ObjectLiteral) expr {
	m := c.machine
	var keys []string
	var items []expr
	var steps []func(*object)
	for _, property := range n.Value {
		key, item := c.property(property)
		switch {
		case key == nil:
			steps = append(steps, func(o *object) { m.copyMembers(o, item.get()) })
		case key.name != nil && steps == nil && !slices.Contains(keys, *key.name):
			keys, items = append(keys, *key.name), append(items, item)
		default:
			steps = append(steps, func(o *object) { m.define(o, m.key(key.get()), item.get()) })
		}
	}
	keys = slices.Clip(keys)
	return computed(func() val {
		o := m.newObject(classObject)
		if cap(o.keys) < len(keys) {
			o.keys, o.borrowed = keys, true
		} else {
			o.keys = append(o.keys, keys...)
		}
		m.allocate(len(items) * 2 * valueBytes)
		o.items = slices.Grow(o.items, len(items))
		for _, item := range items {
			o.items = append(o.items, item.get())
		}
		for _, step := range steps {
			step(o)
		}
		return o.value()
	})
}

// propertyKey is the key of a property in a literal.
type propertyKey struct {
	expr
	name *string // unless it is computed
}

// property compiles one property of a literal. A spread has no key.
func (c *compiler) property(node ast.Property) (*propertyKey, expr) {
	fixed := func(name string) *propertyKey { return &propertyKey{constant(value.String(name)), &name} }
	switch p := node.(type) {
	case *ast.SpreadElement:
		return nil, c.expression(p.Expression)
	case *ast.PropertyShort:
		return fixed(p.Name.Name.String()), c.expression(&p.Name)
	case *ast.PropertyKeyed:
		if p.Computed {
			return &propertyKey{expr: c.expression(p.Key)}, c.expression(p.Value)
		}
		return fixed(c.propertyName(p)), c.expression(p.Value)
	}
	panic(refuse(node))
}

// copyMembers is the spread of from in an object literal.
func (m *machine) copyMembers(o *object, from val) {
	keys, items := m.members(from)
	for i, key := range keys {
		m.spend(8 + len(key)/8)
		m.define(o, key, items[i])
	}
}
