package influx_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"pgregory.net/rapid"

	"mqttdb/archive/sink"
	_ "mqttdb/internal/testbed/seeded"
)

var (
	notInTags  = regexp.MustCompile(`[\x00-\x1f\x7f]|\\$`)
	notInNames = regexp.MustCompile(`\\([, "])`)
)

func wantTag(text string) string { return notInTags.ReplaceAllString(text, "_") }

func wantName(key string) string {
	return notInNames.ReplaceAllString(wantTag(strings.NewReplacer("=", "_", "#", "_").Replace(strings.ToLower(key))), "_$1")
}

func TestInfluxDataDecodesWhatWasMeant(t *testing.T) {
	s, _ := open(t, configure("http://127.0.0.1"))
	text := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.StringOfN(rapid.RuneFrom([]rune("aB\\\", =#\n\r\t\x00\x7fé")), 1, 8, -1))
	rapid.Check(t, func(t *rapid.T) {
		key, tag, at := text.Draw(t, "key"), text.Draw(t, "tag"), time.Unix(0, rapid.Int64().Draw(t, "time"))
		field := rapid.OneOf(text.AsAny(), rapid.Bool().AsAny(), rapid.Float64().AsAny()).Draw(t, "field")
		payload, _ := json.Marshal(map[string]any{"t_" + key: tag, "f_" + key: field})
		line, err := s.Preview(sink.Record{Payload: string(payload), Time: at})
		if err != nil {
			t.Fatal(err)
		}

		decoder := lineprotocol.NewDecoderWithBytes([]byte(line))
		decoder.Next()
		if name, value, err := decoder.NextTag(); string(name) != wantName(key) || string(value) != wantTag(tag) {
			t.Fatalf("%s has the tag %q=%q (%v)", line, name, value, err)
		}
		if name, value, err := decoder.NextField(); string(name) != wantName(key) || value.Interface() != field {
			t.Fatalf("%s has the field %q=%v (%v)", line, name, value, err)
		}
		if got, err := decoder.Time(lineprotocol.Nanosecond, time.Time{}); !got.Equal(at) || decoder.Next() {
			t.Fatalf("%s has the time %v (%v), or a second point", line, got, err)
		}
	})
}

func FuzzEachLineDecodes(f *testing.F) {
	for _, seed := range []string{`{"t_a":"b\\","f":{"c":[1e5,-0.0,"\ud800"]},"at":1.5}`, `{"v":"1","w":2.5,"":{"":1},"id":[]}`} {
		f.Add(seed)
	}
	s, _ := open(f, configure("http://127.0.0.1", keys(hints{"v": {Type: "float"}, "w": {Type: "int"}})))
	f.Fuzz(func(t *testing.T, payload string) {
		line, err := s.Preview(sink.Record{Payload: payload, Time: started})
		if err != nil {
			return
		}
		decoder := lineprotocol.NewDecoderWithBytes([]byte(line))
		decoder.Next()
		for name := []byte{}; name != nil && err == nil; {
			name, _, err = decoder.NextField()
		}
		if err != nil || decoder.Next() {
			t.Fatalf("%q is not one valid line: %v", line, err)
		}
	})
}
