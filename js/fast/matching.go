package fast

import (
	"strings"

	"mqttdb/js/value"
)

var regexpMethods = map[string]builtin{
	"test": func(c call) val {
		s := c.text(c.arg(0))
		return value.Bool(c.stateless(c.self, s).MatchString(s))
	},
	"exec": func(c call) val { return c.firstMatch(c.self, c.text(c.arg(0))) },
}

// patternMethods are the string methods that take a regular expression, and most a string instead.
var patternMethods = map[string]builtin{
	"match": func(c call) val {
		s := c.self.Text()
		if !isGlobal(c.arg(0)) {
			return c.firstMatch(c.arg(0), s)
		}
		o := c.newArray()
		c.eachMatch(s, true, func(at []int) { c.push(o, value.String(s[at[0]:at[1]])) })
		if len(o.items) == 0 {
			return value.Null
		}
		return o.value()
	},
	"replace": func(c call) val { return c.replace(isGlobal(c.arg(0))) },
	"replaceAll": func(c call) val {
		if classOf(c.arg(0)) == classRegexp && !isGlobal(c.arg(0)) {
			handOver("replaceAll without the g flag")
		}
		return c.replace(true)
	},
	"split": split,
}

func isGlobal(v val) bool { return classOf(v) == classRegexp && objectOf(v).pattern.global }

// patternFor returns the pattern of v, to be run over s.
func (m *machine) patternFor(v val, s string) *pattern {
	if classOf(v) != classRegexp || !objectOf(v).pattern.suits(s) {
		handOver("no regular expression, or unusual text for one")
	}
	p := objectOf(v).pattern
	m.spendEach(p.size, 1+len(s))
	return p
}

// stateless is patternFor where a global pattern would keep its lastIndex.
func (m *machine) stateless(v val, s string) *pattern {
	if isGlobal(v) {
		handOver("lastIndex")
	}
	return m.patternFor(v, s)
}

func (m *machine) firstMatch(v val, s string) val {
	p := m.stateless(v, s)
	at := p.FindStringSubmatchIndex(s)
	if at == nil {
		return value.Null
	}
	o := m.newArray()
	o.match, o.groups = true, nil
	for i := 0; i < len(at); i += 2 {
		m.push(o, capture(s, at, i/2))
	}
	if p.named {
		o.groups = m.newObject(classObject)
		o.groups.bare = true
		for i, name := range p.SubexpNames() {
			if name != "" {
				m.add(o.groups, name, o.items[i])
			}
		}
	}
	return o.value()
}

func capture(s string, at []int, group int) val {
	if at[2*group] < 0 {
		return value.Undefined
	}
	return value.String(s[at[2*group]:at[2*group+1]])
}

// eachMatch visits the bounds of the first or all matches of the first argument in s, and of their groups.
func (c call) eachMatch(s string, all bool, visit func(at []int)) {
	if classOf(c.arg(0)) != classRegexp {
		c.eachOccurrence(s, c.stringArg(0), all, visit)
		return
	}
	p, limit := c.patternFor(c.args[0], s), 1
	if all {
		limit = -1
		c.spendEach(len(s)/32, len(s)) // each search may read to the end
		c.spendEach(len(s)/256*p.size, len(s))
		if p.matchesEmpty {
			handOver("empty matches, which Go counts otherwise")
		}
	}
	for _, at := range p.FindAllStringSubmatchIndex(s, limit) {
		visit(at)
	}
}

func (m *machine) eachOccurrence(s, part string, all bool, visit func(at []int)) {
	if part == "" {
		handOver("a search for nothing")
	}
	m.spend(len(s) / 4)
	at := []int{0, 0}
	for more := true; more; more = all {
		found := strings.Index(s[at[1]:], part)
		if found < 0 {
			return
		}
		m.spend(builtinSteps)
		at[0], at[1] = at[1]+found, at[1]+found+len(part)
		visit(at)
	}
}

func (c call) replace(all bool) val {
	s, replacement := c.self.Text(), c.text(c.arg(1))
	out, done := "", 0
	c.eachMatch(s, all, func(at []int) {
		if out, done = c.concat(out, s[done:at[0]]), at[1]; c.callback == nil {
			out = c.expand(out, replacement, s, at)
		} else {
			out = c.concat(out, c.text(c.askReplacement(s, at)))
		}
	})
	if out == "" {
		return value.String(s[done:])
	}
	return value.String(c.concat(out, s[done:]))
}

// askReplacement calls back with the match, its groups, its position and the whole text.
func (c call) askReplacement(s string, at []int) val {
	if re := objectOf(c.args[0]); re != nil && re.pattern.named {
		handOver("named groups for a callback")
	}
	base := len(c.stack)
	for group := range len(at) / 2 {
		c.stack = append(c.stack, capture(s, at, group))
	}
	c.stack = append(c.stack, c.unitIndex(s, at[0]), c.self, value.Undefined)
	args := c.pop(base)
	return c.call(c.callback, args[0], args[1], args[2], args[3])
}

// expand appends a replacement to out, with $1 to $9 filled in.
func (m *machine) expand(out, replacement, s string, at []int) string {
	for {
		m.spend(builtinSteps)
		plain, rest, found := strings.Cut(replacement, "$")
		if out = m.concat(out, plain); !found {
			return out
		}
		if leading(rest[:min(2, len(rest))], decimalDigits) != 1 || rest[0] == '0' || int(rest[0]-'0') >= len(at)/2 {
			handOver("an unusual $ in a replacement")
		}
		out, replacement = m.concat(out, capture(s, at, int(rest[0]-'0')).Text()), rest[1:]
	}
}

func split(c call) val {
	s, o, done := c.self.Text(), c.newArray(), 0
	if c.arg(0).Is(value.KindString) && c.args[0].Text() == "" && !hasSurrogatePair(s) {
		c.iterate(c.self, func(char val) bool { c.spend(builtinSteps); c.push(o, char); return true })
	} else {
		c.eachMatch(s, true, func(at []int) {
			c.push(o, value.String(s[done:at[0]]))
			for group := 1; group < len(at)/2; group++ {
				c.push(o, capture(s, at, group))
			}
			done = at[1]
		})
		c.push(o, value.String(s[done:]))
	}
	if c.arg(1) != value.Undefined {
		o.items = o.items[:min(uint32(toInt32(c.number(c.arg(1)))), uint32(len(o.items)))]
	}
	return o.value()
}
