package fast_test

import (
	"regexp"
	"testing"

	"mqttdb/internal/jsondoc"
	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/syntax"
)

// The fast tier has readers of its own for documents, regular expressions, dates and numbers.
func FuzzAgreesWithGoja(f *testing.F) {
	f.Add(`emit(/^(?<a>[\w-]+)\s*\d{1,3}?$/i.exec(this.s)?.[1], this.s.replace(/[^a-c.]|\b/g, '$&_'))`, `{"s":"ab-c 12"}`)
	f.Add(`emit([Date.parse(this.s), new Date(this.s).getUTCDay()])`, `{"s":"2026-03-04T12:05:06.789+01:00"}`)
	f.Add(`emit([+this.s, parseInt(this.s), parseFloat(this.s), this.n.toFixed(2), this.o])`, `{"s":" 0x1f","n":1e-7,"o":{"2":[],"\n":null}}`)
	varies := regexp.MustCompile(`random|now|Date\b[^.(]|Date\(\s*\)|Date$`)
	f.Fuzz(func(t *testing.T, body, object string) {
		if _, err := jsondoc.Object([]byte(object)); err != nil || !syntax.Tame(body) || varies.MatchString(body) {
			return
		}
		checkMap(t, &tally{reasons: map[string]int{}}, body, fast.Listed, sandbox.Documents{document(t, "a/b", object)})
	})
}
