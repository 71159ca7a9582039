package jsondoc

import (
	"slices"
	"strings"
)

// surveyKeys is how many keys of open objects a survey compares one by one before it gives up.
const surveyKeys = 64

// survey checks the syntax of a text in one pass, and finds out whether it needs rewriting. Most do not.
// Its methods take the place where something starts, and return where it ends, or invalid.
type survey struct {
	text    string
	limit   int  // of depth; it stops just past it
	deepest int  // so far
	odd     bool // the text may not be normal
	open    int  // how many of keys belong to open objects
	keys    [surveyKeys]string
}

const invalid = -1

// valid reports whether the text is one JSON value, apart from its encoding.
func (s *survey) valid() bool {
	end := s.value(0, 0)
	if end != invalid {
		_, end = s.next(end)
	}
	return end == len(s.text)
}

// next returns the first byte from i on that is no white space, or 0, and its place.
func (s *survey) next(i int) (byte, int) {
	for ; i < len(s.text); i++ {
		if c := s.text[i]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c, i
		}
		s.odd = true
	}
	return 0, i
}

func (s *survey) value(i, depth int) int {
	c, i := s.next(i)
	switch c {
	case '"':
		return s.string(i)
	case '{', '[':
		if s.deepest = max(s.deepest, depth+1); s.deepest > s.limit {
			return invalid
		}
		return s.items(i, depth+1)
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	}
	return s.number(i)
}

// items takes an object or an array.
func (s *survey) items(i, depth int) int {
	closing, outer := s.text[i]+2, s.open
	c, i := s.next(i + 1)
	for more := c != closing; more; {
		if closing == '}' {
			if i = s.key(i, outer); i == invalid {
				return invalid
			}
		}
		if i = s.value(i, depth); i == invalid {
			return invalid
		}
		if c, i = s.next(i); c == ',' {
			i++
		} else if more = false; c != closing {
			return invalid
		}
	}
	s.open = outer
	return i + 1
}

// key takes a key and its colon. The earlier keys of its object start at s.keys[first].
func (s *survey) key(i, first int) int {
	c, start := s.next(i)
	if c != '"' {
		return invalid
	}
	if i = s.string(start); i == invalid {
		return invalid
	}
	if key := s.text[start:i]; s.odd || s.open == surveyKeys || slices.Contains(s.keys[first:s.open], key) {
		s.odd = true
	} else {
		s.keys[s.open] = key
		s.open++
	}
	if c, i = s.next(i); c != ':' {
		return invalid
	}
	return i + 1
}

func (s *survey) string(i int) int {
	for i++; i != invalid; {
		w := wordAt(s.text, i)
		found := quotes(w) | backslashes(w) | controls(w)
		if found == 0 {
			i += 8
			continue
		}
		switch i += firstOf(found); {
		case i == len(s.text) || s.text[i] < ' ':
			return invalid
		case s.text[i] == '"':
			return i + 1
		}
		i = s.escape(i)
	}
	return invalid
}

func (s *survey) escape(i int) int {
	switch rest := s.text[i+1:]; {
	case rest == "":
	case strings.IndexByte(shortLetters, rest[0]) >= 0:
		return i + 2
	case rest[0] == '/':
		s.odd = true
		return i + 2
	case rest[0] == 'u' && len(rest) > 4 && strings.Trim(rest[1:5], "0123456789abcdefABCDEF") == "":
		s.odd = true
		return i + 6
	}
	return invalid
}

func (s *survey) word(i int, word string) int {
	if !strings.HasPrefix(s.text[i:], word) {
		return invalid
	}
	return i + len(word)
}

func (s *survey) number(i int) int {
	if s.has(i, '-') {
		i++
	}
	if s.has(i, '0') {
		i++
	} else {
		i = s.digits(i)
	}
	if s.has(i, '.') {
		i = s.digits(i + 1)
	}
	if s.has(i, 'e') || s.has(i, 'E') {
		if i++; s.has(i, '+') || s.has(i, '-') {
			i++
		}
		i = s.digits(i)
	}
	return i
}

// has is false at the place invalid.
func (s *survey) has(i int, c byte) bool { return uint(i) < uint(len(s.text)) && s.text[i] == c }

func (s *survey) digits(start int) int {
	i := start
	for i < len(s.text) && s.text[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}
