package archive

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWidestFiltersMatchTheSameTopics(t *testing.T) {
	name := func(levels ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(levels), 1, 3), func(l []string) string { return strings.Join(l, "/") })
	}
	rapid.Check(t, func(t *rapid.T) {
		filters := rapid.SliceOfN(name("a", "$b", "+", "#").Filter(func(f string) bool { return checkFilter(f) == nil }), 1, 4).Draw(t, "filters")
		for _, topic := range rapid.SliceOfN(name("a", "$b", "c"), 20, 20).Draw(t, "topics") {
			if matchesAny(filters, topic) != matchesAny(widest(filters), topic) {
				t.Fatalf("%v and %v differ on %s", filters, widest(filters), topic)
			}
		}
	})
	if got := widest([]string{"a/+", "a/#", "a/b", "#", "$db/#"}); !slices.Equal(got, []string{"#", "$db/#"}) {
		t.Errorf("kept %v", got)
	}
}

func TestEachFilterCanHaveItsOwnTopicToPublishOn(t *testing.T) {
	f := forwarder{Publish: &Publish{Topics: map[string]string{"a/+": "x/+", "b": "y"}}, filters: []string{"#", "a/+", "b"}}
	for topic, want := range map[string]string{"a/1": "x/1", "b": "y", "c": ""} {
		if got, forwarded := f.topic(topic); got != want || forwarded != (want != "") {
			t.Errorf("%s: got %q, %v", topic, got, forwarded)
		}
	}
}

func TestTopicToPublishOn(t *testing.T) {
	for _, c := range []struct{ filter, topic, pattern, want string }{
		{"a/+/b/#", "a/1/b/2/3", "x/+/y/#", "x/1/y/2/3"},
		{"a/+/+", "a/1/2", "x/#", "x/1/2"},
		{"a/#", "a", "x/#", "x"},
		{"a/#", "a/", "x/#", "x/"},
		{"a/#", "a/1/2/3", "x/+/y/#", "x/1/y/2/3"},
		{"$share/g/a/+", "a/1", "+/x", "1/x"},
		{"$queue/a/+", "a/1", "+/x", "1/x"},
		{"a/+", "a/1", "all", "all"},
	} {
		f := forwarder{Publish: NewPublish(c.pattern), filters: []string{c.filter}}
		if got, _ := f.topic(c.topic); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
