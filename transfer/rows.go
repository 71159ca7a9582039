package transfer

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"

	"mqttdb/internal/bytesize"
)

// cell is a field of a row.
type cell struct {
	text   string
	quoted bool
}

// rowReader splits CSV. Unlike encoding/csv it tells which cells were quoted, leaves the line ends
// inside them alone, and takes a bare CR for the end of a row.
type rowReader struct {
	in        *bufio.Reader
	delimiter byte
	maxText   int

	line    int    // on which the last row starts
	cells   []cell // of that row
	lineEnd string // that it had
	lines   int    // read so far
	text    []byte
	ends    []int
}

func newRowReader(text io.Reader, delimiter byte, maxText int) *rowReader {
	return &rowReader{in: bufio.NewReaderSize(text, 64<<10), delimiter: delimiter, maxText: maxText}
}

// next reads the next row that is not empty, or returns io.EOF.
func (r *rowReader) next() error {
	for {
		if _, err := r.in.Peek(1); err != nil {
			return err
		}
		r.line, r.cells, r.text, r.ends = r.lines+1, r.cells[:0], r.text[:0], r.ends[:0]
		for more := true; more; {
			var err error
			if more, err = r.cell(); err != nil {
				return err
			}
		}
		text, start := string(r.text), 0
		for i, end := range r.ends {
			r.cells[i].text, start = text[start:end], end
		}
		if slices.ContainsFunc(r.cells, func(c cell) bool { return strings.TrimSpace(c.text) != "" }) {
			return nil
		}
	}
}

// cell reads one, and reports whether the row has another.
func (r *rowReader) cell() (more bool, err error) {
	start, quoted := len(r.text), false
	for {
		c, err := r.in.ReadByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return false, err
		case len(r.text)+len(r.ends) > r.maxText:
			return false, atLine(r.line, "the row is longer than %s", bytesize.Size(r.maxText))
		case err != nil || c == r.delimiter || c == '\n' || c == '\r':
			r.cells, r.ends = append(r.cells, cell{quoted: quoted}), append(r.ends, len(r.text))
			if c == '\n' || c == '\r' {
				r.lineEnd = r.endLine(c)
				return false, nil
			}
			return err == nil, nil
		case quoted && c != ' ':
			return false, atLine(r.lines+1, `there is text after a closing quote; a quote inside a quoted cell is written ""`)
		case quoted:
		case c == '"' && !slices.ContainsFunc(r.text[start:], func(c byte) bool { return c != ' ' }):
			r.text, quoted = r.text[:start], true
			if err := r.inQuotes(); err != nil {
				return false, err
			}
		case c == ' ': // a quote may still follow
			r.text = append(r.text, c)
		default:
			r.takeUntil(c, r.delimiter)
		}
	}
}

func (r *rowReader) inQuotes() error {
	for opened := r.lines + 1; ; {
		switch c, err := r.in.ReadByte(); {
		case errors.Is(err, io.EOF) || len(r.text) > r.maxText:
			return atLine(opened, "a quote is opened and not closed")
		case err != nil:
			return err
		case c == '"' && !r.skip('"'):
			return nil
		case c == '\n' || c == '\r':
			r.text = append(r.text, r.endLine(c)...)
		default:
			r.takeUntil(c, '"')
		}
	}
}

// takeUntil adds c to the cell, and what is at hand of the bytes before stop or a line end.
func (r *rowReader) takeUntil(c, stop byte) {
	next, _ := r.in.Peek(r.in.Buffered())
	n := 0
	for n < len(next) && next[n] != stop && next[n] != '\n' && next[n] != '\r' {
		n++
	}
	r.text = append(append(r.text, c), next[:n]...)
	_, _ = r.in.Discard(n)
}

// endLine counts and returns the line end that starts with c.
func (r *rowReader) endLine(c byte) string {
	switch r.lines++; {
	case c == '\n':
		return "\n"
	case r.skip('\n'):
		return "\r\n"
	}
	return "\r"
}

// skip reads c, if that comes next.
func (r *rowReader) skip(c byte) bool {
	if next, _ := r.in.Peek(1); len(next) == 0 || next[0] != c {
		return false
	}
	_, _ = r.in.Discard(1)
	return true
}
