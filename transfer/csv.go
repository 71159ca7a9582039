package transfer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"mqttdb/internal/csvrow"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/spool"
)

const (
	delimiters = ",;\t|"
	titleRows  = 50 // that may stand above the header
	maxColumns = 16384
)

// table is a CSV file whose header has been found.
type table struct {
	text      *spool.File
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
	spooled, err := spool.Fill(func(w io.Writer) error {
		_, err := io.Copy(w, text)
		return err
	})
	if err != nil {
		return err
	}
	defer spooled.Close()
	t := &table{text: spooled, maxText: maxText}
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
		if body, err = t.object(body[:0], shape, cells, values); err != nil {
			return atLine(line, "%w", err)
		}
		return take(document{line, csvrow.Unguard(cells[t.id].text), body})
	})
}

// findHeader looks for the first row that names the id column. Of the delimiters with which a row
// does so, the one that gives the most columns is the file's.
func (t *table) findHeader(id string) error {
	candidates := delimiters
	first := newRowReader(t.text.Open(), '\n', t.maxText)
	var start string
	if err := first.next(); errors.Is(err, io.EOF) {
		return err
	} else if err == nil {
		start = first.cells[0].text
	}
	if len(start) > len("sep=") && strings.EqualFold(start[:4], "sep=") {
		candidates = start[4:5]
	}
	var failure error
	for _, delimiter := range []byte(candidates) {
		rows := newRowReader(t.text.Open(), delimiter, t.maxText)
		for n := 0; n <= titleRows; n++ {
			if err := rows.next(); err != nil {
				if n == 0 && failure == nil && !strings.Contains(start, "\x00") {
					failure = unlessEOF(err)
				}
				break
			}
			if !slices.ContainsFunc(rows.cells, func(c cell) bool { return sameName(c.text, id) }) {
				continue
			}
			if t.header == nil || rows.line < t.line || rows.line == t.line && len(rows.cells) > len(t.header) {
				t.delimiter, t.lineEnd, t.line, t.header = delimiter, rows.lineEnd, rows.line, rows.cells
			}
			break
		}
	}
	switch {
	case t.header != nil:
		return nil
	case strings.Contains(start, "\x00"):
		return atLine(first.line, notUTF8)
	case failure != nil && start == "":
		return fmt.Errorf("no header with the column %q was found (--id names it): %w", id, failure)
	}
	return fmt.Errorf("there is no column %q; --id names the one that holds the ids. Line %d is %.200q", id, first.line, start)
}

func sameName(header, name string) bool {
	return strings.EqualFold(csvrow.Unguard(strings.TrimSpace(header)), name)
}

// nameColumns picks the id column, and returns how the others nest.
func (t *table) nameColumns(id string) (*shape, error) {
	if len(t.header) > maxColumns {
		return nil, fmt.Errorf("the header has %d columns, and the limit is %d", len(t.header), maxColumns)
	}
	t.exported = t.delimiter == ',' && slices.Contains(t.header, cell{text: "_rev"})
	t.tidy(t.header)
	t.columns = make([]column, len(t.header))
	places, alike := map[string]int{}, []int(nil)
	for i, c := range t.header {
		name := csvrow.Unguard(c.text)
		if !t.exported {
			name = strings.TrimSpace(name)
		}
		t.columns[i] = column{name: name, unnamed: name == "" && (!t.exported || !c.quoted)}
		if _, twice := places[name]; twice && !t.columns[i].unnamed {
			return nil, fmt.Errorf("two columns are named %q", name)
		}
		if places[name] = i; sameName(c.text, id) {
			alike = append(alike, i)
		}
	}
	var exact bool
	if t.id, exact = places[id]; !exact && len(alike) > 1 {
		return nil, fmt.Errorf("both %q and %q could hold the ids; name one with --id", t.columns[alike[0]].name, t.columns[alike[1]].name)
	} else if !exact {
		t.id = alike[0]
	}
	root := &shape{}
	for i := range t.columns {
		c := &t.columns[i]
		if c.stored = i != t.id && !c.unnamed && c.name != "_id" && c.name != "_rev" && c.name != csvrow.Extra; c.stored {
			if err := root.add(t.keys(c.name), i); err != nil {
				return nil, err
			}
		}
	}
	return root, nil
}

// keys is csvrow.Keys, except that the dots in a heading such as "No." or "max. load" are only dots.
func (t *table) keys(name string) []string {
	keys := csvrow.Keys(name)
	if !t.exported && slices.ContainsFunc(keys, func(key string) bool { return key == "" || key != strings.TrimSpace(key) }) {
		return []string{name}
	}
	return keys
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
			nested = nested || strings.Count(values[i], "[")+strings.Count(values[i], "{") > 0
		} else if column.name == csvrow.Extra && i != t.id {
			extra = c.text
		}
	}
	if dst, err = root.appendObject(dst, values); err == nil && extra != "" {
		dst, err = withExtra(dst, extra)
	}
	if err == nil && (nested || extra != "") {
		_, err = jsondoc.Normalize(dst) // for its depth
	}
	return dst, err
}
