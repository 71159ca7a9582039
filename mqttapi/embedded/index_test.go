package embedded

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "mqttdb/internal/testbed/seeded"
	"mqttdb/internal/wildcard"
)

func levels(choices ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(choices), 1, 3), func(l []string) string { return strings.Join(l, "/") })
}

func TestIndexAgreesWithWildcard(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var index node
		var subs []*subscription
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				share := rapid.SampledFrom([]string{"", "", "$share/g/"}).Draw(t, "share")
				sub := &subscription{Filter: share + levels("a", "$a", "", "+", "#").Filter(validFilter).Draw(t, "filter")}
				index.add(sub)
				subs = append(subs, sub)
			},
			"remove": func(t *rapid.T) {
				if len(subs) == 0 {
					t.Skip()
				}
				at := rapid.IntRange(0, len(subs)-1).Draw(t, "at")
				index.remove(subs[at])
				subs = slices.Delete(subs, at, at+1)
			},
			"": func(t *rapid.T) {
				topic, found := levels("a", "$a", "", "b").Draw(t, "topic"), map[*subscription]int{}
				for _, g := range index.match(nil, topic) {
					for _, sub := range g.members {
						found[sub]++
					}
				}
				for _, sub := range subs {
					_, filter := splitShare(sub.Filter)
					if wildcard.Match(filter, topic) && (!isSystemTopic(topic) || isSystemTopic(filter)) {
						found[sub]--
					}
				}
				for sub, surplus := range found {
					if surplus != 0 {
						t.Fatalf("%q was found %+d times too often for %q", sub.Filter, surplus, topic)
					}
				}
			},
		})
		for _, sub := range subs {
			index.remove(sub)
		}
		if len(index.children) > 0 || index.one != nil || index.rest != nil {
			t.Fatal("empty nodes remain")
		}
	})
}
