package csvrow

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mqttdb/internal/jsondoc"
)

// Writer spells headers and rows, without their line break. One goroutine uses it.
type Writer struct {
	Delimiter rune
	// RawFormulas leaves out the ' that keeps a spreadsheet from running text as a formula.
	RawFormulas bool

	row []Cell // in the order of the header
}

// AppendHeader appends the line that names the columns.
func (w *Writer) AppendHeader(dst []byte, h *Header) []byte {
	for i, column := range h.columns {
		if i > 0 {
			dst = utf8.AppendRune(dst, w.Delimiter)
		}
		dst = w.appendText(dst, column)
	}
	return dst
}

// AppendRow appends the cells under a header that For has returned for them. Null and absent
// values are empty, and arrays are JSON text.
func (w *Writer) AppendRow(dst []byte, h *Header, cells []Cell) []byte {
	start := len(dst)
	for i, cell := range w.arrange(h, cells) {
		if i > 0 {
			dst = utf8.AppendRune(dst, w.Delimiter)
		}
		switch {
		case cell.JSON == "" || cell.JSON == "null":
		case cell.JSON[0] == '"':
			dst = w.appendText(dst, jsondoc.Unquote(cell.JSON))
		default:
			dst = w.appendField(dst, cell.JSON, false)
		}
	}
	if len(dst) == start { // readers skip an empty line
		dst = append(dst, `""`...)
	}
	return dst
}

func (w *Writer) arrange(h *Header, cells []Cell) []Cell {
	w.row = slices.Grow(w.row[:0], len(h.columns))[:len(h.columns)]
	clear(w.row)
	var extra []byte
	for i, cell := range cells {
		if at, ok := h.find(cell.Column, i); ok {
			w.row[at] = cell
		} else {
			extra = jsondoc.AppendString(append(extra, ','), cell.Column)
			extra = append(append(extra, ':'), cell.JSON...)
		}
	}
	if extra != nil {
		w.row[h.index[Extra]].JSON = "{" + string(extra[1:]) + "}"
	}
	return w.row
}

// opensOtherValue holds the first bytes of formulas, numbers and booleans.
var opensOtherValue = byteSet("'=@\t\r+-0123456789tTfF")

func byteSet(members string) (set [256]bool) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

// appendText also quotes text such as 12, true or nothing, so that a reader can tell it from
// the number, the boolean and the absent value.
func (w *Writer) appendText(dst []byte, text string) []byte {
	if text != "" && !opensOtherValue[text[0]] {
		return w.appendField(dst, text, false)
	}
	if !w.RawFormulas && isFormula(text) {
		text = "'" + text
	}
	return w.appendField(dst, text, text == "" || strings.EqualFold(text, "true") || strings.EqualFold(text, "false") || IsNumber(text))
}

func (w *Writer) appendField(dst []byte, field string, quote bool) []byte {
	if !quote && !w.needsQuotes(field) {
		return append(dst, field...)
	}
	dst = append(dst, '"')
	for i := range len(field) {
		if field[i] == '"' {
			dst = append(dst, '"')
		}
		dst = append(dst, field[i])
	}
	return append(dst, '"')
}

func (w *Writer) needsQuotes(field string) bool {
	for _, c := range field {
		if c == w.Delimiter || c == '"' || c == '\n' || c == '\r' {
			return true
		}
	}
	return false
}

// isFormula looks past leading apostrophes, so that Unguard never removes one of the text's own.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, "'")
	if text == "" {
		return false
	}
	switch text[0] {
	case '=', '@', '\t', '\r':
		return true
	case '+', '-':
		return !isUnsigned(text[1:])
	}
	return false
}

// IsNumber reports whether a field that is not in quotes is a number.
func IsNumber(text string) bool { return isUnsigned(strings.TrimPrefix(text, "-")) }

func isUnsigned(text string) bool {
	return text != "" && '0' <= text[0] && text[0] <= '9' && '0' <= text[len(text)-1] && gjson.Valid(text)
}

// Unguard returns the text of a cell or header without the ' that a Writer put before a formula.
func Unguard(field string) string {
	if isFormula(field) {
		return strings.TrimPrefix(field, "'")
	}
	return field
}
