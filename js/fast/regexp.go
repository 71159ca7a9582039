package fast

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/dop251/goja/ast"
)

// maxPatternSize bounds a pattern with its counted repeats written out.
const maxPatternSize = 1000

// pattern is a regular expression that means the same in Go as in JavaScript.
type pattern struct {
	*regexp.Regexp
	global, ignoresCase, matchesEmpty, named bool
	size                                     int
}

func (c *compiler) regexpLiteral(n *ast.RegExpLiteral) expr {
	m, p := c.machine, newPattern(n.Pattern, n.Flags)
	if c.patternSizes += p.size; c.patternSizes > 10*maxPatternSize {
		handOver("many large regular expressions")
	}
	return computed(func() val {
		o := m.newObject(classRegexp)
		o.pattern = p
		return o.value()
	})
}

func newPattern(source, flags string) *pattern {
	p := &pattern{global: strings.Contains(flags, "g"), ignoresCase: strings.Contains(flags, "i")}
	// Even between characters that have no case, a range can hold some that do.
	beyondLatin1 := strings.ContainsFunc(source, func(r rune) bool { return r > unicode.MaxLatin1 })
	if strings.Trim(flags, "gi") != "" || hasSurrogatePair(source) || p.ignoresCase && beyondLatin1 {
		handOver("a regular expression with unusual flags or characters")
	}
	source = translate(source)
	if p.ignoresCase {
		source = "(?i)" + source
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		handOver("a regular expression that Go cannot read")
	}
	p.size, p.matchesEmpty = measure(tree)
	p.Regexp = regexp.MustCompile(source)
	p.named = strings.Join(p.SubexpNames(), "") != ""
	return p
}

// suits reports whether the two languages see the same characters in s. JavaScript takes a surrogate
// pair for two, and folds case otherwise beyond Latin-1.
func (p *pattern) suits(s string) bool {
	return isASCII(s) || !hasSurrogatePair(s) &&
		!(p.ignoresCase && strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxLatin1 && unicode.SimpleFold(r) != r }))
}

// translate spells a pattern in Go's syntax. It lets through only what is known to mean the same.
func translate(source string) string {
	var out strings.Builder
	inClass := false
	for at := 0; at < len(source); at++ {
		rest := source[at:]
		switch c := rest[0]; {
		case c == '\\':
			out.WriteString(translateEscape(source[max(at-1, 0)], rest, inClass))
			at++
		case c == '.' && !inClass:
			out.WriteString(`[^\n\r\x{2028}\x{2029}]`)
		case c == '[' && (inClass || strings.HasPrefix(rest, "[]") || strings.HasPrefix(rest, "[^]")),
			c == '{' && !inClass && strings.HasPrefix(rest, "{0") && leading(rest[1:], decimalDigits) > 1,
			c == ',' && strings.HasPrefix(rest, ",0") && leading(rest[1:], decimalDigits) > 1,
			!inClass && strings.HasPrefix(rest, "(?") && !strings.HasPrefix(rest, "(?:") && !isGroupName(rest[2:]):
			handOver("a regular expression that Go reads otherwise")
		default:
			inClass = c == '[' || inClass && c != ']'
			out.WriteByte(c)
		}
	}
	return out.String()
}

// isGroupName reports whether s starts with a name in angle brackets, as opposed to a lookbehind.
// Go refuses any name that is not plain.
func isGroupName(s string) bool { return len(s) > 1 && s[0] == '<' && unicode.IsLetter(rune(s[1])) }

// translateEscape translates the escape at the start of rest. before is the character before it.
func translateEscape(before byte, rest string, inClass bool) string {
	letter := rest[1]
	// In [\d-x] the dash is itself to JavaScript.
	inRange := inClass && (before == '-' || strings.HasPrefix(rest[2:], "-") && !strings.HasPrefix(rest[2:], "-]"))
	switch {
	case strings.IndexByte(`^$\.*+?()[]{}|/-_:,"'#@ tnrf`, letter) >= 0,
		strings.IndexByte("dwDW", letter) >= 0 && !inRange,
		strings.IndexByte("bB", letter) >= 0 && !inClass:
		return rest[:2]
	case letter == 's' && inClass && !inRange:
		return space
	case letter == 's' && !inClass:
		return "[" + space + "]"
	case letter == 'S' && !inClass:
		return "[^" + space + "]"
	}
	panic(doubt("an unusual escape in a regular expression"))
}

// measure returns the size of a pattern and whether it can match nothing. It refuses the repeats on
// which the languages differ: of what can be empty, or of captures that a later turn could leave stale.
func measure(re *syntax.Regexp) (size int, empty bool) {
	size = 1 + len(re.Rune)
	var empties []bool
	for _, sub := range re.Sub {
		subSize, subEmpty := measure(sub)
		size, empties = size+subSize, append(empties, subEmpty)
	}
	switch re.Op {
	case syntax.OpLiteral:
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		size = 2
	case syntax.OpAlternate:
		empty = slices.Contains(empties, true)
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		body := re.Sub[0]
		if body.Op == syntax.OpCapture {
			body = body.Sub[0]
		}
		if empties[0] || re.Op != syntax.OpQuest && body.MaxCap() > 0 {
			handOver("a repeat that Go matches otherwise")
		}
		size, empty = size*max(re.Min, re.Max, 1), re.Op != syntax.OpPlus && re.Min == 0
	default:
		empty = !slices.Contains(empties, false)
	}
	if size > maxPatternSize {
		handOver("a large regular expression")
	}
	return size, empty
}
