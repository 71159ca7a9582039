package backup

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"mqttdb/db"
)

// Any lines under a right checksum are refused, or hold only valid documents. No shorter file passes.
func FuzzRead(f *testing.F) {
	f.Add(`{"written":2,"expires":9,"doc":{"a":[1],"_id":"a\"b","_rev":0}}`+"\n"+`{"table":"queries","id":"v","value":{"map":""}}`, uint(9))
	f.Add(`{"doc":{"_id":"7","_rev":1}}`, uint(0))
	f.Fuzz(func(t *testing.T, lines string, cut uint) {
		text := fmt.Sprintf(`{"format":%q,"version":%d,"rev":5,"records":%d}`+"\n%s\n", format, version, strings.Count(lines, "\n")+1, lines)
		sum := sha256.New()
		sum.Write([]byte(text))
		text += string(trailer(sum))
		if _, err := Read(strings.NewReader(text[:cut%uint(len(text))])); err == nil {
			t.Error("a part passed for the whole")
		}
		b, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, r := range b.records {
			if r.table == db.Docs && !json.Valid([]byte(r.record.Value)) {
				t.Errorf("accepted %q", r.record.Value)
			}
		}
	})
}
