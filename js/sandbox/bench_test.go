package sandbox

import (
	"testing"

	"mqttdb/js/fast"
)

func BenchmarkMap(b *testing.B) {
	doc := Doc{"d/1", `{"type":"plug","name":"Device 1","room":"room7","vendor":"Example Works","firmware":"2.14.7","battery":13,` +
		`"state":{"on":true,"watts":120,"temperature":21.5},"tags":["indoor","mains","zigbee"],"seen":1,"_id":"d/1","_rev":0}`}
	for name, body := range map[string]string{
		"select": `if (this.type === 'sensor') emit(this._id)`,
		"object": `emit({room: this.room, watts: this.state.watts})`,
	} {
		b.Run(name, func(b *testing.B) {
			s, err := Compile(Query{Map: body, Use: fast.Reduced})
			b.ReportAllocs()
			for err == nil && b.Loop() {
				_, err = s.Map(doc, Documents{})
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
