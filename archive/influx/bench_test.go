package influx_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
	"mqttdb/internal/testbed"
)

var shapes = []struct {
	name    string
	own     bool
	payload func(*rand.Rand) string
}{
	{"sensor", false, func(r *rand.Rand) string {
		return fmt.Sprintf(`{"t_room":"room%d","t_site":"north","temperature":%.2f,"humidity":%.1f,"battery":%d,"open":%t}`,
			r.IntN(100), 15+10*r.Float64(), 100*r.Float64(), r.IntN(100), r.IntN(2) == 0)
	}},
	{"document", true, func(r *rand.Rand) string {
		return fmt.Sprintf(`{"name":"Pump %d","State":"running","air":{"pm":[%d,%d],"co2":%d},"load":%.3f,"_id":"x","_rev":%d}`,
			r.IntN(100), r.IntN(50), r.IntN(50), r.IntN(2000), r.Float64(), r.IntN(1000))
	}},
	{"counter", false, func(r *rand.Rand) string { return fmt.Sprintf(`{"n":%d}`, r.IntN(1e6)) }},
}

// BenchmarkAgainstLineProtocol writes batches of 1000 to one influxd, by turns through the sink
// and as ready-made, uncompressed line protocol. "ratio" is the sink's share of the latter's rate.
func BenchmarkAgainstLineProtocol(b *testing.B) {
	server := testbed.StartInflux(b)
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			s, _ := open(b, configure(server.URL(), func(c *influx.Config) { c.Measurement = shape.name + "1" }), shape.own)
			prepare, _ := open(b, configure(server.URL(), func(c *influx.Config) { c.Measurement = shape.name + "2" }), shape.own)
			random := rand.New(rand.NewPCG(1, 2))
			var throughSink, prepared time.Duration
			for b.Loop() {
				batch, lines := records(make([]string, 1000)...), make([]string, 1000)
				for i := range batch {
					batch[i].Payload = shape.payload(random)
					if shape.own {
						batch[i].Own, batch[i].ID = true, fmt.Sprint("pump/", random.IntN(100))
					}
					lines[i] = preview(b, prepare, batch[i])
				}
				body := strings.Join(lines, "\n")

				start := time.Now()
				post(b, server.URL()+"/write?db="+testbed.InfluxDatabase, body)
				middle := time.Now()
				expect(b, outcome(write(b, s, batch)))
				prepared, throughSink = prepared+middle.Sub(start), throughSink+time.Since(middle)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*float64(b.N)/throughSink.Seconds(), "points/s")
			b.ReportMetric(prepared.Seconds()/throughSink.Seconds(), "ratio")
		})
	}
}

func preview(t testing.TB, s sink.Sink, r sink.Record) string {
	line, err := s.Preview(r)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func post(b *testing.B, url, body string) {
	response, err := http.Post(url, "text/plain", strings.NewReader(body))
	if err != nil {
		b.Fatal(err)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		b.Fatal(response.Status)
	}
}
