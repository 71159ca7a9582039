// Package csvrow lays JSON objects out as rows of CSV, for archives and exports alike.
//
// A Flattener turns an object into cells, a Header says which column each one belongs in, and
// a Writer spells both. Keys and Unguard lead back from the CSV.
package csvrow

import (
	"strings"

	"mqttdb/internal/jsondoc"
)

// Past these limits an object stays one cell of JSON text. Every nested name repeats its
// parents, so without them a row could be far larger than its object.
const (
	maxPrefix = 1024
	maxCells  = 10 * MaxColumns
)

// maxNames bounds the memory that a Flattener holds for names, which includes those of all parents.
const maxNames = 64 << 10

// Cell is one value of an object.
type Cell struct{ Column, JSON string }

// Flattener turns objects into cells. It reuses its memory, so they are valid until its next object.
type Flattener struct {
	cells []Cell
	names []byte // of the columns that are not just a key
}

// Flatten returns the cells of a normal JSON object. Nested objects give columns such as a.b,
// in which a key's own dots and backslashes follow a backslash.
func (f *Flattener) Flatten(object string) []Cell {
	f.cells, f.names = f.cells[:0], f.names[:0]
	f.add("", object)
	return f.cells
}

func (f *Flattener) add(prefix, object string) {
	for key, value := range jsondoc.Members(object) {
		if prefix != "" && len(f.cells) > maxCells {
			break // the caller drops these
		}
		column := columnOf(key)
		if prefix != "" {
			column = f.join(prefix, column)
		}
		if value[0] == '{' && value != "{}" && len(column) < maxPrefix {
			cells := len(f.cells)
			if f.add(f.join(column, "."), value); len(f.cells) <= maxCells {
				continue
			}
			f.cells = f.cells[:cells]
		}
		if column == Extra {
			column = `\` + column
		}
		f.cells = append(f.cells, Cell{column, value})
	}
}

func (f *Flattener) join(a, b string) string {
	start := len(f.names)
	if start+len(a)+len(b) > maxNames {
		return a + b
	}
	f.names = append(append(f.names, a...), b...)
	return jsondoc.Borrow(f.names[start:])
}

func columnOf(quoted string) string {
	for i := range len(quoted) {
		if quoted[i] == '.' || quoted[i] == '\\' {
			return strings.ReplaceAll(strings.ReplaceAll(jsondoc.Unquote(quoted), `\`, `\\`), ".", `\.`)
		}
	}
	return quoted[1 : len(quoted)-1]
}

// Keys returns the nested keys that a column stands for.
func Keys(column string) []string {
	if column == `\`+Extra {
		return []string{Extra}
	}
	return jsondoc.SplitPath(column)
}
