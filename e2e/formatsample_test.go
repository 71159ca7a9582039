package e2e

import (
	"archive/zip"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"mqttdb/internal/testbed"
	"mqttdb/store"
)

var keepSample = flag.Bool("keep-sample", false, "write the sample of a new storage format to testdata")

const sampleArchivers = `archivers:
  - {name: documents, flush: 10ms, file: {dir: out}}
  - {name: sensors, flush: 10ms, source: {topics: ["sensor/#"]}, file: {dir: out}}
`

// TestWritesASample keeps the recipe working for the day that the format changes.
func TestWritesASample(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if *keepSample {
		dir = sampleDir(store.Format)
		must(t, os.Mkdir(dir, 0o755)) // a sample is never replaced
	}
	s := testbed.NewServer(t, nil)
	must(t, os.WriteFile(filepath.Join(s.Dir, "archivers.yaml"), []byte(sampleArchivers), 0o600))
	writeSampleCheckpoint(t, s)
	writeSampleLog(t, s)
	s.Restart() // which stores the exact _rev of each view
	requireSampleLog(t, requireSample(t, s))
	succeed(t, "backup", filepath.Join(dir, "backup"), "--url", s.Addr)
	s.Stop()

	file, err := os.Create(filepath.Join(dir, "data.zip"))
	must(t, err)
	packed := zip.NewWriter(file)
	must(t, errors.Join(packed.AddFS(os.DirFS(s.Dir)), packed.Close(), file.Close()))
}

// writeSampleCheckpoint makes revisions 1 to 7, and waits until they have aged out of the log.
func writeSampleCheckpoint(t *testing.T, s *testbed.Server) {
	s.Args = sampleArgs(s, "1s")
	s.Start()
	c := s.Connect(sampleReplies)
	request(t, c,
		`{"op":"schema","id":"device","filter":"dev/+","schema":{"required":["room"]}}`,
		`{"op":"set","id":"dev/lamp","doc":{"room":"hall","watts":12}}`,
		`{"op":"set","id":"dev/heater","doc":{"room":"barn","watts":900}}`,
		`{"op":"set","id":"dev/old","doc":{"room":"attic","watts":1}}`,
		`{"op":"set","id":"7","doc":{"big":12345678901234567890,"spelt":1.50}}`,
		fmt.Sprintf(`{"op":"set","id":"lease","doc":{},"ttl":%.0f}`, sampleTTL.Seconds()),
		`{"op":"set","id":"gone","doc":{}}`,
		`{"op":"delete","id":"gone"}`,
		`{"op":"define","id":"order","query":{"map":"emit(this._id)"}}`,
		`{"op":"define","id":"power","query":{"filter":"dev/+","map":"emit(this.room, this.watts)","reduce":"_sum"}}`,
		`{"op":"define","id":"dropped","query":{"map":"emit(1)"}}`,
	)
	testbed.Eventually(t, func() error {
		if reply := ask(c, `{"op":"changes","since":6}`); reply.Get("error").Str != "gone" {
			return fmt.Errorf("the log is not trimmed: %s", reply.Raw)
		}
		return nil
	})
	s.Stop()
}

// writeSampleLog makes the other revisions and the broker's state, and leaves the server running.
func writeSampleLog(t *testing.T, s *testbed.Server) {
	s.Args = sampleArgs(s, "1h")
	s.Start()
	awaitArchived(s, map[string]int64{"sensors": 0})
	c := s.Connect(sampleReplies)
	request(t, c,
		`{"op":"extend","id":"dev/lamp","doc":{"on":true}}`,
		`{"op":"batch","ops":[{"op":"prop","id":"dev/lamp","method":"inc","prop":"watts","val":3},{"op":"delete","id":"dev/old"},
			{"op":"set","id":"notes","doc":{"text":"`+sampleText+`","noise":"`+fixedNoise()+`"}},
			{"op":"set","id":"dev/fan","doc":{"room":"barn","watts":40}}]}`,
		`{"op":"define","id":"dropped","query":null}`,
		`{"op":"view","id":"order"}`,
		`{"op":"view","id":"power"}`,
	)
	testbed.Connect(t, s.Addr, sampleSession).Subscribe("note/#").Close()
	c.Publish("note/1", "queued")
	c.PublishRetained("sensor/outside", "4.5")
	awaitArchived(s, map[string]int64{"documents": sampleRev, "sensors": 1})
}

func request(t *testing.T, c *testbed.Client, requests ...string) {
	t.Helper()
	for _, r := range requests {
		requireReply(t, c, r, "ok", "true")
	}
}

// fixedNoise does not compress, so its commit is large enough for badger's value log.
func fixedNoise() string {
	noise := make([]byte, 1024)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	return hex.EncodeToString(noise)
}
