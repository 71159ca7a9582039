package jsondoc

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Texts that are one slip away from JSON, at every offset within a word.
func TestSurveyAgreesWithEncodingJSON(t *testing.T) {
	const sample = `{"a":[-0.5e+10,true,null,{}],"b\\":"[\"{\u00e9\n|é","c":{"a":false,"":[[10]]}}`
	pieces := append(strings.Split(`{}[]",:\/-+.eE019utfn| `, ""), "", "\t", "\x00", "\x1f", "\x7f", `"a":1,`, "true")
	agreed := map[bool]int{}
	for at := range len(sample) + 1 {
		for _, piece := range pieces {
			for _, text := range []string{sample[:at] + piece, sample[:at] + piece + sample[at:], sample[:at] + piece + sample[min(at+1, len(sample)):]} {
				s := survey{text: text, limit: MaxDepth}
				valid := s.valid()
				if agreed[valid]++; valid != json.Valid([]byte(text)) {
					t.Fatalf("%q counts as valid: %v", text, valid)
				}
				if r := (rewriter{in: text}); valid && !s.odd && (string(r.value(nil)) != text || valueEnd(text+",", 0) != len(text)) {
					t.Fatalf("%q counts as normal, or its end is missed", text)
				}
			}
		}
	}
	if agreed[true] < 100 || agreed[false] < 100 {
		t.Errorf("too few of one kind: %v", agreed)
	}
}

func TestAppendStringKeepsTheText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"abc", `"`, `\`, "\x00", "\n", "\x7f", "é", "\xff", "🏠", "]"})).Draw(t, "text"), "")
		quoted := string(AppendString(nil, text))
		if normal, _ := Normalize([]byte(" " + quoted)); normal != quoted || decode(quoted) != string([]rune(text)) {
			t.Fatalf("%q became %s", text, quoted)
		}
	})
}
