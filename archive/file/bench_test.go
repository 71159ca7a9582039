package file

import (
	"fmt"
	"testing"
	"time"

	"mqttdb/archive/sink"
)

const batchSize = 1000

// changes returns a batch of documents of about 200 bytes, whose ids count up from first.
func changes(first int) []sink.Record {
	records := make([]sink.Record, batchSize)
	for i := range records {
		n := first + i
		id := fmt.Sprintf("device/%d", n)
		records[i] = sink.Record{
			ID: id, Topic: "$db/doc/" + id, Own: true, Seq: uint64(n), Time: noon.Add(time.Duration(n) * time.Microsecond),
			Payload: fmt.Sprintf(`{"type":"sensor","name":"Sensor %d, north","room":"r%d","on":true,"tags":["a","b"],`+
				`"state":{"temperature":%d.5,"humidity":48,"battery":0.87},"_id":%q,"_rev":3}`, n, n%50, n%30, id),
		}
	}
	return records
}

func drain(b *testing.B, a *archiver, batches ...[]sink.Record) {
	for i := 0; b.Loop(); i++ {
		a.write(batches[i%len(batches)]...)
	}
	b.ReportMetric(float64(b.N*batchSize)/b.Elapsed().Seconds(), "records/s")
}

// BenchmarkDrain writes synced batches to an archive that is new, or has a million records.
func BenchmarkDrain(b *testing.B) {
	for _, name := range []string{JSONL, CSV, JSON} {
		for _, earlier := range []int{0, 1_000_000} {
			b.Run(fmt.Sprintf("%s/after=%d", name, earlier), func(b *testing.B) {
				a, batch := start(b, func(c *Config) { c.Format, c.Timestamp = name, true }), changes(0)
				for range earlier / batchSize {
					a.write(batch...)
				}
				drain(b, a, batch)
			})
		}
	}
}

// BenchmarkFilePerID writes batches that touch 1000 files each, among few or many.
func BenchmarkFilePerID(b *testing.B) {
	for _, ids := range []int{1000, 100_000} {
		b.Run(fmt.Sprintf("ids=%d", ids), func(b *testing.B) {
			a := start(b, func(c *Config) { c.Pattern, c.Timestamp = "{id}.{ext}", true })
			var batches [][]sink.Record
			for first := 0; first < ids; first += batchSize {
				batches = append(batches, changes(first))
				a.write(changes(first)...)
			}
			drain(b, a, batches...)
		})
	}
}
