package csvrow

import (
	"testing"

	"mqttdb/internal/jsondoc"
)

// The name of each column leads back to its value.
func FuzzColumns(f *testing.F) {
	f.Add(`{"a":{"b.c":1,"d\\":{"":[2]}},"_extra":{},"\\_extra":null,"\u0001":"x"}`)
	f.Fuzz(func(t *testing.T, text string) {
		object, err := jsondoc.Object([]byte(text))
		if err != nil {
			return
		}
		for _, cell := range new(Flattener).Flatten(object) {
			if got := jsondoc.Find(object, Keys(cell.Column)).Value(); got != cell.JSON {
				t.Errorf("%q leads to %q, not %s", cell.Column, got, cell.JSON)
			}
		}
	})
}
