package route_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"mqttdb/archive"
	"mqttdb/archive/config"
	"mqttdb/db"
	"mqttdb/internal/mqttconn"
	"mqttdb/internal/testbed"
	"mqttdb/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// example returns the code block of the manual that starts with a text.
func example(t *testing.T, start string) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/archive-files.md")
	must(t, err)
	block := regexp.MustCompile("```\\w*\n(" + start + "[^`]*)```").FindSubmatch(manual)
	if block == nil {
		t.Fatalf("the manual has no example that starts with %s", start)
	}
	return string(block[1])
}

// awaitFile waits for a file that equals want, but for its times.
func awaitFile(t *testing.T, pattern, want string) {
	t.Helper()
	times := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]{12}Z`)
	testbed.Eventually(t, func() error {
		names, _ := filepath.Glob(pattern)
		if len(names) == 0 {
			return errors.New("no file matches " + pattern)
		}
		got, err := os.ReadFile(names[0])
		if times.ReplaceAllString(string(got), "time") != times.ReplaceAllString(want, "time") {
			return errors.Join(err, fmt.Errorf("got %q, want %q", got, want))
		}
		return nil
	})
}

func TestTheManualsExamples(t *testing.T) {
	dir, broker := t.TempDir(), testbed.StartMosquitto(t)
	must(t, os.WriteFile(filepath.Join(dir, "plant.lot"), []byte(example(t, "DEFINE")), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(example(t, "archivers")+example(t, "routes")), 0o600))
	settings, _, err := config.Load(filepath.Join(dir, "a.yaml"))
	must(t, err)
	settings.StateDir = filepath.Join(dir, "state")

	disk, err := store.Open(filepath.Join(dir, "db"), store.Options{})
	must(t, err)
	database, err := db.Open(disk, db.Options{})
	must(t, err)
	client := testbed.Connect(t, broker.Addr).Subscribe("hall/#")
	client.PublishRetained("pump/7/flow", `{"litres":12.5}`)

	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		done <- archive.Run(ctx, settings, archive.Options{Logger: slog.New(slog.DiscardHandler), DB: database, Home: mqttconn.Options{URL: broker.URL()}})
	}()
	defer func() {
		stop()
		must(t, errors.Join(<-done, database.Close(), disk.Close()))
	}()

	must(t, database.Do(ctx, db.Request{Ops: []db.Op{{Kind: db.Set, ID: "lamp", Payload: []byte(`{"on":true,"color":{"hue":40}}`)}}}).Err)
	awaitFile(t, filepath.Join(dir, "archive", "history_*.csv"), example(t, "on,"))
	awaitFile(t, filepath.Join(dir, "sheets", "flow_*.csv"), "litres,_ts,_topic\n12.5,time,pump/7/flow\n")
	client.Expect("hall/7/flow", `{"litres":12.5}`)
}
