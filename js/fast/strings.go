package fast

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"mqttdb/js/value"
)

// What JavaScript takes for white space.
const (
	asciiSpace = " \t\n\v\f\r"
	space      = asciiSpace + "\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
)

var stringMethods = map[string]builtin{
	"includes":    searching(func(_ *machine, s, part string) val { return value.Bool(strings.Contains(s, part)) }),
	"startsWith":  searching(func(_ *machine, s, part string) val { return value.Bool(strings.HasPrefix(s, part)) }),
	"endsWith":    searching(func(_ *machine, s, part string) val { return value.Bool(strings.HasSuffix(s, part)) }),
	"indexOf":     searching(func(m *machine, s, part string) val { return m.unitIndex(s, strings.Index(s, part)) }),
	"lastIndexOf": searching(func(m *machine, s, part string) val { return m.unitIndex(s, strings.LastIndex(s, part)) }),
	"trim":        trimming(strings.Trim),
	"trimStart":   trimming(strings.TrimLeft),
	"trimEnd":     trimming(strings.TrimRight),
	"toUpperCase": changingCase(strings.ToUpper, cases.Upper),
	"toLowerCase": changingCase(strings.ToLower, cases.Lower),
	"padStart":    func(c call) val { return value.String(c.concat(c.padding(), c.self.Text())) },
	"padEnd":      func(c call) val { return value.String(c.concat(c.self.Text(), c.padding())) },
	"at":          at,
	"charAt": func(c call) val {
		item, _ := c.element(c.self, c.whole(c.arg(0)))
		return value.String(item.Text())
	},
	"charCodeAt": func(c call) val {
		item, ok := c.element(c.self, c.whole(c.arg(0)))
		if !ok {
			return value.Number(math.NaN())
		}
		r, _ := utf8.DecodeRuneInString(item.Text())
		return integer(int(r))
	},
	"slice": func(c call) val {
		from, to := c.span(c.length(c.self))
		return c.substring(c.self.Text(), from, to)
	},
	"substring": func(c call) val {
		from, to := max(c.whole(c.arg(0)), 0), c.count(1)
		return c.substring(c.self.Text(), min(from, to), max(from, to))
	},
	"substr": func(c call) val {
		from := c.position(0, 0, c.length(c.self))
		return c.substring(c.self.Text(), from, from+c.count(1))
	},
	"repeat": func(c call) val {
		count := c.whole(c.arg(0))
		if count < 0 || count > 1<<20 {
			handOver("a bad count")
		}
		return value.String(c.repeat(c.self.Text(), count))
	},
	"localeCompare": localeCompare,
}

// count reads an argument that is not negative, and without limit if it is left out.
func (c call) count(arg int) int {
	if c.arg(arg) == value.Undefined {
		return 1 << 30
	}
	return max(c.whole(c.arg(arg)), 0)
}

func searching(search func(m *machine, s, part string) val) builtin {
	return func(c call) val {
		if len(c.args) > 1 {
			handOver("a search from a position")
		}
		return search(c.machine, c.text(c.self), c.text(c.arg(0)))
	}
}

func (m *machine) unitIndex(s string, at int) val {
	if at < 0 {
		return integer(-1)
	}
	return integer(m.units(s[:at]))
}

func trimming(trim func(s, cutset string) string) builtin {
	return func(c call) val {
		s := trim(c.self.Text(), space)
		c.spend(4 * (len(c.self.Text()) - len(s)))
		return value.String(s)
	}
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func changingCase(ascii func(string) string, general func(language.Tag, ...cases.Option) cases.Caser) builtin {
	return func(c call) val {
		s := c.self.Text()
		if c.spend(len(s)); isASCII(s) {
			return c.newString(ascii(s))
		}
		if strings.Contains(s, "Σ") {
			handOver("a sigma, whose small form depends on its place")
		}
		c.spend(100 + 8*len(s))
		return c.newString(general(language.Und).String(s))
	}
}

func (m *machine) repeat(s string, count int) string {
	m.spendEach(len(s), count)
	m.allocate(len(s) * count)
	return strings.Repeat(s, count)
}

func (c call) padding() string {
	filler, missing := " ", c.whole(c.arg(0))-c.length(c.self)
	if c.arg(1) != value.Undefined {
		filler = c.text(c.arg(1))
	}
	if missing <= 0 || filler == "" {
		return ""
	}
	return c.substring(c.repeat(filler, missing/c.units(filler)+1), 0, missing).Text()
}

// defaultOrder has languages whose alphabet is in the order that applies if none is given.
var defaultOrder = []string{"undefined", "en", "de", "it", "nl", "pt"}

func localeCompare(c call) val {
	if locale, _, _ := strings.Cut(c.spell(c.arg(1)), "-"); len(c.args) > 2 || !slices.Contains(defaultOrder, locale) {
		handOver("a locale or options")
	}
	a, b := c.self.Text(), c.text(c.arg(0))
	// Where the first difference is between plain letters, digits or spaces, nothing later counts.
	at := commonPrefix(a, b)
	if x, y := plainRank(a[at:]), plainRank(b[at:]); a == b || x != y && x >= 0 && y >= 0 {
		return integer(cmp.Compare(x, y))
	}
	if c.collator == nil {
		c.collator = collate.New(language.Und)
	}
	c.spend(2 * (len(a) + len(b)))
	return integer(c.collator.CompareString(norm.NFD.String(a), norm.NFD.String(b)))
}

// plainRank returns the place in the alphabet of the start of s, or -1 if that is no plain matter.
func plainRank(s string) int {
	switch {
	case s == "":
		return 0
	case s[0] == ' ' || s[0]-'0' <= 9 || (s[0]|0x20)-'a' < 26:
		return int(s[0] | 0x20)
	}
	return -1
}

func hasSurrogatePair(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return utf16.RuneLen(r) == 2 })
}
