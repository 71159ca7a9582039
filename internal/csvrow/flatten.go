// Package csvrow lays JSON objects out as rows of CSV, for archives and exports alike.
//
// Flatten turns an object into cells, a Header says which column each one belongs in, and a
// Writer spells both. Keys and Unguard lead back from the CSV.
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

// Cell is one value of an object.
type Cell struct{ Column, JSON string }

// Flatten appends the cells of a normal JSON object. Nested objects give columns such as a.b,
// in which a key's own dots and backslashes follow a backslash.
func Flatten(cells []Cell, object string) []Cell { return flatten(cells, "", object) }

func flatten(cells []Cell, prefix, object string) []Cell {
	for key, value := range jsondoc.Members(object) {
		if prefix != "" && len(cells) > maxCells {
			break // the caller drops these
		}
		column := prefix + escape(jsondoc.Unquote(key))
		if value[0] == '{' && value != "{}" && len(column) < maxPrefix {
			if wider := flatten(cells, column+".", value); len(wider) <= maxCells {
				cells = wider
				continue
			}
		}
		if column == Extra {
			column = `\` + column
		}
		cells = append(cells, Cell{column, value})
	}
	return cells
}

func escape(key string) string {
	for i := range len(key) {
		if key[i] == '.' || key[i] == '\\' {
			return strings.ReplaceAll(strings.ReplaceAll(key, `\`, `\\`), ".", `\.`)
		}
	}
	return key
}

// Keys returns the nested keys that a column stands for.
func Keys(column string) []string {
	if column == `\`+Extra {
		return []string{Extra}
	}
	return jsondoc.SplitPath(column)
}
