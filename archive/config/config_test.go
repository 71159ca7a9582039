package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"mqttdb/archive"
	"mqttdb/archive/config"
	"mqttdb/archive/file"
	"mqttdb/archive/image"
	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path, text string) archive.Config {
	t.Helper()
	loaded, _, err := config.Load(write(t, path, text))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

const everyKey = `stateDir: state
archivers:
  - name: door
    batch: 50
    flush: 250ms
    drain: 0
    maxPayload: 1MiB
    source:
      broker: mqtts://cams.example
      topics: ["cam/+/jpeg", $db/doc/#]
      username: 007
      password: ${CAM_PASS}$${x}
      clientId: door-1
      tls: {insecure: yes}
      connectTimeout: 5s
      keepAlive: 1m
      qos: ${QOS}
      cleanStart: True
      start: now
      retained: keep
      will: {topic: gone, payloadBase64: AP8=, qos: 2, retain: true}
      receiveBuffer: 16
      spoolMax: 2GB
      meta: true
    publish: {broker: "ws://hub.example", topic: copy/#, retain: true}
    heartbeat: {url: "https://up.example/x", interval: 30s, threshold: 2d, healthPort: 8099, healthBind: 0.0.0.0}
    file: {dir: ../out, format: csv, maxBytes: 4096}
`

func TestEveryKey(t *testing.T) {
	t.Setenv("CAM_PASS", `a: "b" # ${c}`)
	t.Setenv("QOS", "2")
	dir := t.TempDir()
	path := filepath.Join(dir, "a.yaml")
	files := file.DefaultConfig()
	files.Dir, files.Format = sink.Path(filepath.Join(filepath.Dir(dir), "out")), "csv"
	want := archive.Archiver{
		Name: "door", Origin: path + ":3", Sink: &files, Batch: 50, Flush: 250 * time.Millisecond, MaxPayload: 1 << 20,
		Source: archive.Source{
			Connection: archive.Connection{
				Broker: "mqtts://cams.example", Username: "007", Password: `a: "b" # ${c}${x}`, ClientID: "door-1",
				TLS: sink.TLS{Insecure: true}, ConnectTimeout: 5 * time.Second, KeepAlive: time.Minute,
			},
			Topics: []string{"cam/+/jpeg", "$db/doc/#"}, Start: "now", Retained: "keep", QoS: 2, CleanStart: true,
			Will:          &archive.Will{Topic: "gone", PayloadBase64: "AP8=", QoS: 2, Retain: true},
			ReceiveBuffer: 16, SpoolMax: 2e9, Meta: true,
		},
		Publish: &archive.Publish{
			Broker: "ws://hub.example", ConnectTimeout: 30 * time.Second, KeepAlive: 20 * time.Second,
			Topic: "copy/#", QoS: 1, Retain: true,
		},
		Heartbeat: archive.Heartbeat{
			URL: "https://up.example/x", Interval: 30 * time.Second, Threshold: 48 * time.Hour, HealthPort: 8099, HealthBind: "0.0.0.0",
		},
	}
	files.MaxBytes = new(want.MaxPayload / 256)
	for form, text := range map[string]string{
		"plain":   everyKey,
		"Windows": "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"UTF-16":  "\xff\xfe" + strings.Join(strings.Split(everyKey, ""), "\x00") + "\x00",
		"closed":  everyKey + "---\n",
	} {
		got := load(t, path, text)
		if !reflect.DeepEqual(got, archive.Config{StateDir: filepath.Join(dir, "state"), Archivers: []archive.Archiver{want}}) {
			t.Errorf("%s:\n got %+v\nwant %+v", form, got.Archivers[0], want)
		}
	}
}

func TestSinksAnchorsAndRoutes(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "old.lot"), "DEFINE ROUTE Disk WITH TYPE FILE_STORAGE\n ADD FILE_STORAGE_CONFIG\n  WITH STORAGE_DIR \"old\"\n")
	loaded := load(t, filepath.Join(dir, "a.yaml"), `routes: old.lot
stateDir: ~/state
archivers:
  - name: rooms
    source: &plant {broker: plant.example, topics: room/#}
    influx: {url: "http://db.example", version: 1, bucket: b, measurement: m, timeKeys: [], keys: {a.b: {as: tag}}}
  - name: door
    source: {<<: *plant, topics: [cam]}
    image: {dir: pictures, thumbnail: 1280x720, maxAge: 3}
`)
	if home, err := os.UserHomeDir(); err == nil && loaded.StateDir != filepath.Join(home, "state") {
		t.Errorf("stateDir is %s", loaded.StateDir)
	}
	got := loaded.Archivers
	rooms, door := got[0].Sink.(*influx.Config), got[1].Sink.(*image.Config)
	if rooms.Version != "1" || rooms.TimeKeys == nil || rooms.Keys["a.b"].As != "tag" || rooms.Retries != 2 || got[0].Publish != nil {
		t.Errorf("rooms is %+v", rooms)
	}
	if door.Thumbnail.Height != 720 || door.MaxAge != image.Hours(3*time.Hour) || got[1].Source.Broker != "plant.example" || got[1].Source.Topics[0] != "cam" {
		t.Errorf("door is %+v from %+v", door, got[1].Source)
	}
	if len(got) != 3 || got[2].Sink.(*file.Config).Dir != sink.Path(filepath.Join(dir, "old")) {
		t.Errorf("the archivers are %+v", got)
	}
}

func TestDefaultBatchFollowsTheSink(t *testing.T) {
	loaded := load(t, filepath.Join(t.TempDir(), "a.yaml"), `archivers:
  - {name: a, file: {dir: out}}
  - {name: b, image: {dir: pictures}}
  - {name: c, file: {dir: out}, batch: 1000}
  - {name: d, file: {dir: out, pattern: "{id}.{ext}"}}
  - {name: e, file: {dir: out, pattern: "{topic}/%Y.{ext}"}}
  - {name: f, file: {dir: out, maxRecords: 1}}
`)
	for i, want := range []int{10_000, 1000, 1000, 1000, 1000, 1000} {
		if a := loaded.Archivers[i]; a.Batch != want {
			t.Errorf("the batch of %s is %d", a.Name, a.Batch)
		}
	}
}

func TestWarningsSayWhyRoutesGiveNoArchiver(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "old.lot"), "DEFINE ROUTE Disk WITH TYPE FILESTORAGE")
	_, warnings, err := config.Load(write(t, filepath.Join(dir, "a.yaml"), "routes: old.lot"))
	if err == nil || len(warnings) != 1 || !strings.Contains(warnings[0], "FILESTORAGE Disk is skipped") {
		t.Errorf("got %v and %q", err, warnings)
	}
}

func TestErrorsNameFileLineAndAcceptedValues(t *testing.T) {
	const start = "archivers:\n- name: a\n  file: {dir: out}\n"
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"", 1, "no archiver"},
		{"statedir: x", 1, `unknown key "statedir"; the keys here are stateDir, routes, archivers`},
		{"- a", 1, "key: value"},
		{start + "\tbatch: 1", 4, "not valid YAML"},
		{"archivers:\n- name: a\n  file:\n\tdir: out", 4, "not tabs"},
		{start + "  name: b", 4, "already defined"},
		{start + "---\nstateDir: x", 4, "second document"},
		{start + "  source:\n    topic: a", 5, `source: unknown key "topic"; the keys here are broker, username`},
		{start + "  source:\n    password: #s3cret", 5, "needs quotes"},
		{start + "  source:\n    password: *s3cret", 1, "needs quotes"},
		{start + "  source:\n    password: {s3cret}", 5, "needs quotes"},
		{start + "  source:\n    password: ${NOT_SET_ANYWHERE}", 5, "${NOT_SET_ANYWHERE} is not set"},
		{start + "  source:\n    broker: http://u:s3cret@h", 5, "mqtts://"},
		{start + "  source:\n    topics: [a/#/b]", 5, "last level"},
		{start + "  source:\n    topics: []", 5, "at least one"},
		{start + "  source:\n    qos: 3", 5, "0, 1 or 2"},
		{start + "  source:\n    qos: 256", 5, "out of range"},
		{start + "  source:\n    retained: all", 5, "changed, skip, keep"},
		{start + "  source:\n    start: later", 5, "snapshot, now"},
		{start + "  source:\n    meta: maybe", 5, "true or false"},
		{start + "  source:\n    receiveBuffer: 0", 5, "from 1"},
		{start + "  source:\n    spoolMax: lots", 5, "16MiB"},
		{start + "  source:\n    broker: mqtts://h\n    tls: {ca: none.pem}", 6, "none.pem"},
		{start + "  source:\n    will:\n      topic: a\n      payloadBase64: '!'", 7, "base64"},
		{start + "  source:\n    will: {payload: a}", 5, "source.will.topic"},
		{start + "  flush: 5", 4, "10s"},
		{start + "  batch: many", 4, "whole number"},
		{start + "  heartbeat: {url: up.example/s3cret}", 4, "https://"},
		{start + "  publish: {qos: 1}", 4, "publish.topic"},
		{start + "  source: {topics: a/+}\n  publish: {topic: b/+/+}", 5, "more wildcards"},
		{start + "  source: {topics: a/+}\n  publish: {topic: a/#}", 5, "its input from its output"},
		{start + "  image: {dir: x}", 2, "exactly one of file, influx, image"},
		{"archivers:\n- name: ../a\n  file: {dir: out}", 2, "letters"},
		{"archivers:\n- name: a\n  file:\n    dir: out\n    format: xml", 5, "file.format: must be one of jsonl, json, csv"},
		{"archivers:\n- name: a\n  file:\n    format: csv", 3, "file.dir"},
		{start + "- file: {dir: other}\n  name: A", 5, `taken by archiver "a" at `},
		{start + "- name: b\n  file: {dir: ./out/, table: a}", 4, `as does archiver "a"`},
		{start + "  heartbeat: {healthPort: 1}\n- name: b\n  file: {dir: out}\n  heartbeat: {healthPort: 1}", 7, "healthPort: is taken"},
		{start + "  source: {clientId: c}\n- name: b\n  file: {dir: out}\n  source: {clientId: c}", 7, "clientId: is taken"},
	} {
		path := write(t, filepath.Join(t.TempDir(), "a.yaml"), c.text)
		_, _, err := config.Load(path)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, fmt.Sprintf("%s:%d: ", path, c.line)) || !strings.Contains(got, c.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%q\ngave %s\nwant line %d and %q", c.text, got, c.line, c.want)
		}
	}
}

func TestExamplesInTheManualLoad(t *testing.T) {
	manual, err := os.ReadFile("../../docs/archivers.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("INFLUX_TOKEN", "t")
	t.Setenv("CAM_PASS", "p")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(examples) == 0 {
		t.Fatal("there is no example")
	}
	for _, example := range examples {
		load(t, filepath.Join(t.TempDir(), "a.yaml"), example[1])
	}
}
