package transfer

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"mqttdb/internal/csvrow"
)

const (
	delimiters = ",;\t|"
	titleRows  = 50 // that may stand above the header
	maxColumns = 16384
)

// findHeader looks for the first row that names the id column. Of the delimiters with which a row
// does so, the one that gives the most columns is the file's. An empty file is io.EOF.
func (t *table) findHeader(id string) error {
	first := newRowReader(t.text.Open(), '\n', t.maxText)
	if err := first.next(); errors.Is(err, io.EOF) { // any other fault comes again below the header
		return err
	}
	start, candidates := string(first.text), delimiters
	if len(start) > len("sep=") && strings.EqualFold(start[:4], "sep=") && strings.Trim(start[5:], delimiters+" ") == "" {
		candidates = start[4:5]
	}
	for _, delimiter := range []byte(candidates) {
		rows := newRowReader(t.text.Open(), delimiter, t.maxText)
		if !rows.seek(id) {
			continue
		}
		if t.header == nil || rows.line < t.line || rows.line == t.line && len(rows.cells) > len(t.header) {
			t.delimiter, t.lineEnd, t.line, t.header = delimiter, rows.lineEnd, rows.line, rows.cells
		}
	}
	switch {
	case t.header != nil:
		return nil
	case !utf8.ValidString(start) || strings.Contains(start, "\x00"):
		return atLine(first.line, notUTF8)
	default:
		return fmt.Errorf("there is no column %q; --id names the one that holds the ids. Line %d starts with %.200q", id, first.line, start)
	}
}

// seek reads up to a row with that heading, and reports whether there is one near the top.
func (r *rowReader) seek(heading string) bool {
	for n := 0; n <= titleRows && r.next() == nil; n++ {
		if slices.ContainsFunc(r.cells, func(c cell) bool { return sameName(c.text, heading) }) {
			return true
		}
	}
	return false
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
