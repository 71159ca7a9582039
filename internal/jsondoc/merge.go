package jsondoc

import "slices"

// AppendMerged appends object extended by patch. Where both hold an object under a key, those are merged
// in turn; any other value of patch replaces what was there. New keys go last.
func AppendMerged(dst []byte, object, patch string) []byte {
	members, _ := parseMembers(patch, 0)
	dst, _ = appendMerged(slices.Grow(dst, len(object)+len(patch)), object, 0, members)
	return dst
}

// member is part of a patch. That is taken apart first, so that neither text is scanned once for each level.
type member struct {
	key, value string
	members    []member // of value, if that is an object
}

// parseMembers takes apart the object at i, and returns where it ends.
func parseMembers(normal string, i int) (members []member, end int) {
	for i++; normal[i] != '}'; i = pastComma(normal, i) {
		colon := stringEnd(normal, i)
		m := member{key: normal[i:colon]}
		if normal[colon+1] == '{' {
			m.members, i = parseMembers(normal, colon+1)
		} else {
			i = valueEnd(normal, colon+1)
		}
		m.value = normal[colon+1 : i]
		members = append(members, m)
	}
	return members, i + 1
}

// appendMerged appends the object at i with patch merged in, and returns where that object ends.
func appendMerged(out []byte, normal string, i int, patch []member) (_ []byte, end int) {
	unused := map[string]*member{}
	for k := range patch {
		unused[patch[k].key] = &patch[k]
	}
	out = append(out, '{')
	for i++; normal[i] != '}'; i = pastComma(normal, i) {
		colon := stringEnd(normal, i)
		key, start := normal[i:colon], colon+1
		m := unused[key]
		switch {
		case m == nil:
			i = valueEnd(normal, start)
			out = appendMember(out, key, normal[start:i])
			continue
		case normal[start] == '{' && m.value[0] == '{':
			out, i = appendMerged(append(append(out, key...), ':'), normal, start, m.members)
			out = append(out, ',')
		default:
			i = valueEnd(normal, start)
			out = appendMember(out, key, m.value)
		}
		delete(unused, key)
	}
	for _, m := range patch {
		if unused[m.key] != nil {
			out = appendMember(out, m.key, m.value)
		}
	}
	return closeWith(out, '}'), i + 1
}

// Without returns object less the members with the given keys, which are in their quotes.
func Without(object string, keys ...string) string {
	out := append(make([]byte, 0, len(object)), '{')
	for key, value := range Members(object) {
		if !slices.Contains(keys, key) {
			out = appendMember(out, key, value)
		}
	}
	return string(closeWith(out, '}'))
}

func appendMember(out []byte, key, value string) []byte {
	return append(append(append(append(out, key...), ':'), value...), ',')
}
