package httpapi

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mqttdb/db"
)

// Any header is a condition, so a garbled one is no blind write. It names only writes that it spells,
// and hides no tag that follows it.
func FuzzEntityTags(f *testing.F) {
	for _, seed := range []string{`"42"`, `W/"7", "8"`, `42`, `*`, `"*"`, `"1", *`, `"a,b"`, `"-1"`, `"18446744073709551616"`, `,`, ``} {
		f.Add(seed, uint64(42))
	}
	parse := func(lines ...string) ([]uint64, bool) {
		return (&call{r: &http.Request{Header: http.Header{"If-Match": lines}}}).entityTags("If-Match")
	}
	f.Fuzz(func(t *testing.T, line string, written uint64) {
		revs, all := parse(line)
		if all == (len(revs) > 0) || all && !strings.Contains(line, "*") {
			t.Fatalf("%q gives %v, %t", line, revs, all)
		}
		for _, rev := range revs {
			if rev != math.MaxUint64 && !strings.Contains(line, strconv.FormatUint(rev, 10)) {
				t.Errorf("%q names %d", line, rev)
			}
		}
		tag := entityTag(&db.Record{Written: written})
		for _, lines := range [][]string{{line, tag}, {line + ", W/" + tag}} {
			if more, _ := parse(lines...); !all && !slices.Equal(more, append(revs, written)) {
				t.Errorf("%q gives %v", lines, more)
			}
		}
	})
}
