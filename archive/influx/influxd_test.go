package influx_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
	"mqttdb/internal/testbed"
)

func TestReportedFaults(t *testing.T) {
	t.Parallel()
	server := testbed.StartInflux(t)
	levels := []string{`{"level":4.5}`, `{"level":"4.75"}`, `{"level":5}`}
	for name, c := range map[string]struct {
		hints                   hints
		payloads, want, rejects []string
	}{
		"number as text":            {hints{"level": {Type: "float"}}, levels, []string{"level=4.5", "level=4.75", "level=5"}, nil},
		"number as text, no hint":   {nil, levels, []string{"level=4.5", "level=5"}, []string{"1 dead"}},
		"line break in a tag":       {nil, []string{`{"t_site":"north\nshed","f_n":1}`}, []string{"n=1 site=north_shed"}, nil},
		"backslash that ends a tag": {nil, []string{`{"t_drive":"E:\\","f_free":12}`, `{"t_drive":"F","f_free":30}`}, []string{"drive=E:_ free=12", "drive=F free=30"}, nil},
		"missing reading":           {hints{"rpm": {Type: "float"}}, []string{`{"flow":7.5,"head":null,"rpm":"nan"}`}, []string{"flow=7.5"}, nil},
		"long integer": {
			hints{"pulses": {Type: "int"}},
			[]string{`{"t_serial":9007199254740993,"f_pulses":9007199254740995}`},
			[]string{"pulses=9007199254740995 serial=9007199254740993"},
			nil,
		},
		"bad input": {
			nil,
			[]string{`{oops`, `[1]`, ``, `{"a":null}`, `{"t_a":"b"}`, `{"ts":"soon","v":1}`, `{"v":2}`},
			[]string{"v=2"},
			[]string{"0 dead", "1 dead", "2 skipped", "3 skipped", "4 skipped", "5 dead"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := open(t, configure(server.URL(), keys(c.hints), func(c *influx.Config) { c.Measurement = name }))
			result := write(t, s, records(c.payloads...))
			expect(t, outcome(result), c.rejects...)
			expect(t, stored(server, name), c.want...)
			if len(c.rejects) == 1 && !strings.Contains(result.Rejects[0].Reason, "field type conflict") {
				t.Errorf("the reason lacks the server's message: %s", result.Rejects[0].Reason)
			}
		})
	}
	expect(t, stored(server, "shed"))

	s, _ := open(t, configure(server.URL()))
	write(t, s, records(`{"ts":1767225600250,"v":1}`, `{"ts":1767225601,"v":2}`))
	var times []string
	for _, row := range server.Points("m") {
		ns, _ := row["time"].(json.Number).Int64()
		times = append(times, time.Unix(0, ns).UTC().Format(time.RFC3339Nano))
	}
	expect(t, times, "2026-01-01T00:00:00.25Z", "2026-01-01T00:00:01Z")
}

func TestRefusalsInALongBacklog(t *testing.T) {
	t.Parallel()
	server := testbed.StartInflux(t, "max-body-size = 20000")
	s, _ := open(t, configure(server.URL()))
	write(t, s, records(`{"n":-1}`))

	payloads := make([]string, 12_000)
	for i := range payloads {
		payloads[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	payloads[3], payloads[5000], payloads[11_999] = `{"n":"three"}`, `{"n":true}`, `oops`
	noise := make([]byte, 30_000) // the limit is on gzipped bytes
	_, _ = rand.Read(noise)
	payloads[7000] = fmt.Sprintf(`{"s":"%x"}`, noise)
	result := write(t, s, records(payloads...))
	expect(t, outcome(result), "3 dead", "5000 dead", "7000 dead", "11999 dead")
	if got := len(server.Points("m")); got != 1+12_000-4 {
		t.Errorf("%d points", got)
	}
}

func TestOutageAndReplayLeaveEachPointOnce(t *testing.T) {
	t.Parallel()
	server := testbed.StartInflux(t)
	config := configure(server.URL(), func(c *influx.Config) { c.DedupeOn = "id" })
	s, log := open(t, config)
	expect(t, outcome(write(t, s, records(`{"id":1}`))))

	server.Stop()
	batch, next := records(`{"id":2}`, `{"id":1.0}`, `{"id":3}`, `{"id":2}`, `{"v":0}`), records(`{"id":3}`, `{"id":4}`)
	for range 2 {
		s.(sink.Foreseer).Foresee(next)
		if _, err := s.Write(t.Context(), batch); err == nil {
			t.Fatal("a stopped server took the batch")
		}
	}
	server.Start()
	expect(t, outcome(write(t, s, batch)), "1 skipped", "3 skipped")
	expect(t, outcome(write(t, s, batch)), "1 skipped", "3 skipped")
	expect(t, outcome(write(t, s, next)), "0 skipped")

	restarted, _ := open(t, config)
	write(t, restarted, next[1:])
	expect(t, stored(server, "m"), "id=1", "id=2", "id=3", "v=0", "id=4")
	if !strings.Contains(log.String(), "dedupeOn is missing") {
		t.Errorf("log: %s", log)
	}
}

func TestFatalStopsAfterItsRecord(t *testing.T) {
	t.Parallel()
	server := testbed.StartInflux(t)
	for name, c := range map[string]struct {
		with option
		bad  string
	}{
		"castFailure": {all(typed("int"), func(c *influx.Config) { c.CastFailure = "fatal" }), `{"f_v":"x","f_w":1}`},
		"unmarked":    {func(c *influx.Config) { c.Unmarked = "fatal" }, `{"a":1,"f_w":1}`},
		"strict":      {func(c *influx.Config) { c.Strict = true }, `{"f_time":1,"f_w":1}`},
	} {
		s, _ := open(t, configure(server.URL(), c.with, func(c *influx.Config) { c.Measurement = name }))
		result := write(t, s, records(`{"f_n":1}`, c.bad, `{"f_n":3}`))
		if result.Fatal == nil || result.Done != 2 {
			t.Errorf("%s: %+v", name, result)
		}
		expect(t, outcome(result), "1 dead")
		expect(t, stored(server, name), "n=1")
	}
}

func TestLoginAndBucket(t *testing.T) {
	t.Parallel()
	server := testbed.StartInflux(t, "auth-enabled = true")
	server.Query("CREATE RETENTION POLICY week ON test DURATION 7d REPLICATION 1")
	login := func(c *influx.Config) { c.Username, c.Password = testbed.InfluxUser, testbed.InfluxPassword }
	bucket := func(name string) option { return all(login, func(c *influx.Config) { c.Bucket = name }) }

	for want, with := range map[string]option{
		"HTTP 401": all(login, func(c *influx.Config) { c.Password = "wrong" }),
		"HTTP 404": bucket("absent"),
		"HTTP 500": bucket("test/absent"),
	} {
		s, _ := open(t, configure(server.URL(), with))
		if _, err := s.Write(t.Context(), records(`{"v":0}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}

	s, _ := open(t, configure(fmt.Sprintf("http://%s:%s@%s/", testbed.InfluxUser, testbed.InfluxPassword, server.Addr)))
	write(t, s, records(`{"v":1}`))
	expect(t, stored(server, "m"), "v=1")

	s, _ = open(t, configure(server.URL(), bucket("test/week")))
	expect(t, outcome(write(t, s, records(`{"v":2}`, `{"ts":1,"v":3}`))), "1 dead")
	if rows := server.Query("SELECT v FROM week.m"); len(rows) != 1 || rows[0]["v"] != json.Number("2") {
		t.Errorf("in the policy: %v", rows)
	}
}

// Every text of up to three characters that mean something in line protocol, in each place.
func TestAwkwardTextStaysText(t *testing.T) {
	t.Parallel()
	server := testbed.StartInflux(t)
	texts, shorter := []string{}, []string{""}
	for range 3 {
		var longer []string
		for _, text := range shorter {
			for _, c := range "a\\\", =\n" {
				longer = append(longer, text+string(c))
			}
		}
		texts, shorter = append(texts, longer...), longer
	}
	var payloads []string
	var want []testbed.Row
	for _, text := range texts {
		payload, _ := json.Marshal(map[string]string{"t_t" + text: text, "f_" + text: text, "f_z": "end"})
		payloads = append(payloads, string(payload))
		want = append(want, testbed.Row{wantName("t" + text): wantTag(text), wantName(text): strings.ReplaceAll(text, "\n", `\n`), "z": "end"})
	}
	s, _ := open(t, configure(server.URL()))
	expect(t, outcome(write(t, s, records(payloads...))))
	got := server.Points("m")
	if len(got) != len(want) {
		t.Fatalf("%d points of %d", len(got), len(want))
	}
	for i, row := range got {
		if delete(row, "time"); !maps.Equal(row, want[i]) {
			t.Errorf("%s: got %q, want %q", payloads[i], row, want[i])
		}
	}
}
