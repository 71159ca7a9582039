package jsondoc

import (
	"testing"
	"unicode/utf8"
)

// What is set at a path is found there, and the document stays normal, also when it is deleted again.
func FuzzPath(f *testing.F) {
	f.Add(`{"a":[1,{"b.c":2}],"*":{}}`, `a.1.b\.c`)
	f.Add(`{"a":[],"s":"x"}`, `a.3.#.-1`)
	f.Fuzz(func(t *testing.T, text, path string) {
		document, err := Object([]byte(text))
		if err != nil || !utf8.ValidString(path) {
			return
		}
		const value = `["new"]`
		with, err := Find(document, SplitPath(path)).Set(value)
		if err != nil {
			return
		}
		place := Find(with, SplitPath(path))
		if place.Value() != value {
			t.Errorf("found %q in %s", place.Value(), with)
		}
		for _, edited := range []string{with, place.Delete()} {
			if normal, err := Object([]byte(edited)); normal != edited {
				t.Errorf("%s is not normal: %v", edited, err)
			}
		}
	})
}
