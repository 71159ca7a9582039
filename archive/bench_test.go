package archive

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"testing"
	"time"

	"mqttdb/archive/file"
	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
	"mqttdb/db"
	"mqttdb/internal/testbed"
)

// change writes count revisions of a thousand documents of about 230 bytes.
func (r *rig) change(count int) {
	first := int(r.opts.DB.Snapshot().Rev())
	for n := first; n < first+count; n++ {
		body := fmt.Appendf(nil, `{"type":"plug","name":"Device %d","room":"room%d","vendor":"Example Works","firmware":"2.14.7","battery":%d,`+
			`"state":{"on":true,"watts":%d,"temperature":21.5},"tags":["indoor","mains","zigbee"],"seen":%d}`, n%1000, n%40, n%97, n%499, n)
		r.opts.DB.Submit(db.Request{Ops: []db.Op{{Kind: db.Set, ID: fmt.Sprint("site/dev", n%1000), Payload: body}}}, func(db.Result) {})
	}
	must(r.t, r.opts.DB.Do(r.t.Context(), db.Request{}).Err)
}

// drain times a start that finds a backlog, until the sink has all of it.
func (r *rig) drain() time.Duration {
	runtime.GC()
	began := time.Now()
	r.launch()
	r.group.Stop()
	took := time.Since(began)
	if status := r.status(); status.Archived != r.opts.DB.Snapshot().Rev() {
		r.t.Fatalf("the status is %s; the log:\n%s", status.JSON(), r.log)
	}
	return took
}

func backlogRig(b *testing.B, to sink.Config) *rig {
	r := ownRig(b)
	r.Sink, r.Drain = to, time.Hour
	r.drain() // sets the cursor
	return r
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

// BenchmarkBacklog adds to one archive in each round. last/first compares the cost of those two rounds.
func BenchmarkBacklog(b *testing.B) {
	const count = 100_000
	for _, format := range []string{file.JSONL, file.CSV, file.JSON} {
		b.Run(format, func(b *testing.B) {
			files := file.DefaultConfig()
			files.Dir, files.Format = sink.Path(b.TempDir()), format
			r := backlogRig(b, &files)
			var times []time.Duration
			for b.Loop() {
				r.change(count)
				times = append(times, r.drain())
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(count/median(times), "records/s")
			b.ReportMetric(times[len(times)-1].Seconds()/times[0].Seconds(), "last/first")
		})
	}
}

// BenchmarkInflux compares the whole way from the change log with posting the same points ready-made.
func BenchmarkInflux(b *testing.B) {
	const count = 30_000
	server := testbed.StartInflux(b)
	points := influx.DefaultConfig()
	points.URL, points.Bucket, points.Measurement = server.URL(), testbed.InfluxDatabase, "archived"
	r, twin := backlogRig(b, &points), points
	twin.Measurement = "prepared"
	encoder, err := twin.New(sink.Env{Logger: r.opts.Logger})
	must(b, err)

	var ours, theirs []time.Duration
	for b.Loop() {
		since := r.opts.DB.Snapshot().Rev()
		r.change(count)
		bodies := make([][]byte, count/r.Batch)
		must(b, r.opts.DB.Changes(since, func(c db.Change) bool {
			line, err := encoder.Preview(sink.Record{ID: c.ID, Payload: c.Doc, Time: c.Time, Own: true})
			must(b, err)
			body := &bodies[int(c.Rev-since-1)/r.Batch]
			*body = append(append(*body, line...), '\n')
			return true
		}))
		ours = append(ours, r.drain())
		began := time.Now()
		for _, body := range bodies {
			response, err := http.Post(server.URL()+"/write?db="+testbed.InfluxDatabase, "", bytes.NewReader(body))
			must(b, err)
			if must(b, response.Body.Close()); response.StatusCode != http.StatusNoContent {
				b.Fatal(response.Status)
			}
		}
		theirs = append(theirs, time.Since(began))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(count/median(ours), "points/s")
	b.ReportMetric(median(theirs)/median(ours), "of-prepared")
}

// BenchmarkOutage makes a million changes while the sink is down, and then checks that all arrive.
// The heap is measured after a fifth of them and at the end, and includes the database's.
func BenchmarkOutage(b *testing.B) {
	heapMB := func() float64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc) / 1e6
	}
	for b.Loop() {
		r := ownRig(b)
		r.got.fail(errors.New("down"))
		r.start()
		r.change(200_000)
		b.ReportMetric(heapMB(), "MB-at-200k")
		r.change(800_000)
		b.ReportMetric(heapMB(), "MB-at-1M")
		r.got.fail(nil)
		r.await(func(s Status) bool { return s.Lag == 0 })
		records := r.got.all()
		for i := range 1_000_000 {
			if i == len(records) || records[i].Seq != uint64(i+1) {
				b.Fatalf("revision %d is missing", i+1)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
}
