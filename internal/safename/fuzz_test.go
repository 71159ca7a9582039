package safename

import (
	"strings"
	"testing"
	"time"
)

// No pattern that is accepted lets a value lead out of the folder, or make a name too long for a disk.
func FuzzPattern(f *testing.F) {
	f.Add("%Y/%m/{id}_%H.jsonl", "../a/b")
	f.Add(".{id}/%%{id}", ".")
	f.Fuzz(func(t *testing.T, pattern, id string) {
		p, err := Parse(pattern, "id")
		if err != nil {
			return
		}
		name := p.Name(time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC), id)
		for element := range strings.SplitSeq(name, "/") {
			if element == "." || element == ".." || element == "" || len(element) > 255 {
				t.Errorf("the name is %q", name)
			}
		}
	})
}
