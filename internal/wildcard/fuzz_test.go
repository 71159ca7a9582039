package wildcard

import (
	"strings"
	"testing"
)

func matchLevels(filter, name []string) bool {
	switch {
	case len(filter) == 1 && filter[0] == "#":
		return true
	case len(filter) == 0 || len(name) == 0:
		return len(filter) == len(name)
	}
	return (filter[0] == "+" || filter[0] == name[0]) && matchLevels(filter[1:], name[1:])
}

func FuzzMatch(f *testing.F) {
	f.Add("a/+/#", "a//b/c")
	f.Add("a+/#/b", "a+/#/b")
	f.Fuzz(func(t *testing.T, filter, name string) {
		want := matchLevels(strings.Split(filter, "/"), strings.Split(name, "/"))
		if Match(filter, name) != want || want && !strings.HasPrefix(name, Prefix(filter)) {
			t.Errorf("want %v, with the prefix %q", want, Prefix(filter))
		}
	})
}
