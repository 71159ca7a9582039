package ops

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/wildcard"
)

type need bool

const (
	required need = true
	optional need = false

	maxFields = 16 // more than any operation has
)

func badRequest(format string, args ...any) error {
	return fault.New(fault.BadRequest, format, args...)
}

// fields are the members of a request. Each is taken once, and what is left over is an error:
// a misspelt ifRev must not become a blind write. Reading goes on after a fault; the first is kept.
type fields struct {
	object string
	left   []field
	err    error
}

type field struct{ name, value string }

// reset takes the object with which a normal text starts.
func (f *fields) reset(text string) {
	f.left, f.err = f.left[:0], nil
	size := len("{")
	for key, value := range jsondoc.Members(text) {
		size += len(key) + len(value) + len(":,")
		if len(f.left) < maxFields || key == `"token"` || key == `"op"` {
			f.left = append(f.left, field{key[1 : len(key)-1], value})
		}
	}
	f.object = text[:max(size, len("{}"))]
}

func (f *fields) fail(err error) { f.err = cmp.Or(f.err, err) }

// finish returns the first fault. An unknown field goes before a missing one, which it often explains.
func (f *fields) finish() error {
	if len(f.left) > 0 {
		return badRequest(`unknown field "%.80s"`, f.left[0].name)
	}
	return f.err
}

func (f *fields) index(name string) int {
	return slices.IndexFunc(f.left, func(m field) bool { return m.name == name })
}

func (f *fields) has(name string) bool { return f.index(name) >= 0 }

// raw takes a field as JSON. It is empty if the field is absent.
func (f *fields) raw(name string) string {
	at := f.index(name)
	if at < 0 {
		return ""
	}
	value := f.left[at].value
	f.left = slices.Delete(f.left, at, at+1)
	return value
}

func (f *fields) value(name string, n need) string {
	value := f.raw(name)
	if value == "" && n == required {
		f.fail(badRequest("the field %q is missing", name))
	}
	return value
}

func (f *fields) text(name string, n need) string {
	value := f.value(name, n)
	if value == "" {
		return ""
	} else if value[0] != '"' {
		f.fail(badRequest("%q must be a string, not %s", name, jsondoc.Kind(value)))
		return ""
	}
	text := jsondoc.Unquote(value)
	if len(text) != len(value)-2 && strings.Contains(value, `\ud`) && string(jsondoc.AppendString(nil, text)) != value {
		f.fail(badRequest("%q holds half a surrogate pair", name))
	}
	return text
}

func (f *fields) boolean(name string) bool {
	value := f.raw(name)
	if value != "" && value != "true" && value != "false" {
		f.fail(badRequest("%q must be true or false, not %s", name, jsondoc.Kind(value)))
	}
	return value == "true"
}

func (f *fields) id() string {
	id := f.text("id", required)
	f.fail(db.CheckID(id))
	return id
}

// filter takes an MQTT wildcard over ids. An absent or empty one matches all, where that is allowed.
func (f *fields) filter(n need) string {
	filter := f.text("filter", n)
	if !wildcard.Valid(filter) {
		f.fail(badRequest("the filter %.80q matches no id: + and # stand for whole levels, and # comes last", filter))
	}
	if filter == "" && n == required {
		f.fail(badRequest(`the filter is empty; "#" matches every id`))
	}
	return cmp.Or(filter, "#")
}

// integer takes a whole number from least to most, and reports whether there was one.
func (f *fields) integer(name string, n need, least, most int64) (int64, bool) {
	value := f.value(name, n)
	if value == "" {
		return 0, false
	}
	number, err := strconv.ParseFloat(value, 64)
	if err != nil || number != math.Trunc(number) || number < float64(least) {
		f.fail(badRequest("%q must be a whole number from %d up, not %.80s", name, least, value))
	} else if number > float64(most) {
		f.fail(fault.New(fault.TooLarge, "%q is %.80s, and the limit is %d", name, value, most))
	}
	return int64(number), f.err == nil
}

// maxRev is the greatest revision that a client can hold in a double.
const maxRev = 1 << 53

func (f *fields) rev(name string, n need) (uint64, bool) {
	rev, found := f.integer(name, n, 0, maxRev)
	return uint64(rev), found
}
