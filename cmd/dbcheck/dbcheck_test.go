package main

import (
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"mqttdb/internal/soak"
	"mqttdb/internal/testbed"
)

func onBothBrokers(t *testing.T, test func(*testing.T, target)) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, target{bin: testbed.Binary(t)})
	})
	t.Run("mosquitto", func(t *testing.T) {
		t.Parallel()
		testbed.Need(t, "mosquitto")
		test(t, target{bin: testbed.Binary(t), external: true})
	})
}

func TestCases(t *testing.T) {
	files, _ := filepath.Glob("../../testdata/cases/*.json")
	cases, err := readCases(files)
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	run := func(t *testing.T, server target) {
		eachCase(cases, func(c testCase) {
			t.Run(c.Name, func(t *testing.T) {
				if err := c.run(server); err != nil {
					t.Error(err)
				}
			})
		})
	}
	onBothBrokers(t, run)
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		testbed.Need(t, "etcd")
		run(t, target{bin: testbed.Binary(t), etcd: 1})
	})
}

func TestCrash(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, server target) {
		if err := crash(t.Output(), server, 5); err != nil {
			t.Error(err)
		}
	})
}

func TestSoak(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "influxd")
	onBothBrokers(t, func(t *testing.T, server target) {
		options := soak.Options{Binary: server.bin, External: server.external, Seed: 1, Kills: 16, Limit: 15 * time.Second}
		if err := soak.Run(t.Context(), t.Output(), options); err != nil {
			t.Error(err)
		}
	})
}

func TestWrongCasesFail(t *testing.T) {
	write := step{Pub: "set/a", Raw: "{}"}
	noisy := write
	noisy.Silent = []string{"doc/a"}
	for cause, steps := range map[string][]step{
		"step 1: doc/a should be silent": {noisy},
		"step 3: retained doc/a":         {write, {Restart: true}, {Retained: map[string]any{"doc/a": ""}}},
	} {
		err := testCase{Steps: steps}.run(target{bin: testbed.Binary(t)})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestPayloadMatches(t *testing.T) {
	for _, c := range []struct {
		want, payload string
		match         bool
	}{
		{`""`, ``, true},
		{`""`, `""`, false},
		{`"<any>"`, ``, false},
		{`{"a":"<any>","b":1}`, `{"b":1.0,"a":[]}`, true},
		{`{"a":1}`, `{"a":1,"b":1}`, false},
		{`[1,2]`, `[2,1]`, false},
		{`{}`, `[]`, false},
		{`"script<any>"`, `"script: boom"`, true},
		{`"script<any>"`, `"boom"`, false},
	} {
		var want any
		if err := json.Unmarshal([]byte(c.want), &want); err != nil {
			t.Fatal(err)
		}
		if payloadMatches(want, []byte(c.payload)) != c.match {
			t.Errorf("%+v", c)
		}
	}
}

func TestDocumentsHaveTheSizeAsked(t *testing.T) {
	for _, size := range []int{120, 300, 10_000, 1 << 20} {
		if doc := newFleet(3, size, 1).document(2); len(doc) != size || !json.Valid(doc) {
			t.Errorf("size %d: got %d bytes, %.300s", size, len(doc), doc)
		}
	}
}

// Each group checks the server's answers itself, so this tests them under load; it does not judge speed.
func TestBenchTakesEveryFigure(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := run([]string{"bench", "-bin", testbed.Binary(t), "-docs", "300"}, &out); err != nil {
		t.Fatal(err)
	}
	figures := map[string]float64{}
	for line := range strings.Lines(out.String()) {
		fields := strings.Fields(line)
		figures[fields[0]], _ = strconv.ParseFloat(fields[1], 64)
	}
	for _, name := range []string{"load_per_s", "first_sync_ms", "update_10_views_per_s", "restart_ms", "reducer_p50_ms", "update_archived_per_s", "archive_qos1_per_s"} {
		if figures[name] <= 0 {
			t.Errorf("no %s in:\n%s", name, &out)
		}
	}
}
