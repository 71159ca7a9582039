package views

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"mqttdb/js"
	"mqttdb/js/sandbox"
	"mqttdb/js/value"
	"mqttdb/js/worker"
)

// pageRows is how many rows a page is filled with. It splits at twice as many.
const pageRows = 256

// rowList is the emitted rows, in the order of their documents. It is cut into pages, so that a
// change moves and encodes only the rows near it.
type rowList struct {
	pages []*page
	count int
	bytes int64
	flat  []value.Value // the memory of all()
}

// page is never empty, and holds all rows of a document or none.
type page struct {
	orders []uint64 // of each row's document
	rows   []value.Value
	json   string // the rows with commas between them, or empty if they have changed
}

// place is where the rows of one document are, or would be.
type place struct{ page, from, to int }

func (l *rowList) find(order uint64) place {
	last := len(l.pages) - 1
	if last < 0 {
		return place{}
	}
	if orders := l.pages[last].orders; order > orders[len(orders)-1] {
		if len(orders) >= pageRows {
			return place{page: last + 1}
		}
		return place{last, len(orders), len(orders)}
	}
	at := max(sort.Search(len(l.pages), func(i int) bool { return l.pages[i].orders[0] > order })-1, 0)
	return l.pages[at].find(at, order)
}

func (p *page) find(at int, order uint64) place {
	from, _ := slices.BinarySearch(p.orders, order)
	to := from
	for to < len(p.orders) && p.orders[to] == order {
		to++
	}
	return place{at, from, to}
}

// at returns the rows at a place. They are valid until the next replace.
func (l *rowList) at(at place) []value.Value {
	if at.from == at.to {
		return nil
	}
	return l.pages[at.page].rows[at.from:at.to]
}

// replace makes m the rows of the document that find has given at for.
func (l *rowList) replace(at place, order uint64, m js.Mapped) {
	old := l.at(at)
	l.count += len(m.Rows) - len(old)
	l.bytes += m.Bytes - js.Size(old)
	if at.page == len(l.pages) {
		room := min(l.count, pageRows)
		l.pages = append(l.pages, &page{orders: make([]uint64, 0, room), rows: make([]value.Value, 0, room)})
	}
	p := l.pages[at.page]
	p.json = ""
	if at.from == len(p.rows) {
		p.rows = append(p.rows, m.Rows...)
		for range m.Rows {
			p.orders = append(p.orders, order)
		}
	} else {
		p.rows = slices.Replace(p.rows, at.from, at.to, m.Rows...)
		if len(old) != len(m.Rows) {
			p.orders = slices.Replace(p.orders, at.from, at.to, slices.Repeat([]uint64{order}, len(m.Rows))...)
		}
	}
	if len(p.rows) == 0 {
		l.pages = slices.Delete(l.pages, at.page, at.page+1)
	} else if len(p.rows) > 2*pageRows {
		l.split(at.page)
	}
}

// split cuts a page in two beside the document in its middle, unless that is its only one.
func (l *rowList) split(at int) {
	p := l.pages[at]
	middle := p.find(at, p.orders[len(p.orders)/2])
	if cut := cmp.Or(middle.from, middle.to); cut < len(p.rows) {
		l.pages = slices.Replace(l.pages, at, at+1,
			&page{orders: slices.Clone(p.orders[:cut]), rows: slices.Clone(p.rows[:cut])},
			&page{orders: slices.Clone(p.orders[cut:]), rows: slices.Clone(p.rows[cut:])})
	}
}

// all returns the rows in one slice, which the next call reuses.
func (l *rowList) all() []value.Value {
	clear(l.flat[min(l.count, len(l.flat)):])
	l.flat = slices.Grow(l.flat[:0], l.count)
	for _, p := range l.pages {
		l.flat = append(l.flat, p.rows...)
	}
	return l.flat
}

// result returns the rows as the result of a view.
func (l *rowList) result() (sandbox.Result, error) {
	var text []byte
	parts, size := make([]string, len(l.pages)), 0
	for i, p := range l.pages {
		if p.json == "" {
			text = slices.Grow(text[:0], int(js.Size(p.rows)))
			for _, row := range p.rows {
				text = append(value.AppendJSON(text, row), ',')
			}
			if len(text) > js.MaxResult {
				return sandbox.Result{}, worker.ResultTooLarge(js.MaxResult)
			}
			p.json = string(text[:len(text)-1])
		}
		if parts[i], size = p.json, size+len(p.json); size > js.MaxResult {
			break
		}
	}
	return list(parts, l.count)
}

// list returns the array of count items that parts make up.
func list(parts []string, count int) (sandbox.Result, error) {
	size := len("[]")
	for _, part := range parts {
		size += len(part) + len(",")
	}
	if size > js.MaxResult {
		return sandbox.Result{}, worker.ResultTooLarge(js.MaxResult)
	}
	var text strings.Builder
	text.Grow(size)
	text.WriteByte('[')
	for i, part := range parts {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(part)
	}
	text.WriteByte(']')
	return sandbox.Result{JSON: text.String(), Length: strconv.Itoa(count)}, nil
}
