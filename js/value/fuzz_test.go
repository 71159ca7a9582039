package value_test

import (
	"bytes"
	"testing"

	"mqttdb/js/value"
)

// What a worker sends is refused, or is a value that travels on unchanged.
func FuzzReadWire(f *testing.F) {
	var b value.Builder
	list := value.Array([]value.Value{value.Null, value.Bool(true), value.Number(1.5), value.String("é"), value.Undefined})
	f.Add(value.AppendWire(nil, list))
	f.Add(value.AppendWire(nil, value.Freeze(b.Object([]string{"b", "1"}, []value.Value{list, list}))))
	f.Fuzz(func(t *testing.T, data []byte) {
		var b value.Builder
		v, _, err := b.ReadWire(data)
		if err != nil {
			return
		}
		again, rest, err := b.ReadWire(value.AppendWire(nil, v))
		if err != nil || len(rest) > 0 || !value.Same(v, again) || !bytes.Equal(value.AppendJSON(nil, v), value.AppendJSON(nil, again)) {
			t.Errorf("%s became %s: %v", value.AppendJSON(nil, v), value.AppendJSON(nil, again), err)
		}
	})
}
