package influx_test

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
	"mqttdb/internal/testbed"
)

type option = func(*influx.Config)

func configure(url string, options ...option) *influx.Config {
	c := influx.DefaultConfig()
	c.URL, c.Bucket, c.Measurement, c.Timeout = url, testbed.InfluxDatabase, "m", testbed.Patience
	for _, option := range options {
		option(&c)
	}
	return &c
}

func keys(hints map[string]influx.Key) option { return func(c *influx.Config) { c.Keys = hints } }

// open returns a sink and its log.
func open(t testing.TB, c *influx.Config) (sink.Sink, *strings.Builder) {
	t.Helper()
	if err := c.Validate(); err != nil {
		t.Fatal(err)
	}
	log := new(strings.Builder)
	s, err := c.New(sink.Env{Name: "test", Logger: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Open(nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, log
}

var (
	started = time.Now()
	ticks   atomic.Int64
)

func records(payloads ...string) []sink.Record {
	batch := make([]sink.Record, len(payloads))
	for i, payload := range payloads {
		batch[i] = sink.Record{Topic: "in/a", Payload: payload, Time: started.Add(time.Duration(ticks.Add(1)))}
	}
	return batch
}

func write(t testing.TB, s sink.Sink, batch []sink.Record) sink.Result {
	t.Helper()
	result, err := s.Write(t.Context(), batch)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// outcome sums up a result, as in "1 dead", "2 skipped".
func outcome(result sink.Result) []string {
	var list []string
	for _, r := range result.Rejects {
		list = append(list, fmt.Sprint(r.Index, map[bool]string{true: " dead", false: " skipped"}[r.Dead]))
	}
	return list
}

// stored reads a measurement back, each point as "a=1 b=x" without its time.
func stored(server *testbed.Influx, measurement string) []string {
	var points []string
	for _, row := range server.Points(measurement) {
		delete(row, "time")
		var columns []string
		for _, name := range slices.Sorted(maps.Keys(row)) {
			columns = append(columns, fmt.Sprint(name, "=", row[name]))
		}
		points = append(points, strings.Join(columns, " "))
	}
	return points
}

func expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %.300q\nwant %.300q", got, want)
	}
}
