// Package jsondoc checks, compares and edits JSON as text, which keeps key order and long integers.
//
// Its functions work on normal JSON: valid, compact UTF-8 without duplicate keys, at most MaxDepth
// deep, with strings escaped exactly as JSON.stringify does. Equal strings are therefore equal
// bytes. Numbers keep their spelling.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"mqttdb/internal/fault"
)

// MaxDepth is how deeply objects and arrays may be nested.
const MaxDepth = 200

var errTooDeep = fault.New(fault.TooLarge, "objects and arrays are nested more than %d deep", MaxDepth)

// Object is Normalize for a text that must hold an object.
func Object(text []byte) (string, error) {
	normal, err := Normalize(text)
	if err == nil {
		err = CheckObject(normal)
	}
	if err != nil {
		return "", err
	}
	return normal, nil
}

// CheckObject fails unless a normal value is an object.
func CheckObject(normal string) error {
	if normal[0] != '{' {
		return fault.New(fault.NotAnObject, "expected a JSON object, got %s", Kind(normal))
	}
	return nil
}

// Normalize checks one JSON value, which may follow a byte order mark, and returns its normal form.
// Of duplicate keys it keeps the place of the first and the value of the last, as JavaScript does.
func Normalize(text []byte) (string, error) { return NormalizeWrapped(string(text), 0) }

// NormalizeWrapped is Normalize for a text that wraps documents in that many levels of its own.
// A text that is normal already is not copied.
func NormalizeWrapped(text string, levels int) (string, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	s := survey{text: text, limit: MaxDepth + levels}
	switch valid := s.valid(); {
	case s.deepest > s.limit:
		return "", errTooDeep
	case !utf8.ValidString(text):
		return "", fault.New(fault.InvalidJSON, "not JSON: the text is not UTF-8")
	case !valid:
		return "", syntaxError([]byte(text))
	case !s.odd:
		return text, nil
	}
	r := rewriter{in: text}
	return string(r.value(make([]byte, 0, len(text)))), nil
}

// Kind names the type of a normal value, for messages.
func Kind(normal string) string {
	switch normal[0] {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	}
	return "a number"
}

func syntaxError(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return fault.New(fault.InvalidJSON, "not JSON: the text is empty")
	}
	if syntax, ok := FindSyntaxError(text); ok {
		return fault.New(fault.InvalidJSON, "not JSON: %w at byte %d", syntax, syntax.Offset)
	}
	return fault.New(fault.InvalidJSON, "not JSON")
}

// FindSyntaxError returns the first fault of a text that is not JSON. Its Offset counts the bytes up to and with the fault.
func FindSyntaxError(text []byte) (syntax *json.SyntaxError, found bool) {
	syntax, found = errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if found && syntax.Error() == "unexpected end of JSON input" {
		syntax.Offset = int64(len(text)) // encoding/json stops before a number or escape that is cut short
	}
	return syntax, found
}

// rewriter turns valid JSON into normal JSON.
type rewriter struct {
	in string
	at int
}

// next skips white space and separators, which the rewriter puts back itself.
func (r *rewriter) next() byte {
	for r.in[r.at] <= ' ' || r.in[r.at] == ',' || r.in[r.at] == ':' {
		r.at++
	}
	return r.in[r.at]
}

func (r *rewriter) value(out []byte) []byte {
	first := r.next()
	start := r.at
	switch first {
	case '{':
		return r.object(out)
	case '[':
		r.at++
		out = append(out, '[')
		for r.next() != ']' {
			out = append(r.value(out), ',')
		}
		r.at++
		return closeWith(out, ']')
	case '"':
		r.at = stringEnd(r.in, start)
		return appendRespelled(out, r.in[start:r.at])
	}
	r.at = scalarEnd(r.in, start)
	return append(out, r.in[start:r.at]...)
}

func (r *rewriter) object(out []byte) []byte {
	type span struct{ start, end int } // of a member in out, with its comma
	members := make([]span, 0, 8)
	places := map[string]int{}
	repeated := false
	r.at++
	out = append(out, '{')
	body := len(out)
	for r.next() != '}' {
		start := len(out)
		out = r.value(out)
		key := string(out[start:])
		out = append(r.value(append(out, ':')), ',')
		if place, seen := places[key]; seen {
			members[place], repeated = span{start, len(out)}, true
		} else {
			places[key] = len(members)
			members = append(members, span{start, len(out)})
		}
	}
	r.at++
	if repeated {
		var kept []byte
		for _, m := range members {
			kept = append(kept, out[m.start:m.end]...)
		}
		out = append(out[:body], kept...)
	}
	return closeWith(out, '}')
}
