package fast

import (
	"math"
	"math/bits"
	"slices"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"mqttdb/js/value"
)

// minRadixSort is the length from which a radix sort beats one by comparison.
const minRadixSort = 32

// sortArray makes the very comparisons that goja does, both being the standard library's stable
// sort. So the two agree even where the comparator contradicts itself, as many do.
func sortArray(c call) val {
	m, f, o := c.machine, c.callback, c.writable(c.self, classArray)
	if f == nil {
		m.sortAsText(o.items)
		return c.self
	}
	if f.sortKey != nil && len(o.items) >= minRadixSort && m.sortByKey(o.items, f) {
		return c.self
	}
	o.sorting = true
	slices.SortStableFunc(o.items, func(a, b val) int {
		if a.Is(value.KindUndefined) || b.Is(value.KindUndefined) {
			m.spend(1)
			return undefinedLast(a)
		}
		if m.number(m.call(f, a, b, value.Undefined, value.Undefined)) < 0 { // only "less" is asked for
			return -1
		}
		return 0
	})
	o.sorting = false
	return c.self
}

// undefinedLast orders two items, of which a is the first and at least one is undefined.
func undefinedLast(a val) int {
	if a.Is(value.KindUndefined) {
		return 0
	}
	return -1
}

func (m *machine) sortAsText(items []val) {
	type entry struct {
		text string
		at   int
		item val
	}
	m.allocate(3 * valueBytes * len(items))
	entries := make([]entry, 0, len(items))
	for i, item := range items {
		if item != value.Undefined {
			entries = append(entries, entry{m.text(item), i, item})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := m.compareText(a.text, b.text); order != 0 {
			return order
		}
		return a.at - b.at
	})
	clear(items)
	for i, e := range entries {
		items[i] = e.item
	}
}

// sortKey is what a comparator of the form (a, b) => a.x - b.x sorts by.
type sortKey struct {
	of         expr // reads the comparator's arguments
	descending bool
}

// sortKey returns nil unless the comparator, whose scope is open, takes the difference of
// the same path in its two parameters.
func (c *compiler) sortKey(params []*ast.Binding, result ast.Expression) *sortKey {
	difference, ok := result.(*ast.BinaryExpression)
	if !ok || difference.Operator != token.MINUS || len(params) != 2 {
		return nil
	}
	a, _ := pathOf(params[0].Target)
	b, _ := pathOf(params[1].Target)
	left, leftPath := pathOf(difference.Left)
	right, rightPath := pathOf(difference.Right)
	both := left == a && right == b || left == b && right == a
	if !both || a == b || leftPath != rightPath {
		return nil
	}
	return &sortKey{c.expression(difference.Left), left == b}
}

// pathOf splits an expression such as a.b[0] into its variable and the rest. Any other has no variable.
func pathOf(node ast.Expression) (name, path string) {
	switch n := node.(type) {
	case *ast.Identifier:
		return n.Name.String(), ""
	case *ast.DotExpression:
		name, path = pathOf(n.Left)
		return name, path + "." + n.Identifier.Name.String()
	case *ast.BracketExpression:
		if index, ok := n.Member.(*ast.NumberLiteral); ok {
			name, path = pathOf(n.Left)
			return name, path + "[" + index.Literal + "]"
		}
	}
	return "", ""
}

// ranked is an item's place, and its key as bits that order as the number does.
type ranked struct {
	rank uint64
	at   int
}

// sortByKey sorts in linear time if every key is a number, which leaves just one stable order.
func (m *machine) sortByKey(items []val, f *function) (done bool) {
	m.spendEach(f.weight+16, len(items))
	m.allocate(3 * valueBytes * len(items))
	ranks := make([]ranked, len(items))
	for i, item := range items {
		if item == value.Undefined {
			return false
		}
		f.args[0], f.args[1] = item, item
		key := m.number(f.sortKey.of.get())
		if math.IsNaN(key) {
			return false
		}
		rank := math.Float64bits(math.Abs(key)) // the rank of zero has no sign
		if key < 0 != f.sortKey.descending {
			rank = -rank
		}
		ranks[i] = ranked{rank + 1<<63, i}
	}
	unsorted := slices.Clone(items)
	for i, r := range radixSort(ranks) {
		items[i] = unsorted[r.at]
	}
	return true
}

func radixSort(from []ranked) []ranked {
	var varying uint64
	for _, r := range from {
		varying |= r.rank ^ from[0].rank
	}
	to := make([]ranked, len(from))
	for shift := bits.TrailingZeros64(varying); varying>>shift != 0; shift += 8 {
		var starts [257]int
		for _, r := range from {
			starts[1+int(uint8(r.rank>>shift))]++
		}
		for i := range 256 {
			starts[i+1] += starts[i]
		}
		for _, r := range from {
			digit := uint8(r.rank >> shift)
			to[starts[digit]] = r
			starts[digit]++
		}
		from, to = to, from
	}
	return from
}
