// Package transfer imports and exports documents as JSON Lines, a JSON array or CSV.
package transfer

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// Format is a kind of file.
type Format string

// The formats. An import tells the two kinds of JSON apart by itself.
const (
	Lines Format = "jsonl"
	Array Format = "json"
	CSV   Format = "csv"
)

// FormatOf returns the format that the name of a file suggests, and Lines if it suggests none.
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv", ".tsv":
		return CSV
	case ".json":
		return Array
	}
	return Lines
}

// Options describe a file.
type Options struct {
	Format Format
	ID     string // the member or column that holds the id; _id by default
	Prefix string // what an id has at its start in the database, and not in the file
	// Decimal is '.' or ',' for the numbers of a CSV file that is imported, or 0 to go by its content.
	Decimal byte
	// Progress, if set, is told how many documents a step has done. total is 0 while it is not known.
	Progress func(step string, done, total int)
}

func (o Options) id() string { return cmp.Or(o.ID, "_id") }

func (o Options) progress(step string, done, total int) {
	if o.Progress != nil {
		o.Progress(step, done, total)
	}
}

// document is what a reader finds in a file. The body is a normal object.
// It and the id are valid until the next one is read.
type document struct {
	line int
	id   string
	body []byte
}

func atLine(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}
