package jsondoc

import (
	"maps"
	"slices"
)

// Merge returns object extended by patch. Where both hold an object under a key, those are merged
// in turn; any other value of patch replaces what was there. New keys go last.
func Merge(object, patch string) string {
	return string(appendMerged(make([]byte, 0, len(object)+len(patch)), object, patch))
}

func appendMerged(out []byte, object, patch string) []byte {
	unused := maps.Collect(Members(patch))
	out = append(out, '{')
	for key, value := range Members(object) {
		out = append(append(out, key...), ':')
		next, patched := unused[key]
		switch {
		case !patched:
			out = append(out, value...)
		case value[0] == '{' && next[0] == '{':
			out = appendMerged(out, value, next)
		default:
			out = append(out, next...)
		}
		if patched {
			delete(unused, key)
		}
		out = append(out, ',')
	}
	if len(unused) > 0 {
		for key, value := range Members(patch) {
			if _, isNew := unused[key]; isNew {
				out = appendMember(out, key, value)
			}
		}
	}
	return closeWith(out, '}')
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
