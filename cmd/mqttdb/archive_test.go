package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mqttdb/internal/testbed"
)

// archiveConfig writes a configuration to a new folder, and returns the paths of both.
func archiveConfig(t *testing.T, format string, args ...any) (dir, path string) {
	t.Helper()
	dir = t.TempDir()
	path = filepath.Join(dir, "archivers.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, path
}

// awaitArchiver reads the status topic of an archiver until its JSON holds all the parts.
func awaitArchiver(c *testbed.Client, name string, parts ...string) {
	c.Await("$db/archiver/"+name, func(m testbed.Message) bool {
		for _, part := range parts {
			if !strings.Contains(m.Payload, part) {
				return false
			}
		}
		return true
	})
}

// archivedValues returns one key of each record in the JSON Lines files that match a pattern.
func archivedValues(t *testing.T, pattern, key string) string {
	t.Helper()
	var values []string
	for _, text := range readParts(t, pattern) {
		for line := range strings.Lines(text) {
			values = append(values, gjson.Get(line, key).String())
		}
	}
	return strings.Join(values, " ")
}

func TestArchiveCheckAndDryRunTouchNothing(t *testing.T) {
	dir, path := archiveConfig(t, `archivers:
- {name: history, file: {dir: out, format: csv, timestamp: false}}
- {name: rooms, source: {topics: $db/doc/room/+}, influx: {url: "http://127.0.0.1:1", bucket: b, measurement: room}}
- {name: plant, source: {broker: "127.0.0.1:1", topics: line/#, meta: true}, file: {dir: out}}`)
	for _, c := range []struct {
		flags, payload string
		want           []string
	}{
		{"--check", "", []string{"is valid. Its archivers: history, rooms, plant"}},
		{"--dry-run", "{\"floor\": 2}\n", []string{"floor,_id,_rev,_topic,_seq", "room,doc_id=room/sample ", "floor=2", `"_topic":"line/sample"`, `"_qos":1`}},
		{"--dry-run --topic $db/doc/lamp", "", []string{"lamp,true", "# rooms\nnothing is stored: it does not read that topic"}},
		{"--dry-run", "[1]", []string{"the database would refuse it", `"_value":[1]`}},
	} {
		var out output
		args := append([]string{"archive", "--config", path, "--data-dir", dir}, strings.Fields(c.flags)...)
		if err := run(t.Context(), args, strings.NewReader(c.payload), &out, &out); err != nil {
			t.Fatal(err)
		}
		for _, want := range c.want {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%s: want %q in:\n%s", c.flags, want, &out)
			}
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestBadArchiversStopTheStart(t *testing.T) {
	dir, bad := archiveConfig(t, "archivers:\n- name: a\n  file: {dir: out, format: xml}")
	_, own := archiveConfig(t, "archivers: [{name: archive-dir, file: {dir: out}}]")
	for flags, want := range map[string]string{
		"archive --check --config " + bad:                                   bad + ":3: ",
		"--listen 127.0.0.1:0 --config " + bad:                              bad + ":3: ",
		"archive --config " + own:                                           "source.broker: must be set",
		"--listen 127.0.0.1:0 -x --archive-dir " + dir + " --config " + own: "is taken",
	} {
		var out output
		if err := run(t.Context(), append(strings.Fields(flags), "--data-dir", dir), nil, &out, &out); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}

func TestArchiversInsideTheServer(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		dir, path := archiveConfig(t, `archivers:
- {name: meters, flush: 0, source: {topics: meter/+}, file: {dir: out}, publish: {topic: $db/set/last/+}}`)
		server := testbed.StartServer(t, broker, "--config", path, "--archive-dir", filepath.Join(dir, "daily"))
		c := server.Connect("$db/archiver/+", "$db/doc/#")
		awaitArchiver(c, "meters", `"connected":true`)
		c.PublishRetained("meter/hall", `{"watts":60}`)
		c.Next("$db/doc/last/hall")
		for range 3 {
			server.Restart()
		}
		c = server.Connect("$db/archiver/+", "$db/doc/#")
		awaitArchiver(c, "meters", `"connected":true`)
		c.Publish("$db/get/doc/last/hall", "")
		c.Publish("meter/hall", `{"watts":61}`)
		awaitArchiver(c, "archive-dir", `"state":"ok"`, `"archived":2`)
		c.Publish("$db/set/last/hall", "")
		c.Expect("$db/doc/last/hall", "")

		if err := run(t.Context(), []string{"archive", "--config", path, "--url", server.Addr, "--data-dir", server.Dir}, nil, nil, nil); !strings.Contains(fmt.Sprint(err), "in use by another process") {
			t.Errorf("a second process got %v", err)
		}
		server.Stop()
		if got := archivedValues(t, filepath.Join(dir, "out", "meters.jsonl"), "watts"); got != "60 61" {
			t.Errorf("the meter's values are %s", got)
		}
		if got := archivedValues(t, filepath.Join(dir, "daily", "docs_2???-??-??.jsonl"), "[_seq,watts,_deleted]"); got != "[1,60] [2,61] [3,true]" {
			t.Errorf("the daily files hold %s", got)
		}
		if broker != nil {
			awaitArchiver(c, "archive-dir", `"state":"stopped"`, `"archived":3`)
		}
	})
}

func TestUnreadableMessagesAndAnOutageDoNotStopTheStream(t *testing.T) {
	t.Parallel()
	broker, influx := testbed.StartMosquitto(t, testbed.Tuned), testbed.StartInflux(t)
	dir, path := archiveConfig(t, `{stateDir: state, archivers: [{name: m, flush: 0, source: {topics: in}, influx: {url: %q, bucket: test, measurement: m}}]}`, influx.URL())
	c := testbed.Connect(t, broker.Addr).Subscribe("$db/archiver/+")
	process := testbed.Start(t, testbed.Command(t, "archive", "--config", path, "--url", broker.URL()))
	awaitArchiver(c, "m", `"connected":true`)
	began := time.Now()
	for range 1500 {
		c.Send("in", "{oops")
	}
	c.Publish("in", `{"v":1}`)
	awaitArchiver(c, "m", `"archived":1,"skipped":0,"dead":1500,"lag":0`)
	if lines := strings.Count(process.Log(), "dead letter"); lines == 0 || lines > 1+int(time.Since(began).Seconds()) {
		t.Errorf("the log is %s", process.Log())
	}

	influx.Stop()
	c.Publish("in", `{"v":2}`)
	awaitArchiver(c, "m", `"state":"retrying"`, `"dead":1500,"lag":1`)
	influx.Start()
	if code := process.End(syscall.SIGTERM); code != 0 {
		t.Errorf("exit code %d", code)
	}
	awaitArchiver(c, "m", `"state":"stopped","archived":2`)
	letters := archivedValues(t, filepath.Join(dir, "state", "m", "dead.jsonl"), "payload")
	if points := influx.Points("m"); len(points) != 2 || letters != strings.TrimSpace(strings.Repeat("e29vcHM= ", 1500)) {
		t.Errorf("the points are %v, the dead letters %.100s", points, letters)
	}
}

func TestArchiversKeepSecrets(t *testing.T) {
	t.Parallel()
	// It repeats all that it was sent, as a careless proxy might.
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := http.StatusBadRequest
		if r.URL.Query().Get("bucket") == "locked" {
			code = http.StatusUnauthorized
		}
		http.Error(w, fmt.Sprint(r.URL, r.Header), code)
	}))
	defer echo.Close()
	dir, path := archiveConfig(t, `stateDir: state
archivers:
- name: refused
  flush: 0
  influx: &influx {url: "%[1]s", version: 2, bucket: b, token: s3cret-1, measurement: m}
  heartbeat: {url: "%[1]s/s3cret-2?key=s3cret-3", interval: 10ms}
- {name: locked, flush: 0, influx: {<<: *influx, bucket: locked, retries: 1}}
- {name: away, source: {broker: "ws://me:s3cret-4@%[2]s/mqtt?key=s3cret-5", password: s3cret-6, topics: a}, file: {dir: out}}
`, echo.URL, echo.Listener.Addr())
	server := testbed.StartServer(t, nil, "--config", path, "-v", "debug")
	c := server.Connect("$db/archiver/+")
	c.Publish("$db/set/a", `{"v":1}`)
	awaitArchiver(c, "refused", `"dead":1`)
	awaitArchiver(c, "locked", "401")
	awaitArchiver(c, "away", `"state":"retrying"`)
	server.Stop()

	shown := fmt.Sprint(server.Log(), c.Messages())
	err := filepath.WalkDir(filepath.Join(dir, "state"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			shown += readParts(t, path)[0]
		}
		return err
	})
	if err != nil || strings.Contains(shown, "s3cret") || !strings.Contains(shown, "heartbeat failed") {
		t.Errorf("%v\n%s", err, shown)
	}
}
