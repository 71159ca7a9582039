package views

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"mqttdb/js/sandbox"
	"mqttdb/js/value"
)

// maxKey is the length of the longest key of a group, in bytes.
const maxKey = 1024

// tally is the state of a built-in reducer. Each of its rows is an array of emit's arguments.
type tally struct {
	reducer reducer
	keyed   bool
	single  total             // if not keyed
	groups  map[string]*group // by the key as text: 7 and "7" share a topic, and so a group
	changed []*group          // since the last call of changes
	sorted  []*group          // nil if a group has come, gone or moved
}

type group struct {
	total
	key     string
	number  float64
	numbers int    // how many rows gave the key as that number
	item    string // its part of the result, or empty if it has changed
	queued  bool   // in tally.changed
}

func newTally(r reducer, keyed bool) *tally {
	return &tally{reducer: r, keyed: keyed, groups: map[string]*group{}}
}

// refuse says what is wrong with rows, if anything.
func (t *tally) refuse(rows []value.Value) string {
	for _, row := range rows {
		arguments := row.Items()
		key, x := t.split(arguments)
		switch {
		case t.keyed != (len(arguments) == 2):
			return fmt.Sprintf("%s needs emit(value) throughout, or emit(key, value) throughout", t.reducer)
		case t.keyed && !key.Is(value.KindString) && !finite(key):
			return "a key must be a string or a number, not " + describe(key)
		case len(key.Text()) > maxKey:
			return fmt.Sprintf("a key has %d bytes, and the limit is %d", len(key.Text()), maxKey)
		case t.reducer != count && !finite(x):
			return fmt.Sprintf("%s needs numbers, not %s", t.reducer, describe(x))
		}
	}
	return ""
}

func (t *tally) split(arguments []value.Value) (key, x value.Value) {
	switch len(arguments) {
	case 0:
		return key, x
	case 1:
		return key, arguments[0]
	}
	return arguments[0], arguments[1]
}

func finite(v value.Value) bool {
	return v.Is(value.KindNumber) && math.Abs(v.Float()) <= math.MaxFloat64
}

func describe(v value.Value) string {
	switch v.Kind() {
	case value.KindUndefined:
		return "undefined"
	case value.KindString:
		return "a string"
	case value.KindArray, value.KindObject:
		return "an object"
	case value.KindNumber:
		return string(value.AppendNumber(nil, v.Float()))
	}
	return string(value.AppendJSON(nil, v))
}

// add counts in rows that were not refused, or out again if times is -1.
func (t *tally) add(rows []value.Value, times int) {
	for _, row := range rows {
		key, x := t.split(row.Items())
		if !t.keyed {
			t.single.add(t.reducer, x.Float(), times)
			continue
		}
		g := t.group(key)
		wasNumber := g.isNumber()
		if g.add(t.reducer, x.Float(), times); key.Is(value.KindNumber) {
			g.number, g.numbers = key.Float(), g.numbers+times
		}
		if g.count == 0 {
			delete(t.groups, g.key)
		}
		if g.count == 0 || g.isNumber() != wasNumber {
			t.sorted = nil
		}
		if g.item = ""; !g.queued {
			g.queued, t.changed = true, append(t.changed, g)
		}
	}
}

func (t *tally) group(key value.Value) *group {
	text := key.Text()
	if key.Is(value.KindNumber) {
		text = string(value.AppendNumber(nil, key.Float()))
	}
	g := t.groups[text]
	if g == nil {
		g = &group{key: text}
		t.groups[text], t.sorted = g, nil
	}
	return g
}

func (g *group) isNumber() bool { return g.numbers == g.count }

// compareGroups puts numbers before strings.
func compareGroups(a, b *group) int {
	switch {
	case a.isNumber() && b.isNumber():
		return cmp.Compare(a.number, b.number)
	case a.isNumber():
		return -1
	case b.isNumber():
		return 1
	}
	return strings.Compare(a.key, b.key)
}

func (t *tally) result() (sandbox.Result, error) {
	if !t.keyed {
		return list([]string{string(t.single.appendJSON(nil, t.reducer))}, 1)
	}
	if t.sorted == nil {
		t.sorted = slices.SortedFunc(maps.Values(t.groups), compareGroups)
	}
	var text []byte
	items := make([]string, len(t.sorted))
	for i, g := range t.sorted {
		if g.item == "" {
			key := value.String(g.key)
			if g.isNumber() {
				key = value.Number(g.number)
			}
			text = value.AppendJSON(append(text[:0], `{"key":`...), key)
			text = append(g.appendJSON(append(text, `,"value":`...), t.reducer), '}')
			g.item = string(text)
		}
		items[i] = g.item
	}
	return list(items, len(items))
}

// changes returns the payload of each group that has changed since the last call, or of all,
// by its encoded key. That of a group which has emptied is empty.
func (t *tally) changes(all bool) map[string]string {
	changed := t.changed
	for _, g := range changed {
		g.queued = false
	}
	if t.changed = nil; all {
		changed = slices.Collect(maps.Values(t.groups))
	}
	payloads := make(map[string]string, len(changed))
	for _, g := range changed { // a group that emptied comes before the one that took its key
		payload := ""
		if g.count > 0 {
			payload = string(g.appendJSON(nil, t.reducer))
		}
		payloads[encodeKey(g.key)] = payload
	}
	return payloads
}

// encodeKey percent-encodes what cannot stand in one level of a topic.
func encodeKey(key string) string {
	var encoded []byte
	for _, r := range key {
		if !strings.ContainsRune("%/+#", r) && !unicode.IsControl(r) && !unicode.Is(unicode.Noncharacter_Code_Point, r) {
			encoded = append(encoded, string(r)...)
			continue
		}
		for _, b := range []byte(string(r)) {
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		}
	}
	return string(encoded)
}
