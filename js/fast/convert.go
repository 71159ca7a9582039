package fast

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"mqttdb/js/value"
)

func integer(n int) val { return value.Number(float64(n)) }

func smallInteger(v val) (n int, ok bool) {
	if !v.Is(value.KindNumber) {
		return 0, false
	}
	n = int(int32(v.Float()))
	return n, float64(n) == v.Float()
}

func nullish(v val) bool { return v.Is(value.KindUndefined) || v.Is(value.KindNull) }

// text is String(v). It spends enough for one quick pass over the result.
func (m *machine) text(v val) string {
	s := m.spell(v)
	m.spend(len(s) / 8)
	return s
}

// spell is text for a caller that will not read the result.
func (m *machine) spell(v val) string {
	if v.Is(value.KindString) {
		return v.Text()
	}
	switch classOf(v) {
	case classNone:
		if v == value.Null {
			return "null"
		}
		return "undefined"
	case classBool:
		return strconv.FormatBool(v.Truthy())
	case classNumber:
		if n, ok := smallInteger(v); ok && n >= 0 && n < 100 {
			return strconv.Itoa(n) // these take no memory
		}
		m.spend(16)
		return m.concat("", string(value.AppendNumber(make([]byte, 0, 32), v.Float())))
	case classArray:
		return m.join(v, ",")
	case classObject:
		if !marksOf(v).bare && !m.has(v, "toString", 0) && !m.has(v, "valueOf", 0) {
			return "[object Object]"
		}
	}
	panic(doubt("an object as text"))
}

func (m *machine) join(array val, separator string) (joined string) {
	m.enter()
	for i, item := range m.elements(array) {
		m.spend(4)
		if i > 0 {
			joined = m.concat(joined, separator)
		}
		if !nullish(item) {
			joined = m.concat(joined, m.text(item))
		}
	}
	m.depth--
	return joined
}

// enter bounds recursion. The caller lowers depth again.
func (m *machine) enter() {
	if m.depth++; m.depth > maxCallDepth {
		handOver("deep recursion")
	}
}

// primitive converts an object as arithmetic and comparison do.
func (m *machine) primitive(v val) val {
	switch class := classOf(v); {
	case class == classDate:
		return objectOf(v).items[0]
	case class > classString:
		return value.String(m.text(v))
	}
	return v
}

// number is Number(v).
func (m *machine) number(v val) float64 {
	if v.Is(value.KindNumber) {
		return v.Float()
	}
	return m.toNumber(v)
}

func (m *machine) toNumber(v val) float64 {
	switch v = m.primitive(v); v.Kind() {
	case value.KindNumber:
		return v.Float()
	case value.KindString:
		m.spend(8 + len(v.Text()))
		return parseNumber(v.Text())
	case value.KindUndefined:
		return math.NaN()
	}
	if v.Truthy() {
		return 1
	}
	return 0
}

func parseNumber(s string) float64 {
	s = trimNumber(s)
	switch {
	case s == "":
		return 0
	case strings.Trim(s, "0123456789+-.eE") != "":
		if unsigned := strings.TrimLeft(s, "+-"); strings.HasPrefix(unsigned, "0") || strings.HasPrefix(unsigned, "Infinity") {
			handOver("a number that is not decimal")
		}
		return math.NaN()
	}
	f, err := strconv.ParseFloat(s, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return math.NaN()
	}
	return f
}

// trimNumber drops the space around a number. goja is not consistent about any beyond ASCII.
func trimNumber(s string) string {
	s = strings.Trim(s, asciiSpace)
	if len(strings.Trim(s, space+"\u0085")) != len(s) {
		handOver("unusual space around a number")
	}
	return s
}

// whole is a position or count given to a method, cut to what any array or string could need.
func (m *machine) whole(v val) int {
	f := m.number(v)
	if math.IsNaN(f) {
		return 0
	}
	return int(min(max(f, -1<<30), 1<<30))
}

func toInt32(f float64) int32 {
	if math.Abs(f) < 1<<63 {
		return int32(int64(f))
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return 0
	}
	return int32(int64(math.Mod(f, 1<<32)))
}

// identical is a === b.
func (m *machine) identical(a, b val) bool {
	switch {
	case a.Is(value.KindNumber):
		return b.Is(value.KindNumber) && a.Float() == b.Float()
	case a.Is(value.KindString):
		m.spend(len(a.Text()) / 32)
		return b.Is(value.KindString) && a.Text() == b.Text()
	}
	return a == b
}

// alike is a == b.
func (m *machine) alike(a, b val) bool {
	x, y := classOf(a), classOf(b)
	switch {
	case x == classNone || y == classNone:
		return x == y
	case x == y || x > classString && y > classString:
		return m.identical(a, b)
	case x == classDate || y == classDate:
		handOver("a date as text")
	case x > classString || y > classString:
		return m.alike(m.primitive(a), m.primitive(b))
	}
	return m.number(a) == m.number(b)
}

// comparable returns two numbers that compare as a and b do under <, <=, > and >=.
func (m *machine) comparable(a, b val) (x, y float64) {
	if a, b = m.primitive(a), m.primitive(b); a.Is(value.KindString) && b.Is(value.KindString) {
		return float64(m.compareText(a.Text(), b.Text())), 0
	}
	return m.number(a), m.number(b)
}

// compareText orders by UTF-16 units. That is the order of bytes, but for the characters from
// U+E000 to U+FFFF, which come after those that need a surrogate pair.
func (m *machine) compareText(a, b string) int {
	at := commonPrefix(a, b)
	m.spend(1 + at/4)
	if at == len(a) || at == len(b) {
		return cmp.Compare(len(a), len(b))
	}
	x, y := a[at], b[at]
	if x >= 0xEE && y >= 0xEE && (x < 0xF0) != (y < 0xF0) {
		return cmp.Compare(y, x)
	}
	return cmp.Compare(x, y)
}

func commonPrefix(a, b string) (length int) {
	for length < len(a) && length < len(b) && a[length] == b[length] {
		length++
	}
	return length
}

// units returns the length of s in UTF-16 units.
func (m *machine) units(s string) int {
	m.spend(len(s) / 4)
	count := 0
	for i := range len(s) {
		if utf8.RuneStart(s[i]) {
			count++
		}
		if s[i] >= 0xF0 {
			count++
		}
	}
	return count
}

// offset returns where in s the UTF-16 unit with the given index starts, or len(s).
func (m *machine) offset(s string, index int) int {
	m.spend(min(index, len(s)) / 2)
	for at, r := range s {
		if index == 0 {
			return at
		}
		if index--; r > 0xFFFF {
			if index--; index < 0 {
				handOver("half a surrogate pair")
			}
		}
	}
	return len(s)
}

func (m *machine) substring(s string, from, to int) val {
	s = s[m.offset(s, from):]
	return value.String(s[:m.offset(s, max(to-from, 0))])
}
