package fast

import (
	"math"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"mqttdb/js/value"
)

var arithmetic = map[token.Token]func(x, y float64) float64{
	token.MINUS:                func(x, y float64) float64 { return x - y },
	token.MULTIPLY:             func(x, y float64) float64 { return x * y },
	token.SLASH:                func(x, y float64) float64 { return x / y },
	token.REMAINDER:            remainder,
	token.EXPONENT:             power,
	token.AND:                  func(x, y float64) float64 { return float64(toInt32(x) & toInt32(y)) },
	token.OR:                   func(x, y float64) float64 { return float64(toInt32(x) | toInt32(y)) },
	token.EXCLUSIVE_OR:         func(x, y float64) float64 { return float64(toInt32(x) ^ toInt32(y)) },
	token.SHIFT_LEFT:           func(x, y float64) float64 { return float64(toInt32(x) << (toInt32(y) & 31)) },
	token.SHIFT_RIGHT:          func(x, y float64) float64 { return float64(toInt32(x) >> (toInt32(y) & 31)) },
	token.UNSIGNED_SHIFT_RIGHT: func(x, y float64) float64 { return float64(uint32(toInt32(x)) >> (toInt32(y) & 31)) },
}

var comparisons = map[token.Token]func(x, y float64) bool{
	token.LESS:             func(x, y float64) bool { return x < y },
	token.LESS_OR_EQUAL:    func(x, y float64) bool { return x <= y },
	token.GREATER:          func(x, y float64) bool { return x > y },
	token.GREATER_OR_EQUAL: func(x, y float64) bool { return x >= y },
}

// decisive says, for each operator that may skip its right side, when it does.
var decisive = map[token.Token]func(val) bool{
	token.LOGICAL_AND: func(v val) bool { return !v.Truthy() },
	token.LOGICAL_OR:  val.Truthy,
	token.COALESCE:    func(v val) bool { return !nullish(v) },
}

func remainder(x, y float64) float64 {
	if a, b := int64(x), int64(y); x > 0 && y > 0 && x < 1<<53 && y < 1<<53 && float64(a) == x && float64(b) == y {
		return float64(a % b)
	}
	if math.Abs(x/y) > 1<<64 && y != 0 {
		handOver("a remainder that takes long")
	}
	return math.Mod(x, y)
}

func power(x, y float64) float64 {
	result := math.Pow(x, y)
	if math.Abs(result) > 1<<53 || math.IsNaN(y) || math.IsInf(y, 0) {
		handOver("a power that Go may round or define otherwise")
	}
	return result
}

func numbers(a, b val) bool { return a.Is(value.KindNumber) && b.Is(value.KindNumber) }

func (c *compiler) binary(operator token.Token, left, right expr) expr {
	m := c.machine
	if apply := arithmetic[operator]; apply != nil {
		return computed(func() val {
			a, b := left.get(), right.get()
			return value.Number(apply(m.number(a), m.number(b)))
		})
	}
	if holds := comparisons[operator]; holds != nil {
		return computed(func() val {
			a, b := left.get(), right.get()
			if numbers(a, b) {
				return value.Bool(holds(a.Float(), b.Float()))
			}
			return value.Bool(holds(m.comparable(a, b)))
		})
	}
	if decides := decisive[operator]; decides != nil {
		return computed(func() val {
			if v := left.get(); decides(v) {
				return v
			}
			return right.get()
		})
	}
	wanted := operator == token.STRICT_EQUAL || operator == token.EQUAL
	switch operator {
	case token.PLUS:
		return computed(func() val {
			a, b := left.get(), right.get()
			if numbers(a, b) {
				return value.Number(a.Float() + b.Float())
			}
			return m.plus(a, b)
		})
	case token.STRICT_EQUAL, token.STRICT_NOT_EQUAL:
		return computed(func() val { return value.Bool(m.identical(left.get(), right.get()) == wanted) })
	case token.EQUAL, token.NOT_EQUAL:
		return computed(func() val { return value.Bool(m.alike(left.get(), right.get()) == wanted) })
	case token.IN:
		return computed(func() val { return value.Bool(m.in(left.get(), right.get())) })
	}
	panic(doubt(operator.String()))
}

func (m *machine) plus(a, b val) val {
	if classOf(a) < classString && classOf(b) < classString {
		return value.Number(m.number(a) + m.number(b))
	}
	return value.String(m.concat(m.spell(a), m.spell(b)))
}

func (m *machine) in(key, v val) bool {
	if classOf(v) < classArray {
		handOver("in, without an object")
	}
	name := m.key(key)
	return m.has(v, name, inherited()[name])
}

var typeNames = [classCount]string{classBool: "boolean", classNumber: "number", classString: "string", classFunction: "function"}

var unaries = map[token.Token]func(*machine, val) val{
	token.NOT:         func(_ *machine, v val) val { return value.Bool(!v.Truthy()) },
	token.MINUS:       func(m *machine, v val) val { return value.Number(-m.number(v)) },
	token.PLUS:        func(m *machine, v val) val { return value.Number(m.number(v)) },
	token.BITWISE_NOT: func(m *machine, v val) val { return value.Number(float64(^toInt32(m.number(v)))) },
	token.VOID:        func(*machine, val) val { return value.Undefined },
	token.TYPEOF: func(_ *machine, v val) val {
		if name := typeNames[classOf(v)]; name != "" {
			return value.String(name)
		} else if v == value.Undefined {
			return value.String("undefined")
		}
		return value.String("object")
	},
}

func (c *compiler) unary(n *ast.UnaryExpression) expr {
	m := c.machine
	if apply := unaries[n.Operator]; apply != nil {
		operand := c.expression(n.Operand)
		return computed(func() val { return apply(m, operand.get()) })
	}
	if n.Operator == token.DELETE {
		of, key := c.member(n.Operand)
		return computed(func() val {
			m.remove(of.get(), m.key(key.get()))
			return value.Bool(true)
		})
	}
	return c.increment(n)
}
