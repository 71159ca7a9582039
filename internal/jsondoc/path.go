package jsondoc

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"mqttdb/internal/fault"
)

// maxPadding is how many nulls a write past the end of an array may add.
const maxPadding = 1000

// SplitPath returns the segments of a property path. Dots separate them; `\.` is a dot
// and `\\` a backslash.
func SplitPath(path string) []string {
	if !strings.Contains(path, `\`) {
		return strings.Split(path, ".")
	}
	var segments []string
	var segment []byte
	for i := 0; i < len(path); i++ {
		if path[i] == '.' {
			segments, segment = append(segments, string(segment)), segment[:0]
			continue
		}
		if path[i] == '\\' && i+1 < len(path) && (path[i+1] == '.' || path[i+1] == '\\') {
			i++
		}
		segment = append(segment, path[i])
	}
	return append(segments, string(segment))
}

// Place is where a path leads in a document: to a value, or to the last value on the way.
// Paths are followed here and never handed to gjson or sjson, to which `*`, `#` or `-1` mean something.
type Place struct {
	document   string
	start, end int      // of the last value reached
	parent     int      // where the object or array around that value starts
	depth      int      // of the whole path
	missing    []string // the segments that lead nowhere
}

// Find follows a path of at least one segment into a normal object.
func Find(document string, path []string) Place {
	p := Place{document: document, depth: len(path), missing: path}
	for len(p.missing) > 0 {
		start := child(document, p.start, p.missing[0])
		if start == 0 {
			break
		}
		p.parent, p.start, p.missing = p.start, start, p.missing[1:]
	}
	p.end = valueEnd(document, p.start)
	return p
}

func (p Place) reached() string { return p.document[p.start:p.end] }

// child returns where a member's value or an element of the value at i starts, or 0.
func child(normal string, i int, segment string) int {
	switch normal[i] {
	case '{':
		key := append(AppendString(make([]byte, 0, 64), segment), ':')
		for i++; normal[i] != '}'; {
			colon := stringEnd(normal, i)
			if normal[i:colon+1] == string(key) {
				return colon + 1
			}
			i = pastComma(normal, valueEnd(normal, colon+1))
		}
	case '[':
		index, ok := arrayIndex(segment)
		for i++; ok && normal[i] != ']'; i, index = pastComma(normal, valueEnd(normal, i)), index-1 {
			if index == 0 {
				return i
			}
		}
	}
	return 0
}

// arrayIndex reads a plain decimal number. One too large for any array comes out as MaxInt32.
func arrayIndex(segment string) (int, bool) {
	n, err := strconv.ParseUint(segment, 10, 31)
	if errors.Is(err, strconv.ErrRange) {
		n, err = math.MaxInt32, nil
	}
	return int(n), err == nil && (segment[0] != '0' || len(segment) == 1)
}

// Value returns the value at the path, or "" if there is none.
func (p Place) Value() string {
	if len(p.missing) > 0 {
		return ""
	}
	return p.reached()
}

// ThroughScalar reports whether the path runs into a value that is no object or array.
func (p Place) ThroughScalar() bool {
	return len(p.missing) > 0 && p.document[p.start] != '{' && p.document[p.start] != '['
}

// Set returns the document with the normal value at the path. Missing parents become objects,
// and so does a scalar on the way.
func (p Place) Set(value string) (string, error) {
	if s := (survey{text: value, limit: MaxDepth - p.depth}); s.limit < 0 || !s.valid() {
		return "", errTooDeep
	}
	switch parent := p.reached(); {
	case len(p.missing) == 0 || p.ThroughScalar() || parent == "{}":
		return p.replace(nest(p.missing, value)), nil
	case parent[0] == '{':
		return p.replace(parent[:len(parent)-1] + "," + nest(p.missing, value)[1:]), nil
	}
	index, ok := arrayIndex(p.missing[0])
	if !ok {
		return "", fault.New(fault.InvalidProp, "the path leads into an array, and %.80q is no index", p.missing[0])
	}
	if length := int(gjson.Get(p.reached(), "#").Int()); index > length+maxPadding {
		return "", fault.New(fault.InvalidProp, "index %.80s lies more than %d past the end of an array of %d", p.missing[0], maxPadding, length)
	}
	padded, err := sjson.SetRaw(p.reached(), p.missing[0], nest(p.missing[1:], value))
	return p.replace(padded), err
}

// Delete returns the document without the value at the path. In an array, null takes its place.
func (p Place) Delete() string {
	switch {
	case len(p.missing) > 0:
		return p.document
	case p.document[p.parent] == '[':
		return p.replace("null")
	}
	start, end := p.parent+1, p.end
	for key, value := range Members(p.document[p.parent:]) {
		if start+len(key)+1 == p.start {
			break
		}
		start += len(key) + len(value) + 2
	}
	if p.document[end] == ',' {
		end++
	} else if p.document[start-1] == ',' {
		start--
	}
	return p.document[:start] + p.document[end:]
}

func (p Place) replace(value string) string { return p.document[:p.start] + value + p.document[p.end:] }

// nest wraps value in one object for each key.
func nest(keys []string, value string) string {
	var opening []byte
	for _, key := range keys {
		opening = append(AppendString(append(opening, '{'), key), ':')
	}
	return string(opening) + value + strings.Repeat("}", len(keys))
}
