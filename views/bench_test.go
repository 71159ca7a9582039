package views

import (
	"fmt"
	"testing"
)

func deviceDoc(i, watts int) string {
	return fmt.Sprintf(`{"type":%q,"name":"Device %d","room":"room%d","vendor":"Example Works","firmware":"2.14.7","battery":%d,`+
		`"state":{"on":true,"watts":%d,"temperature":21.5},"tags":["indoor","mains","zigbee"],"seen":%d}`,
		[]string{"light", "plug", "sensor", "blind", "valve"}[i%5], i, i*7%40, i*13%101, watts, i)
}

// The fast tier knows no labels.
const onGoja = "goja: "

var benchViews = []struct {
	name string
	spec
}{
	{"select", spec{Map: `if (this.type === 'sensor' && this.battery < 5) emit({id: this._id, room: this.room})`}},
	{"total", spec{Map: `emit(this.state.watts)`, Reduce: `return [result.reduce((a, b) => a + b, 0)]`}},
	{"group", spec{
		Map:    `emit({room: this.room, watts: this.state.watts})`,
		Reduce: `const sums = {}; for (const r of result) sums[r.room] = (sums[r.room] || 0) + r.watts; return Object.entries(sums).sort()`,
	}},
	{"list", spec{Map: `emit({id: this._id, watts: this.state.watts})`}},
	{"join", spec{Map: `emit(api.getDocument('d/' + this.battery).name)`, Reduce: "_count"}},
	{"stats", spec{Map: `emit(this.room, this.state.watts / 10)`, Reduce: "_stats"}},
	{"goja map", spec{Map: onGoja + `emit(this.room, this.state.watts)`, Reduce: "_sum"}},
	{"goja reduce", spec{Map: `emit({watts: this.state.watts})`, Reduce: onGoja + `{ return result.reduce((a, r) => a + r.watts, 0) }`}},
	{"whole", spec{Map: `watts = this.state.watts; emit(watts)`, Reduce: `return result.reduce((a, b) => a + b, 0)`}},
}

// BenchmarkViews times a first build, and a write until the view shows it.
func BenchmarkViews(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			r := newRig(b, Options{})
			r.fill(size, func(i int) string { return deviceDoc(i, i%500) })
			for _, v := range benchViews {
				b.Run(v.name+"/build", func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if _, err := r.Run(b.Context(), r.db.Snapshot(), v.payload()); err != nil {
							b.Fatal(err)
						}
					}
				})
				b.Run(v.name+"/write", func(b *testing.B) {
					r.define("v", v.spec)
					defer r.define("v", spec{})
					r.view("v")
					b.ResetTimer()
					for n := range b.N {
						r.set(fmt.Sprint("d/", n*7919%size), deviceDoc(n*7919%size, int(r.db.Snapshot().Rev())))
						if _, err := r.Await(b.Context(), "v"); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		})
	}
}
