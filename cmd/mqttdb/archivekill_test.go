package main

import (
	"cmp"
	"encoding/csv"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mqttdb/internal/testbed"
)

var archiveKills = flag.Int("archive-kills", 8, "how often the tests of the archivers kill the program")

// everySink has an archiver for each format and for InfluxDB, with small batches and parts.
const everySink = `archivers:
- {name: jsonl, <<: &common {batch: 20, flush: 5ms, source: %s}, file: {dir: out, maxRecords: 250}}
- {name: json, <<: *common, file: {dir: out, format: json, maxRecords: 250}}
- {name: csv, <<: *common, file: {dir: out, format: csv, maxRecords: 250}}
- {name: influx, <<: *common, influx: {url: %q, bucket: test, measurement: m, keys: {n: {type: int}}}}
`

var everySinkNames = []string{"jsonl", "json", "csv", "influx"}

// readParts returns the files that match a pattern, in the order a.csv, a.1.csv, ... a.10.csv.
func readParts(t *testing.T, pattern string) (texts []string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(text))
	}
	return texts
}

// jsonValues returns the n of each record in the JSON files, which must parse at any moment.
func jsonValues(t *testing.T, dir string) (values []string) {
	t.Helper()
	for _, text := range readParts(t, filepath.Join(dir, "out", "json*.json")) {
		if !gjson.Valid(text) {
			t.Fatalf("a file does not parse: %s", text)
		}
		for _, n := range gjson.Get(text, "#.n").Array() {
			values = append(values, n.String())
		}
	}
	return values
}

// requireEverySink checks that each sink holds the n from 1 to count, once and in order.
func requireEverySink(t *testing.T, dir string, influx *testbed.Influx, count int) {
	t.Helper()
	got := map[string][]string{
		"jsonl": strings.Split(archivedValues(t, filepath.Join(dir, "out", "*.jsonl"), "n"), " "),
		"json":  jsonValues(t, dir),
	}
	for _, text := range readParts(t, filepath.Join(dir, "out", "*.csv")) {
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows[1:] {
			got["csv"] = append(got["csv"], row[slices.Index(rows[0], "n")])
		}
	}
	for _, point := range influx.Points("m") {
		got["influx"] = append(got["influx"], fmt.Sprint(point["n"]))
	}
	for _, name := range everySinkNames {
		for i, n := range got[name] {
			if n != strconv.Itoa(i+1) {
				t.Fatalf("%s: record %d has n = %s", name, i+1, n)
			}
		}
		if len(got[name]) != count {
			t.Errorf("%s has %d records, want %d", name, len(got[name]), count)
		}
	}
	t.Logf("%d records in each sink after %d kills", count, *archiveKills)
}

const burst = 10 // messages, fewer than mosquitto takes before their handshakes end

// keepSending calls send with the numbers after last for up to a tenth of a second, and returns the last.
func keepSending(random *rand.Rand, last int, send func(n int)) int {
	for range 1 + random.IntN(50) {
		for range burst {
			last++
			send(last)
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
	}
	return last
}

func TestKilledServerArchivesEachRevisionOnce(t *testing.T) {
	t.Parallel()
	influx, random := testbed.StartInflux(t), rand.New(rand.NewPCG(1, 1))
	dir, path := archiveConfig(t, everySink, "{}", influx.URL())
	server := testbed.NewServer(t, nil)
	for kill := 0; ; kill++ {
		server.Start()
		c := server.Connect("$db/rev", "$db/archiver/+")
		rev, _ := strconv.Atoi(c.Next("$db/rev").Payload)
		set := func(n int) { c.Send(fmt.Sprint("$db/set/", n), fmt.Sprintf(`{"n":%d}`, n)) }
		switch kill {
		case 0: // documents for a snapshot
			for n := range 2000 {
				set(n + 1)
			}
			c.Expect("$db/rev", "2000")
			rev, server.Args = 2000, []string{"--config", path}
		case *archiveKills:
			for _, name := range everySinkNames {
				awaitArchiver(c, name, fmt.Sprintf(`"archived":%d,`, rev))
			}
			server.Stop()
			requireEverySink(t, dir, influx, rev)
			return
		}
		keepSending(random, rev, set)
		server.Kill()
		c.Close()
		jsonValues(t, dir)
	}
}

func TestKilledArchiversTakeEachQoS2MessageOnce(t *testing.T) {
	t.Parallel()
	broker, influx, random := testbed.StartMosquitto(t, testbed.Tuned), testbed.StartInflux(t), rand.New(rand.NewPCG(2, 2))
	dir, path := archiveConfig(t, everySink, "{topics: in, qos: 2, spoolMax: 64KiB}", influx.URL())
	c := testbed.Connect(t, broker.Addr).Subscribe("$db/archiver/+")
	sent := 0
	for kill := 0; ; kill++ {
		process := testbed.Start(t, testbed.Command(t, "archive", "--config", path, "--url", broker.URL(), "--data-dir", dir))
		if kill == *archiveKills {
			for _, name := range everySinkNames {
				awaitArchiver(c, name, fmt.Sprintf(`"archived":%d,`, sent))
			}
			process.End(syscall.SIGTERM)
			break
		}
		if kill == 0 {
			for _, name := range everySinkNames {
				awaitArchiver(c, name, `"connected":true`)
			}
		}
		sent = keepSending(random, sent, func(n int) {
			if published := c.Paho.Publish("in", 2, false, fmt.Sprintf(`{"n":%d}`, n)); n%burst == 0 {
				published.Wait()
			}
		})
		process.End(os.Kill)
		jsonValues(t, dir)
	}
	requireEverySink(t, dir, influx, sent)
}
