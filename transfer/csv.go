package transfer

import (
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"mqttdb/internal/csvrow"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/scratch"
)

var totals = []string{"Total", "TOTAL", "Totals", "Grand Total", "Sum", "Summe", "Gesamt"}

// table is a CSV file whose header has been found.
type table struct {
	text      *scratch.File
	maxText   int
	delimiter byte
	lineEnd   string
	line      int // of the header
	header    []cell
	columns   []column
	id        int

	// exported says that mqttdb wrote the file, so that each cell means just what it says.
	exported bool
	// allQuoted says that the file's writer quotes everything, so that quotes do not mark text.
	allQuoted bool
}

// readCSV reads the text twice: what a cell means can depend on the rest of its column.
func readCSV(text io.Reader, opts Options, maxText int, take func(document) error) error {
	copied, err := scratch.Fill(func(w io.Writer) error {
		_, err := io.Copy(w, text)
		return err
	})
	if err != nil {
		return err
	}
	defer copied.Close()
	t := &table{text: copied, maxText: maxText}
	if err := t.findHeader(opts.id()); err != nil {
		return unlessEOF(err)
	}
	shape, err := t.nameColumns(opts.id())
	if err != nil {
		return atLine(t.line, "%w", err)
	}
	if !t.exported {
		if err := t.survey(opts.Decimal); err != nil {
			return err
		}
	}
	values := make([]string, len(t.columns))
	var body []byte
	return t.eachRow(func(line int, cells []cell) (err error) {
		if id := cells[t.id]; !t.exported && !id.quoted && slices.Contains(totals, id.text) {
			return atLine(line, "this looks like a row of totals; delete it, or put %s in quotes if it is an id", id.text)
		}
		if body, err = t.object(body[:0], shape, cells, values); err != nil {
			return atLine(line, "%w", err)
		}
		return take(document{line, csvrow.Unguard(cells[t.id].text), body})
	})
}

// tidy removes what a program or a person may have added around and inside the cells.
func (t *table) tidy(cells []cell) {
	for i, c := range cells {
		if c.quoted && t.lineEnd != "\n" && t.lineEnd != "" {
			cells[i].text = strings.ReplaceAll(c.text, t.lineEnd, "\n")
		} else if !c.quoted && !t.exported {
			cells[i].text = strings.TrimSpace(c.text)
		}
		if text := cells[i].text; !t.exported && len(text) > 2 && strings.HasPrefix(text, `="`) && strings.Index(text[2:], `"`) == len(text)-3 {
			cells[i] = cell{text[2 : len(text)-1], true} // how a spreadsheet is made to keep 007
		}
	}
}

// eachRow visits the rows below the header, each with one cell for each column.
func (t *table) eachRow(visit func(line int, cells []cell) error) error {
	rows := newRowReader(t.text.Open(), t.delimiter, t.maxText)
	needed := len(t.columns)
	for t.columns[needed-1].unnamed {
		needed--
	}
	for {
		if err := rows.next(); err != nil {
			return unlessEOF(err)
		}
		if rows.line >= t.line && slices.ContainsFunc(rows.cells, func(c cell) bool { return !utf8.ValidString(c.text) }) {
			return atLine(rows.line, notUTF8)
		}
		if t.tidy(rows.cells); rows.line <= t.line || slices.Equal(rows.cells, t.header) {
			continue
		}
		if len(rows.cells) < needed {
			return atLine(rows.line, "the row has %d cells, and the header %d", len(rows.cells), needed)
		}
		for i, c := range rows.cells {
			if c.text != "" && (i >= len(t.columns) || t.columns[i].unnamed) {
				return atLine(rows.line, "cell %d (%.40q) has no heading; a cell that holds %q must be in quotes", i+1, c.text, t.delimiter)
			}
		}
		if err := visit(rows.line, rows.cells[:needed]); err != nil {
			return err
		}
	}
}

// object appends the document of a row. values is room for the JSON of each cell.
func (t *table) object(dst []byte, root *shape, cells []cell, values []string) (_ []byte, err error) {
	var extra string
	nested := false
	for i, c := range cells {
		if column := &t.columns[i]; column.stored {
			if values[i], err = t.value(column, c); err != nil {
				return nil, err
			}
			nested = nested || strings.HasPrefix(values[i], "[") || strings.HasPrefix(values[i], "{")
		} else if column.name == csvrow.Extra && i != t.id {
			extra = c.text
		}
	}
	if dst, err = root.appendObject(dst, values); err == nil && extra != "" {
		dst, err = withExtra(dst, extra)
	}
	if err == nil && (nested || extra != "") && len(dst) > 2*jsondoc.MaxDepth {
		_, err = jsondoc.Normalize(dst) // for its depth
	}
	return dst, err
}
