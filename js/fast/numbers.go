package fast

import (
	"math"
	"strconv"
	"strings"

	"github.com/dop251/goja/ftoa"

	"mqttdb/js/value"
)

var numberFunctions = map[string]builtin{
	"Math.abs":   onNumber(math.Abs),
	"Math.ceil":  onNumber(math.Ceil),
	"Math.floor": onNumber(math.Floor),
	"Math.trunc": onNumber(math.Trunc),
	"Math.round": onNumber(round),
	"Math.sign":  onNumber(sign),
	"Math.sqrt":  onNumber(math.Sqrt),
	"Math.exp":   onNumber(math.Exp),
	"Math.log":   onNumber(math.Log),
	"Math.log2":  onNumber(math.Log2),
	"Math.log10": onNumber(math.Log10),
	"Math.sin":   onNumber(math.Sin),
	"Math.cos":   onNumber(math.Cos),
	"Math.pow":   func(c call) val { return value.Number(power(c.number(c.arg(0)), c.number(c.arg(1)))) },
	"Math.atan2": func(c call) val { return value.Number(math.Atan2(c.number(c.arg(0)), c.number(c.arg(1)))) },
	"Math.max":   extreme(math.Inf(-1), func(x, y float64) float64 { return max(x, y) }),
	"Math.min":   extreme(math.Inf(1), func(x, y float64) float64 { return min(x, y) }),
	"Number": func(c call) val {
		if len(c.args) == 0 {
			return integer(0)
		}
		return value.Number(c.number(c.args[0]))
	},
	"isNaN":        func(c call) val { return value.Bool(math.IsNaN(c.number(c.arg(0)))) },
	"isFinite":     func(c call) val { return value.Bool(finite(c.number(c.arg(0)))) },
	"Number.isNaN": isNumberThat(math.IsNaN), "Number.isFinite": isNumberThat(finite),
	"Number.isInteger": isNumberThat(func(f float64) bool { return finite(f) && f == math.Trunc(f) }),
	"parseInt":         parseInt, "Number.parseInt": parseInt,
	"parseFloat": parseFloat, "Number.parseFloat": parseFloat,
}

var numberMethods = map[string]builtin{
	"toFixed": toFixed,
	"toString": func(c call) val {
		if c.arg(0) == value.Undefined {
			return value.String(c.text(c.self))
		}
		n, ok := smallInteger(c.self)
		radix := c.whole(c.arg(0))
		if !ok || radix < 2 || radix > 36 {
			handOver("a fraction in another radix")
		}
		return c.newString(strconv.FormatInt(int64(n), radix))
	},
}

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func onNumber(f func(float64) float64) builtin {
	return func(c call) val { return value.Number(f(c.number(c.arg(0)))) }
}

func isNumberThat(holds func(float64) bool) builtin {
	return func(c call) val { return value.Bool(c.arg(0).Is(value.KindNumber) && holds(c.arg(0).Float())) }
}

func extreme(start float64, pick func(x, y float64) float64) builtin {
	return func(c call) val {
		result := start
		for _, arg := range c.args {
			result = pick(result, c.number(arg))
		}
		if math.IsNaN(result) {
			result = math.NaN() // min and max mix the bits of their operands
		}
		return value.Number(result)
	}
}

// round takes halves upwards, and keeps the sign of a zero.
func round(f float64) float64 {
	whole := math.Floor(f)
	if f-whole >= 0.5 {
		whole++
	}
	return math.Copysign(whole, f)
}

func sign(f float64) float64 {
	if f > 0 || f < 0 {
		return math.Copysign(1, f)
	}
	return f
}

func toFixed(c call) val {
	f, digits := c.self.Float(), c.whole(c.arg(0))
	if digits < 0 || digits > 20 {
		handOver("a bad number of digits")
	}
	// strconv is much quicker, but rounds an exact half to even.
	scaled := math.Ldexp(f, digits+1)
	half := scaled == math.Trunc(scaled) && int64(scaled)&1 == 1
	if f != 0 && math.Abs(scaled) < 1<<62 && !half {
		c.spend(32)
		return c.newString(strconv.FormatFloat(f, 'f', digits, 64))
	}
	c.spend(256)
	return c.newString(string(ftoa.FToStr(f, ftoa.ModeFixed, digits, nil)))
}

// leading returns how many bytes at the start of s are among chars.
func leading(s, chars string) int { return len(s) - len(strings.TrimLeft(s, chars)) }

const decimalDigits = "0123456789"

func parseInt(c call) val {
	s, radix := trimNumber(c.text(c.arg(0))), c.whole(c.arg(1))
	c.spend(len(s))
	signs, digits := leading(s, "+-"), decimalDigits
	switch {
	case strings.HasPrefix(s[signs:], "0x") || strings.HasPrefix(s[signs:], "0X") || radix != 0 && radix != 10 && radix != 16:
		handOver("an unusual radix")
	case radix == 16:
		digits += "abcdefABCDEF"
	default:
		radix = 10
	}
	count := leading(s[signs:], digits)
	if signs > 1 || count == 0 {
		return value.Number(math.NaN())
	}
	n, err := strconv.ParseUint(s[signs:signs+count], radix, 53)
	if err != nil {
		handOver("a large integer")
	}
	if s[0] == '-' {
		return value.Number(-float64(n))
	}
	return value.Number(float64(n))
}

func parseFloat(c call) val {
	s := trimNumber(c.text(c.arg(0)))
	c.spend(8 + len(s))
	end := leading(s, "+-")
	end += leading(s[end:], decimalDigits)
	if strings.HasPrefix(s[end:], ".") {
		end += 1 + leading(s[end+1:], decimalDigits)
	}
	if end > 0 && leading(s[end:], "eE") > 0 || strings.HasPrefix(s[end:], "Infinity") {
		handOver("an exponent or infinity")
	}
	if end == 0 {
		return value.Number(math.NaN())
	}
	return value.Number(parseNumber(s[:end]))
}
