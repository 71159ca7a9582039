package csvrow

import (
	"slices"
	"strings"
)

const (
	// MaxColumns is the most columns that a header gets, apart from Extra.
	MaxColumns = 1000
	// Extra is the column for cells that have none of their own: a JSON object by column name.
	Extra = "_extra"
)

// Header is an immutable list of columns. The zero value is empty.
type Header struct {
	columns []string
	index   map[string]int
}

// NewHeader returns the header with the given columns, which it keeps.
func NewHeader(columns []string) *Header {
	h := &Header{columns, make(map[string]int, len(columns))}
	for i, column := range slices.Backward(columns) {
		h.index[column] = i
	}
	return h
}

// Columns returns the names in order. They must not be changed.
func (h *Header) Columns() []string { return h.columns }

// Has reports whether the header has a column.
func (h *Header) Has(column string) bool {
	_, ok := h.index[column]
	return ok
}

// find returns the place of a column. Most rows look like the header, so it tries guess first.
func (h *Header) find(column string, guess int) (int, bool) {
	if guess < len(h.columns) && h.columns[guess] == column {
		return guess, true
	}
	i, ok := h.index[column]
	return i, ok
}

// For returns h if it can hold the cells, and otherwise a wider header that can. With grow, new
// cells get columns while there is room. Without, only an empty header gains any but Extra.
func (h *Header) For(cells []Cell, grow bool) *Header {
	if h.Has(Extra) && (!grow || len(h.columns) > MaxColumns) {
		return h
	}
	var missing []string
	for i, cell := range cells {
		if _, ok := h.find(cell.Column, i); !ok {
			missing = append(missing, cell.Column)
		}
	}
	if missing == nil {
		return h
	}
	room := max(0, MaxColumns-len(h.columns))
	if !grow && len(h.columns) > 0 {
		room = 0
	}
	overflow := len(missing) > room
	if overflow { // keys such as _id and _ts come last in a record, but matter most
		slices.SortStableFunc(missing, func(a, b string) int { return rank(a) - rank(b) })
		missing = missing[:room]
	}
	columns := slices.Clone(h.columns)
	for _, column := range missing {
		columns = append(columns, strings.Clone(column)) // or it would pin the whole object
	}
	if (overflow || !grow) && !h.Has(Extra) {
		columns = append(columns, Extra)
	}
	if len(columns) == len(h.columns) {
		return h
	}
	return NewHeader(columns)
}

func rank(column string) int {
	if strings.HasPrefix(column, "_") {
		return 0
	}
	return 1
}
