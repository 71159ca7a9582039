package fast

import (
	"math/bits"
	"strconv"
	"strings"

	"mqttdb/js/value"
)

// An object from a document reads its normal JSON only as far as the script needs, and once.

func (m *machine) document(text string) val {
	o := m.newObject(classObject)
	o.frozen, o.unread = true, text[1:]
	return o.value()
}

// id returns this._id, which is the last member but one, without reading the members before it.
func (m *machine) id() val {
	const key = `"_id":`
	at := strings.LastIndexByte(m.source, ',') - 1
	for m.source[at] != ':' || !strings.HasSuffix(m.source[:at+1], key) {
		at--
	}
	m.spend((len(m.source) - at) / 4)
	id, _ := m.readString(m.source, at+1)
	return value.String(id)
}

// noKey is part of no key or string, since it is not UTF-8.
const noKey = "\xff"

func (m *machine) readAll(o *object) {
	if o.unread != "" {
		m.readUntil(o, noKey)
	}
	for o.quoted != 0 {
		m.unquoteItem(o, bits.TrailingZeros64(o.quoted))
	}
}

func (m *machine) unquoteItem(o *object, at int) {
	o.quoted &^= 1 << at
	o.items[at] = value.String(m.unquote(o.items[at].Text()))
}

// readUntil reads items up to the one with the given key, and returns its position or -1.
func (m *machine) readUntil(o *object, wanted string) int {
	text, at, inside, before := o.unread, 0, o.inside, len(o.items)
	for found := false; !found; {
		if inside {
			at = containerEnd(text, at)
		}
		switch text[at] {
		case ',':
			at++
		case '}', ']':
			m.spend(at / 4)
			o.unread = ""
			return -1
		}
		if o.class == classObject {
			var key string
			key, at = m.readString(text, at)
			at++
			o.keys, found = append(o.keys, key), key == wanted
		}
		var item val
		if text[at] != '"' {
			item, at = m.readValue(text, at, o.foreign)
		} else if end := plainEnd(text, at+1); text[end] == '"' {
			item, at = value.String(text[at+1:end]), end+1
		} else {
			item, at = m.readEscaped(o, text, at)
		}
		o.items, inside = append(o.items, item), item.Is(value.KindRef)
		m.allocate(2 * valueBytes)
	}
	m.spend(at/4 + len(o.items) - before)
	o.unread, o.inside = text[at:], inside
	return len(o.items) - 1
}

// readEscaped puts off decoding the next item of o, a string, while o.quoted has a bit to say so.
func (m *machine) readEscaped(o *object, text string, at int) (v val, end int) {
	if len(o.items) >= 64 {
		return m.readValue(text, at, false)
	}
	o.quoted, end = o.quoted|1<<len(o.items), stringEnd(text, at)
	return value.String(text[at:end]), end
}

// readValue returns the value that starts at text[at], and where it ends. Of an array or object it
// reads nothing yet, and returns the start.
func (m *machine) readValue(text string, at int, foreign bool) (v val, end int) {
	switch text[at] {
	case '"':
		s, end := m.readString(text, at)
		return value.String(s), end
	case '{', '[':
		o := m.newObject(classArray)
		if text[at] == '{' {
			o.class = classObject
		}
		o.unread, o.foreign = text[at+1:], foreign
		return o.value(), at
	case 't':
		return value.Bool(true), at + len("true")
	case 'f':
		return value.Bool(false), at + len("false")
	case 'n':
		return value.Null, at + len("null")
	}
	return readNumber(text, at)
}

func (m *machine) readString(text string, at int) (s string, end int) {
	if end = plainEnd(text, at+1); text[end] == '"' {
		return text[at+1 : end], end + 1
	}
	end = stringEnd(text, at)
	return m.unquote(text[at:end]), end
}

// unquote relies on Go's reading each escape of normal JSON, except that of a lone surrogate.
func (m *machine) unquote(quoted string) string {
	s, err := strconv.Unquote(quoted)
	if err != nil {
		handOver("a lone surrogate")
	}
	m.spend(len(s))
	m.allocate(len(s))
	return s
}

// plainEnd returns the position of the next quote or backslash.
func plainEnd(text string, at int) int {
	for text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

func stringEnd(text string, at int) int {
	for at = plainEnd(text, at+1); text[at] != '"'; {
		at = plainEnd(text, at+2)
	}
	return at + 1
}

func containerEnd(text string, at int) int {
	for depth := 0; ; at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
}

// readNumber is quick for up to 15 digits: they and their power of ten are exact, so one division
// rounds correctly.
func readNumber(text string, start int) (v val, end int) {
	digits, scale, step, plain := 0.0, 1.0, 1.0, true
	for end = start; end < len(text) && text[end] != ',' && text[end] != '}' && text[end] != ']'; end++ {
		switch c := text[end]; {
		case c-'0' <= 9:
			digits, scale = digits*10+float64(c-'0'), scale*step
		case c == '.':
			step = 10
		case c == '-' && end == start:
			scale = -1
		default:
			plain = false
		}
	}
	if plain && end-start <= 15 {
		return value.Number(digits / scale), end
	}
	f, _ := strconv.ParseFloat(text[start:end], 64) // out of range is infinite in JavaScript too
	return value.Number(f), end
}
