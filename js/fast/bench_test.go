package fast_test

import (
	"fmt"
	"testing"

	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/value"
)

const fleetSize = 100_000

func device(i int) string {
	return fmt.Sprintf(`{"type":%q,"name":"Device %d","room":"room%d","vendor":"Example Works","firmware":"2.14.7","battery":%d,`+
		`"state":{"on":true,"watts":%d,"temperature":21.5},"tags":["indoor","mains","zigbee"],"seen":%d,"_id":"site%d/dev%d","_rev":0}`,
		[]string{"light", "plug", "sensor", "blind", "valve"}[i*i%13%5], i, i*i%1009%40, i*7919%100, i*i%499, i, i%10, i)
}

var fleetViews = []struct{ name, mapBody, reduceBody string }{
	{"select", `if (this.type === 'sensor' && this.battery < 5) emit({id: this._id, room: this.room})`, ""},
	{"site", `if (this.tags.includes('zigbee') && this.battery === 3) emit(this.name.toUpperCase())`, ""},
	{"total", `emit(this.state.watts)`, `return [result.reduce((a, b) => a + b, 0)]`},
	{
		"group", `emit({room: this.room, watts: this.state.watts})`,
		`const sums = {}; for (const r of result) sums[r.room] = (sums[r.room] || 0) + r.watts; return Object.entries(sums).sort()`,
	},
	{"top", `emit({id: this._id, watts: this.state.watts})`, `return result.sort((a, b) => b.watts - a.watts).slice(0, 10)`},
}

func mapAll(tb testing.TB, m *fast.Mapper, docs []string, rows []value.Value) []value.Value {
	for _, doc := range docs {
		emitted, ok := m.Run(doc, nil)
		if !ok {
			tb.Fatal(m.Reason())
		}
		rows = append(rows, emitted...)
	}
	return rows
}

func BenchmarkFleet(b *testing.B) {
	docs := make([]string, fleetSize)
	for i := range docs {
		docs[i] = device(i)
	}
	for _, view := range fleetViews {
		m := newMapper(b, view.mapBody, fast.Reduced)
		rows := mapAll(b, m, docs, nil)
		b.Run("map/"+view.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				rows = mapAll(b, m, docs, rows[:0])
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*fleetSize), "ns/doc")
		})
		if view.reduceBody == "" {
			continue
		}
		b.Run("reduce/"+view.name, func(b *testing.B) {
			r := newReducer(b, view.reduceBody)
			b.ReportAllocs()
			for b.Loop() {
				if _, ok := r.Run(rows, host(nil)); !ok {
					b.Fatal(r.Reason())
				}
			}
		})
	}
}

func host(docs sandbox.Documents) fast.Host {
	return fast.Host{Lookup: docs.Document, IDs: docs.IDs(), Memory: 512 << 20, GoOn: func() bool { return true }}
}

func newMapper(tb testing.TB, body string, use fast.Use) *fast.Mapper {
	tb.Helper()
	m, err := fast.NewMapper(body, use)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func newReducer(tb testing.TB, body string) *fast.Reducer {
	tb.Helper()
	r, err := fast.NewReducer(body)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}
