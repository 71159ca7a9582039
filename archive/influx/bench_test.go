package influx_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"testing"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/testbed"
)

type shape struct {
	name    string
	own     bool
	payload func(*rand.Rand) string
}

var shapes = []shape{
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

// backlog returns 20 batches of 1000 records.
func (s shape) backlog(random *rand.Rand) [][]sink.Record {
	all := records(make([]string, 20*1000)...)
	for i := range all {
		all[i].Payload = s.payload(random)
		if s.own {
			all[i].Own, all[i].ID = true, fmt.Sprint("pump/", random.IntN(100))
		}
	}
	return slices.Collect(slices.Chunk(all, 1000))
}

// BenchmarkAgainstLineProtocol writes backlogs to one influxd, in random order: through the sink, as
// ready-made line protocol, and as the same gzipped. It reports the sink's share of the other two rates.
func BenchmarkAgainstLineProtocol(b *testing.B) {
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			server := testbed.StartInflux(b)
			s, _ := open(b, configure(server.URL()))
			random := rand.New(rand.NewPCG(1, 2))
			ways := []func([][]sink.Record) func(){
				func(batches [][]sink.Record) func() { return func() { drain(b, s, batches) } },
				func(batches [][]sink.Record) func() { return prepared(b, server, s, batches, false) },
				func(batches [][]sink.Record) func() { return prepared(b, server, s, batches, true) },
			}
			var seconds [3][]float64
			for b.Loop() {
				for _, way := range random.Perm(len(ways)) {
					run := ways[way](shape.backlog(random))
					runtime.GC() // of the preparations
					start := time.Now()
					run()
					seconds[way] = append(seconds[way], time.Since(start).Seconds())
				}
			}
			// Medians, since influxd's compactions hit one way or another by chance.
			median := func(way int) float64 { return slices.Sorted(slices.Values(seconds[way]))[b.N/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(20*1000/median(0), "points/s")
			b.ReportMetric(median(1)/median(0), "of-plain")
			b.ReportMetric(median(2)/median(0), "of-gzipped")
		})
	}
}

// drain writes as the pipeline does when it is behind.
func drain(t testing.TB, s sink.Sink, batches [][]sink.Record) {
	for i, batch := range batches {
		if i+1 < len(batches) {
			s.(sink.Foreseer).Foresee(batches[i+1])
		}
		expect(t, outcome(write(t, s, batch)))
	}
}

// prepared makes a request of each batch, and returns what sends them.
func prepared(b *testing.B, server *testbed.Influx, s sink.Sink, batches [][]sink.Record, zipped bool) func() {
	var requests []*http.Request
	for _, batch := range batches {
		body := new(bytes.Buffer)
		for _, r := range batch {
			line, err := s.Preview(r)
			if err != nil {
				b.Fatal(err)
			}
			body.WriteString(line + "\n")
		}
		header := http.Header{}
		if zipped {
			plain := body
			body = new(bytes.Buffer)
			zipper := gzip.NewWriter(body)
			_, _ = plain.WriteTo(zipper)
			_ = zipper.Close()
			header.Set("Content-Encoding", "gzip")
		}
		request, _ := http.NewRequest(http.MethodPost, server.URL()+"/write?db="+testbed.InfluxDatabase, body)
		request.Header = header
		requests = append(requests, request)
	}
	return func() {
		for _, request := range requests {
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				b.Fatal(err)
			}
			_ = response.Body.Close()
			if response.StatusCode != http.StatusNoContent {
				b.Fatal(response.Status)
			}
		}
	}
}
