package transfer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mqttdb/internal/csvrow"
	"mqttdb/internal/jsondoc"
)

const (
	maxDigits = 15 // that a spreadsheet or a script keeps of a number
	// An export spreads an object over columns, unless its name or its text is at least this long.
	longName, longObject = 1024, 32 << 10
)

// booleans are as spreadsheets save them in some other languages.
var booleans = map[string]string{
	"WAHR": "true", "VRAI": "true", "VERDADERO": "true", "VERDADEIRO": "true", "VERO": "true", "WAAR": "true",
	"FALSCH": "false", "FAUX": "false", "FALSO": "false", "ONWAAR": "false",
}

type column struct {
	name    string
	unnamed bool
	stored  bool // it is a member of the documents
	codes   bool // its digits are text, as some are like 007 or too long for a number
	numeric bool // it has a number
	words   bool // it has text, beside which 12E4 is likelier a serial than a number
	marks   marks
	decimal byte // its decimal mark, or 0 if the file does not tell
}

// marks says which decimal marks there are numbers for that no other mark explains.
type marks struct{ point, comma bool }

func (m marks) only() byte {
	switch m {
	case marks{point: true}:
		return '.'
	case marks{comma: true}:
		return ','
	}
	return 0
}

func (c *column) observe(text string) {
	if isDigits(text) {
		c.numeric, c.codes = true, c.codes || len(text) > maxDigits || len(text) > 1 && text[0] == '0'
		return
	}
	point, comma := number(text, '.') != "", number(text, ',') != ""
	c.words = c.words || text != "" && !point && !comma
	c.numeric, c.marks = c.numeric || point || comma, marks{c.marks.point || point && !comma, c.marks.comma || comma && !point}
}

// survey learns from all cells how the file spells its values. decimal is the user's word, if any.
func (t *table) survey(decimal byte) error {
	bare := func(c cell) bool { return !c.quoted && c.text != "" }
	t.allQuoted = !slices.ContainsFunc(t.header, bare)
	err := t.eachRow(func(_ int, cells []cell) error {
		t.allQuoted = t.allQuoted && !slices.ContainsFunc(cells, bare)
		for i, c := range cells {
			if t.columns[i].stored {
				t.columns[i].observe(c.text)
			}
		}
		return nil
	})
	var file marks
	for _, c := range t.columns {
		file = marks{file.point || c.marks.point, file.comma || c.marks.comma}
	}
	for i := range t.columns {
		switch c := &t.columns[i]; {
		case decimal != 0:
			c.decimal = decimal
		case t.delimiter == ',': // "1,5" may as well be a list there
			if !c.marks.comma && (c.marks.point || file == marks{point: true}) {
				c.decimal = '.'
			}
		case c.marks != marks{}:
			c.decimal = c.marks.only()
		default:
			c.decimal = file.only()
		}
	}
	return err
}

// value returns the JSON of a cell, which is empty if the cell is.
func (t *table) value(column *column, c cell) (string, error) {
	text := c.text
	// Quotes mark text, unless the cell could not do without them.
	isText := c.quoted && !t.allQuoted && (t.exported || strings.IndexByte(text, t.delimiter) < 0)
	switch {
	case text == "" && !isText:
		return "", nil
	case text == "":
	case text[0] == '[' || text[0] == '{':
		if json := t.structure(column, text); json != "" {
			return json, nil
		}
	case isText:
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return strings.ToLower(text), nil
	case t.exported:
		if csvrow.IsNumber(text) {
			return text, nil
		}
	case booleans[text] != "":
		return booleans[text], nil
	default:
		if json, err := t.number(column, text); json != "" || err != nil {
			return json, err
		}
	}
	return string(jsondoc.AppendString(make([]byte, 0, 64), csvrow.Unguard(text))), nil
}

// structure returns the array or object that text spells, if it does.
func (t *table) structure(column *column, text string) string {
	json, _ := jsondoc.Normalize([]byte(text))
	spreads := text[0] == '{' && text != "{}" && len(column.name) < longName && len(text) < longObject
	if t.exported && (json != text || spreads) {
		return ""
	}
	return json
}

// number returns the number that text spells in its column, if it does.
func (t *table) number(column *column, text string) (string, error) {
	if column.codes && isDigits(text) || column.words && isBareExponent(text) {
		return "", nil
	}
	if column.numeric && looksNegative(text) {
		return "", fmt.Errorf("%q in the column %q may be a negative number; write it with a leading minus, or in quotes if it is text", text, column.name)
	}
	if column.decimal != 0 {
		return number(text, column.decimal), nil
	}
	point, comma := number(text, '.'), number(text, ',')
	if point == comma || t.delimiter == ',' && !column.marks.comma && !strings.Contains(text, ",") {
		return point, nil
	}
	return "", fmt.Errorf("%q in the column %q is %s with --decimal point and %s with --decimal comma; give one of them",
		text, column.name, cmp.Or(point, "text"), cmp.Or(comma, "text"))
}

// isBareExponent reports whether text is digits around an E, and so also hexadecimal.
func isBareExponent(text string) bool {
	e := strings.IndexAny(text, "eE")
	return e > 0 && isDigits(text[:e]) && isDigits(text[e+1:])
}

// looksNegative reports whether text is a number in brackets or before a minus, as accountants write it.
func looksNegative(text string) bool {
	amount, found := strings.CutSuffix(text, "-")
	if text[0] == '(' {
		amount, found = strings.CutSuffix(text[1:], ")")
	}
	return found && number(amount, '.')+number(amount, ',') != ""
}

// plainDigit replaces the typographic minus, and the full-width forms of East Asian keyboards.
func plainDigit(r rune) rune {
	switch {
	case r == '−':
		return '-'
	case '，' <= r && r <= '９':
		return r - '０' + '0'
	}
	return r
}

// number returns text as a JSON number, or nothing if it is none with that decimal mark.
func number(text string, mark byte) string {
	if text != "" && text[0] >= utf8.RuneSelf {
		text = strings.Map(plainDigit, text)
	}
	digits := strings.TrimPrefix(text, "-")
	if digits == "" || digits[0] != mark && !isDigits(digits[:1]) {
		return ""
	}
	sign := text[:len(text)-len(digits)]
	whole, fraction, hasFraction := strings.Cut(digits, string(mark))
	if whole = cmp.Or(whole, "0"); !isDigits(whole) {
		if whole = ungroup(whole, hasFraction); strings.Contains(whole, ".") {
			return ""
		}
	}
	if text = sign + whole; hasFraction {
		text += "." + fraction
	}
	if !csvrow.IsNumber(text) || isBareExponent(digits) && math.IsInf(gjson.Parse(text).Num, 0) {
		return ""
	}
	return text
}

// ungroup removes the separators between thousands, if text has them in their right places.
func ungroup(text string, hasFraction bool) string {
	for _, separator := range []string{",", ".", "'", "’", "\u00a0", "\u202f", " "} {
		if !strings.Contains(text, separator) {
			continue
		}
		groups := strings.Split(text, separator)
		regular := isDigits(groups[0]) && len(groups[0]) <= 3 && text[0] != '0' &&
			!slices.ContainsFunc(groups[1:], func(group string) bool { return len(group) != 3 || !isDigits(group) })
		// 192.168.100.200 and 555 123 456 are likelier an address and a phone number.
		if regular && (hasFraction || separator != " " && (separator != "." || len(groups) != 4)) {
			return strings.Join(groups, "")
		}
		break
	}
	return text
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}
