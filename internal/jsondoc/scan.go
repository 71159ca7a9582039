package jsondoc

import (
	"iter"
	"math/bits"
)

// Members yields the key, in its quotes, and the value of each member of a normal object.
// More text may follow the object.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for at := 1; at < len(object) && object[at] != '}'; {
			colon := stringEnd(object, at)
			end := valueEnd(object, colon+1)
			if !yield(object[at:colon], object[colon+1:end]) {
				return
			}
			at = pastComma(object, end)
		}
	}
}

// Elements yields the elements of a normal array.
func Elements(array string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := 1; at < len(array)-1; {
			end := valueEnd(array, at)
			if !yield(array[at:end]) {
				return
			}
			at = end + 1
		}
	}
}

// valueEnd returns where the value that starts at i ends.
func valueEnd(normal string, i int) int {
	switch normal[i] {
	case '"':
		return stringEnd(normal, i)
	case '{', '[':
		return closingEnd(normal, i)
	}
	return scalarEnd(normal, i)
}

// closingEnd returns where the object or array that opens at i ends.
// A bracket is outside all strings if an even number of quotes stands before it.
func closingEnd(normal string, i int) int {
	for depth, quoted := 0, 0; i < len(normal); {
		w := wordAt(normal, i)
		found := brackets(w)
		quoted += bits.OnesCount64(quotes(w) & (found - 1) &^ found) // those before the first, or all
		if found == 0 {
			i += 8
			continue
		}
		i += firstOf(found) + 1
		switch c := normal[i-1]; {
		case c == '\\':
			i++
		case quoted%2 == 1:
		case c == '{' || c == '[':
			depth++
		default:
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(normal)
}

// stringEnd returns where the string that opens at i ends.
func stringEnd(text string, i int) int {
	for i++; i < len(text); {
		w := wordAt(text, i)
		if found := quotes(w) | backslashes(w); found == 0 {
			i += 8
		} else if i += firstOf(found); text[i] == '"' {
			return i + 1
		} else {
			i += 2
		}
	}
	return len(text)
}

func scalarEnd(text string, i int) int {
	for i < len(text) && text[i] > ' ' && text[i] != ',' && text[i] != ']' && text[i] != '}' {
		i++
	}
	return i
}

// pastComma steps from the end of an item to the next one, or to the closing bracket.
func pastComma(normal string, i int) int {
	if normal[i] == ',' {
		return i + 1
	}
	return i
}

// closeWith ends a list whose items were each followed by a comma.
func closeWith(out []byte, bracket byte) []byte {
	if out[len(out)-1] == ',' {
		out = out[:len(out)-1]
	}
	return append(out, bracket)
}
