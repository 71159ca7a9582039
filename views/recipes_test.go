package views

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheRecipesOfTheManual(t *testing.T) {
	text, err := os.ReadFile("../docs/views.md")
	if err != nil {
		t.Fatal(err)
	}
	_, manual, _ := strings.Cut(strings.ReplaceAll(string(text), "\r", ""), "## Recipes")
	manual, _, _ = strings.Cut(manual, "\n## ")
	recipes := strings.Split(manual, "\n### ")
	if len(recipes) <= 10 {
		t.Fatalf("found %d recipes", len(recipes)-1)
	}
	r := newRig(t, Options{})
	for _, doc := range regexp.MustCompile(`(?m)^(\S+) +(\{.*)$`).FindAllStringSubmatch(recipes[0], -1) {
		r.set(doc[1], doc[2])
	}
	for _, recipe := range recipes[1:] {
		title, _, _ := strings.Cut(recipe, "\n")
		code, cost, _ := strings.Cut(recipe, "\n```\n")
		parts := map[string]string{}
		for _, part := range strings.Split(code, "\n// ")[1:] {
			name, content, _ := strings.Cut(part, "\n")
			parts[name] = content
		}
		r.define(title, spec{Map: parts["map"], Reduce: parts["reduce"], Filter: parts["filter"]})
		r.expect(title, 0, parts["gives"])
		status := r.status(title)
		if status.Incremental != strings.Contains(cost, "A write maps one document") {
			t.Errorf("%s is not as costly as it says: %+v", title, status)
		}
		if status.Incremental && status.Tier != Fast {
			t.Errorf("%s needs a worker", title)
		}
	}
}
