package wildcard

import (
	"slices"
	"strings"
	"testing"
)

func TestCapture(t *testing.T) {
	for _, c := range []struct {
		filter, name string
		parts        []string
		ok           bool
	}{
		{"a/+/c", "a/b/c", []string{"b"}, true},
		{"a/+/c", "a//c", []string{""}, true},
		{"a/#", "a/b/c", []string{"b/c"}, true},
		{"a/#", "a", nil, true},
		{"a/#", "a/", []string{""}, true},
		{"#", "a/b", []string{"a/b"}, true},
		{"+/+/#", "a/b/c", []string{"a", "b", "c"}, true},
		{"a/b", "a/b", nil, true},
		{"a+/+", "a+/b", []string{"b"}, true},
		{"a/+", "a", nil, false},
		{"a/+", "a/b/c", nil, false},
		{"a+", "ab", nil, false},
		{"a/#", "ab", nil, false},
		{"#/b", "a/b", nil, false},
	} {
		parts, ok := Capture(c.filter, c.name)
		if ok != c.ok || !slices.Equal(parts, c.parts) || Match(c.filter, c.name) != c.ok {
			t.Errorf("Capture(%q, %q) = %q, %v; want %q, %v", c.filter, c.name, parts, ok, c.parts, c.ok)
		}
		if ok && !strings.HasPrefix(c.name, Prefix(c.filter)) {
			t.Errorf("%q matches %q, but lacks the prefix %q", c.name, c.filter, Prefix(c.filter))
		}
	}
}

func TestPrefix(t *testing.T) {
	for filter, want := range map[string]string{"#": "", "+/a": "", "a/#": "a", "a/b/+/#": "a/b/", "a+/b": "a+/b"} {
		if got := Prefix(filter); got != want {
			t.Errorf("Prefix(%q) = %q, want %q", filter, got, want)
		}
	}
}

func TestValid(t *testing.T) {
	for filter, want := range map[string]bool{
		"#": true, "+": true, "a/+/#": true, "/#": true, "a//b": true,
		"a#": false, "a/+b": false, "#/a": false, "#/#": false, "#/": false,
	} {
		if Valid(filter) != want {
			t.Errorf("%s: want %v", filter, want)
		}
	}
}
