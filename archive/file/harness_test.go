package file

import (
	"context"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"mqttdb/archive/sink"
)

var noon = time.Date(2026, 3, 4, 12, 5, 6, 789_123_400, time.UTC)

// failer is a test, a benchmark or a run of a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// archiver drives a sink as the pipeline does.
type archiver struct {
	t          failer
	config     Config
	home       string
	sink       sink.Sink
	checkpoint []byte
}

// start opens a sink that writes no timestamps, unless change says so.
func start(t testing.TB, change func(*Config)) *archiver {
	a := newArchiver(t, t.TempDir(), change)
	t.Cleanup(func() { must(t, a.sink.Close()) })
	a.restart()
	return a
}

func newArchiver(t failer, home string, change func(*Config)) *archiver {
	a := &archiver{t: t, config: DefaultConfig(), home: home}
	a.config.Dir, a.config.Timestamp = sink.Path(filepath.Join(home, "out")), false
	change(&a.config)
	return a
}

func (a *archiver) restart() {
	a.t.Helper()
	if a.sink != nil {
		must(a.t, a.sink.Close())
	}
	var err error
	a.sink, err = a.config.New(sink.Env{Name: "a", StateDir: filepath.Join(a.home, "state"), Logger: slog.New(slog.DiscardHandler)})
	must(a.t, err)
	a.checkpoint, err = a.sink.Open(a.checkpoint)
	must(a.t, err)
}

func (a *archiver) write(records ...sink.Record) []sink.Reject {
	a.t.Helper()
	result, err := a.sink.Write(context.Background(), records)
	must(a.t, err)
	a.checkpoint = result.Checkpoint
	return result.Rejects
}

// writeUnsaved writes a batch whose checkpoint is then lost.
func (a *archiver) writeUnsaved(records ...sink.Record) {
	a.t.Helper()
	saved := a.checkpoint
	a.write(records...)
	a.checkpoint = saved
}

func (a *archiver) publish(payloads ...string) []sink.Reject {
	a.t.Helper()
	return a.write(messages(payloads...)...)
}

func messages(payloads ...string) []sink.Record {
	var records []sink.Record
	for _, payload := range payloads {
		records = append(records, sink.Record{Topic: "t", Payload: payload, Time: noon})
	}
	return records
}

func (a *archiver) path(name string) string { return filepath.Join(string(a.config.Dir), name) }

func (a *archiver) put(name, text string) {
	a.t.Helper()
	must(a.t, os.WriteFile(a.path(name), []byte(text), 0o600))
}

type files map[string]string

func (a *archiver) files() files {
	a.t.Helper()
	found, dir := files{}, os.DirFS(a.path(""))
	must(a.t, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(dir, name)
		found[name] = string(text)
		return err
	}))
	return found
}

func (a *archiver) expect(want files) {
	a.t.Helper()
	if got := a.files(); !maps.Equal(got, want) {
		a.t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func format(name string) func(*Config) { return func(c *Config) { c.Format = name } }
