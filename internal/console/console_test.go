package console

import (
	"strings"
	"testing"
)

func TestHarmless(t *testing.T) {
	for text, want := range map[string]string{
		"plain\tüber\n€ \ufffd": "plain\tüber\n€ \ufffd",
		"a\x1b[2J\r\x7f\u009bé": `a\u001b[2J\u000d\u007f\u009bé`,
		"\u202eb\x9b":           `\u202eb\ufffd`,
	} {
		if got := Harmless(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestReportShowsMembersOfAnyShape(t *testing.T) {
	var out strings.Builder
	p := NewPrinter(&out, true)
	p.Report(`{"cluster":{"nodes":[{"id":"a\u001b"},{"id":"b","error":{"message":"two\nlines"}}]},"rev":7,"log":{"start":1},"none":[]}`)
	const want = `rev        7
log.start  1
none       -

cluster.nodes
id       error
a\u001b  -
b        two lines
`
	if err := p.Flush(); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
