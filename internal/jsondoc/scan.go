package jsondoc

import "iter"

// Members yields the key, in its quotes, and the value of each member of a normal object.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for at := 1; at < len(object)-1; {
			colon, _ := stringEnd(object, at)
			end := valueEnd(object, colon+1)
			if !yield(object[at:colon], object[colon+1:end]) {
				return
			}
			at = end + 1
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
	for depth := 0; ; {
		switch normal[i] {
		case '"':
			i, _ = stringEnd(normal, i)
		case '{', '[':
			depth++
			i++
		case '}', ']':
			depth--
			i++
		case ',', ':':
			i++
		default:
			i = scalarEnd(normal, i)
		}
		if depth == 0 {
			return i
		}
	}
}

// stringEnd returns where the string that opens at i ends, and whether it has escapes.
func stringEnd[T string | []byte](text T, i int) (end int, escaped bool) {
	for i++; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1, escaped
		case '\\':
			escaped = true
			i++
		}
	}
	return len(text), escaped
}

func scalarEnd[T string | []byte](text T, i int) int {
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
