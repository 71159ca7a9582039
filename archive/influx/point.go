package influx

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxSeriesKey = 64<<10 - 1 // InfluxDB's limit for the measurement with its tags
	maxString    = 1 << 20
	maxPoint     = 16 << 20 // names and values; nested names can be far longer than their message
)

// rank decides between entries of one name: the higher wins, and among equals the later.
type rank int8

const (
	rankKey rank = iota
	rankRenamed
	rankDocument
	rankConfigured
)

// entry is a tag or a field. Its name has been through cleanName, and a tag's text through cleanTag.
type entry struct {
	name string
	scalar
	rank rank
}

type point struct {
	tags, fields []entry
	time         time.Time
}

// winners sorts the entries by name and keeps one of each.
func winners(entries []entry) []entry {
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	kept := entries[:0]
	for _, e := range entries {
		if last := len(kept) - 1; last < 0 || kept[last].name != e.name {
			kept = append(kept, e)
		} else if e.rank >= kept[last].rank {
			kept[last] = e
		}
	}
	return kept
}

// mayRepeat spares the fields of a usual point from being sorted.
func mayRepeat(entries []entry) bool {
	const few = 16
	for i := range entries {
		if i > few || slices.ContainsFunc(entries[:i], func(e entry) bool { return e.name == entries[i].name }) {
			return true
		}
	}
	return false
}

// appendLine adds p to dst as one line of line protocol. InfluxData's encoder would take as long
// as the server needs to store the line, so its strict decoder checks this one in the tests instead.
func (p *point) appendLine(dst []byte, escapedMeasurement string) ([]byte, error) {
	line := append(dst, escapedMeasurement...) //nolint:gocritic // dst is returned as it was after an error
	for _, tag := range winners(p.tags) {
		if tag.text != "" {
			line = appendEscaped(append(line, ','), tag.name, separator)
			line = appendEscaped(append(line, '='), tag.text, separator)
		}
	}
	if size := len(line) - len(dst); size > maxSeriesKey {
		return dst, fmt.Errorf("point too large: its measurement and tags have %d bytes, and the limit is %d", size, maxSeriesKey)
	}
	before := byte(' ')
	if mayRepeat(p.fields) {
		p.fields = winners(p.fields)
	}
	for _, field := range p.fields {
		if len(field.text) > maxString {
			return dst, fmt.Errorf("point too large: field %.60s has %d bytes, and the limit is %d", field.name, len(field.text), maxString)
		}
		line = append(appendEscaped(append(line, before), field.name, separator), '=')
		switch field.kind {
		case kindString:
			line = append(appendEscaped(append(line, '"'), field.text, inString), '"')
		case kindInt:
			line = append(append(line, field.text...), 'i')
		default:
			line = append(line, field.text...)
		}
		before = ','
	}
	return append(strconv.AppendInt(append(line, ' '), p.time.UnixNano(), 10), '\n'), nil
}

var escapeMeasurement = strings.NewReplacer(",", `\,`, " ", `\ `).Replace

// appendEscaped puts a backslash before each byte of the class.
func appendEscaped(dst []byte, text string, escaped class) []byte {
	if !has(text, escaped) {
		return append(dst, text...)
	}
	for _, c := range []byte(text) {
		if classes[c]&escaped != 0 {
			dst = append(dst, '\\')
			if i := strings.IndexByte("\n\r\t", c); i >= 0 {
				c = "nrt"[i]
			}
		}
		dst = append(dst, c)
	}
	return dst
}
