package e2e

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/testbed"
	"mqttdb/store"
)

// What every sample holds. TestWritesASample shows how it came about.
const (
	sampleRev = 12
	sampleTTL = 99 * 365 * 24 * time.Hour
)

var (
	sampleText = strings.Repeat("größer 😀 ", 200)

	sampleTopics = map[string]string{
		"$db/doc/7":          `{"big":12345678901234567890,"spelt":1.50,"_id":"7","_rev":0}`,
		"$db/doc/dev/lamp":   `{"room":"hall","watts":15,"on":true,"_id":"dev/lamp","_rev":2}`,
		"$db/doc/dev/heater": `{"room":"barn","watts":900,"_id":"dev/heater","_rev":0}`,
		"$db/doc/dev/fan":    `{"room":"barn","watts":40,"_id":"dev/fan","_rev":0}`,
		"$db/doc/lease":      `{"_id":"lease","_rev":0}`,
		"$db/doc/notes":      `{"text":"` + sampleText + `","noise":"` + fixedNoise() + `","_id":"notes","_rev":0}`,

		"$db/view/order":       `{"_id":"order","_rev":1,"result":["7","dev/lamp","dev/heater","lease","notes","dev/fan"],"length":6}`,
		"$db/view/power":       `{"_id":"power","_rev":1,"result":[{"key":"barn","value":940},{"key":"hall","value":15}],"length":2}`,
		"$db/group/power/barn": "940",
		"$db/group/power/hall": "15",
	}
)

// onEachSample runs a test on a file of every format so far.
func onEachSample(t *testing.T, file string, test func(t *testing.T, path string)) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { test(t, filepath.Join(sampleDir(format), file)) })
	}
}

func sampleDir(format int) string { return fmt.Sprint("../testdata/format", format) }

func TestOpensTheDataOfEveryFormat(t *testing.T) {
	onEachSample(t, "data.zip", func(t *testing.T, path string) {
		s := testbed.NewServer(t, nil)
		packed, err := zip.OpenReader(path)
		must(t, err)
		must(t, os.CopyFS(s.Dir, packed))
		must(t, packed.Close())
		s.Args = sampleArgs(s, "1000000h") // the history must outlast the calendar
		s.Start()

		c := requireSample(t, s)
		requireSampleLog(t, c)
		requireSampleSession(t, s, c)
		requireSampleArchivers(t, s, c)
		s.Stop()
		requireSampleLeftovers(t, s, true)
	})
}

func TestRestoresTheBackupOfEveryFormat(t *testing.T) {
	onEachSample(t, "backup", func(t *testing.T, path string) {
		s := testbed.NewServer(t, nil)
		succeed(t, "restore", path, "--data-dir", s.Dir)
		s.Start()
		requireSample(t, s)
		s.Stop()
		requireSampleLeftovers(t, s, false)
	})
}

// requireSample checks what a data directory and a backup have in common, and returns a client for ask.
func requireSample(t *testing.T, s *testbed.Server) *testbed.Client {
	got := testbed.Retained(t, s.Addr, "$db/#")
	holds(t, got, sampleTopics)
	for topic := range got {
		if kind := strings.Split(topic, "/")[1]; sampleTopics[topic] == "" && (kind == "doc" || kind == "view" || kind == "group") {
			t.Errorf("%s is back", topic)
		}
	}
	c := s.Connect(sampleReplies)
	requireReply(t, c, `{"op":"get","id":"7"}`, "rev", fmt.Sprint(sampleRev))
	requireReply(t, c, `{"op":"set","id":"dev/bad","doc":{}}`, "error", `"schema"`)
	return c
}

func requireSampleLog(t *testing.T, c *testbed.Client) {
	requireReply(t, c, `{"op":"changes","since":0}`, "error", `"gone"`) // so the start came from a checkpoint
	requireReply(t, c, `{"op":"changes","since":7}`, "changes.#.id", `["dev/lamp","dev/lamp","dev/old","notes","dev/fan"]`)
	requireReply(t, c, `{"op":"history","id":"dev/lamp"}`, "changes.#.doc._rev", `[2,1]`)
	requireReply(t, c, `{"op":"history","id":"dev/old"}`, "changes.#.doc", `[null]`)
}

func requireSampleSession(t *testing.T, s *testbed.Server, c *testbed.Client) {
	holds(t, testbed.Retained(t, s.Addr, "sensor/#"), map[string]string{"sensor/outside": "4.5"})
	away := testbed.Connect(t, s.Addr, sampleSession)
	away.Expect("note/1", "queued")
	c.Publish("note/2", "still subscribed")
	away.Expect("note/2", "still subscribed")
}

// requireSampleArchivers sees each archiver go on where it was, without a gap or a repeat.
func requireSampleArchivers(t *testing.T, s *testbed.Server, c *testbed.Client) {
	c.Publish("$db/set/later", "{}")
	c.Publish("sensor/outside", "5.5")
	awaitArchived(s, map[string]int64{"documents": sampleRev + 1, "sensors": 2})
	for file, want := range map[string][2]string{
		"documents.jsonl": {"..#._seq", "[1,2,3,4,5,6,7,8,9,10,11,12,13]"},
		"sensors.jsonl":   {"..#._value", "[4.5,5.5]"},
	} {
		lines, err := os.ReadFile(filepath.Join(s.Dir, "out", file))
		must(t, err)
		if got := gjson.GetBytes(lines, want[0]).Raw; got != want[1] {
			t.Errorf("%s has %s, want %s", file, got, want[1])
		}
	}
}

// requireSampleLeftovers checks in the stopped database what no request shows.
func requireSampleLeftovers(t *testing.T, s *testbed.Server, tombstones bool) {
	storage, err := store.Open(store.Dir(s.Dir, s.Name), store.Options{})
	must(t, err)
	defer func() { must(t, storage.Close()) }()
	database, err := db.Open(storage, db.Options{})
	must(t, err)
	defer func() { must(t, database.Close()) }()

	state := database.Snapshot()
	if at := time.UnixMilli(state.Docs().Get("lease").Expires); at.Year() < 2120 || time.Until(at) > sampleTTL {
		t.Errorf("the lease expires at %s", at)
	}
	if tombstones && (!state.Deleted(db.Docs, "dev/old") || !state.Deleted(db.Queries, "dropped")) {
		t.Error("a deletion is forgotten, so an outside broker would keep its topic")
	}
}

const sampleReplies = "$db/res/sample"

func ask(c *testbed.Client, request string) gjson.Result {
	c.Publish("$db/req/sample", request)
	return gjson.Parse(c.Next(sampleReplies).Payload)
}

func requireReply(t *testing.T, c *testbed.Client, request, path, want string) {
	t.Helper()
	if reply := ask(c, request); reply.Get(path).Raw != want {
		t.Fatalf("%.200s: want %s at %s, got %.500s", request, want, path, reply.Raw)
	}
}

func sampleArgs(s *testbed.Server, logAge string) []string {
	return []string{"--config", filepath.Join(s.Dir, "archivers.yaml"), "--log-age", logAge}
}

func sampleSession(o *mqtt.ClientOptions) { o.SetClientID("away").SetCleanSession(false) }

func awaitArchived(s *testbed.Server, counts map[string]int64) {
	c := s.Connect("$db/archiver/+")
	defer c.Close()
	for name, count := range counts {
		c.Await("$db/archiver/"+name, func(m testbed.Message) bool {
			return gjson.Get(m.Payload, "archived").Int() == count && gjson.Get(m.Payload, "connected").Bool()
		})
	}
}

// succeed runs a command of the program to its end.
func succeed(t *testing.T, args ...string) {
	t.Helper()
	if code := testbed.Start(t, testbed.Command(t, args...)).Wait(); code != 0 {
		t.Fatalf("mqttdb %s: exit code %d", args[0], code)
	}
}
