package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"mqttdb/db"
	"mqttdb/internal/child"
	"mqttdb/internal/testbed"
	"mqttdb/js"
	"mqttdb/mqttapi/transport"
	"mqttdb/store"
)

func TestMain(m *testing.M) {
	js.ServeIfWorker()
	os.Exit(m.Run())
}

// output collects what a run prints.
type output struct{ child.Output }

func (o *output) await(t *testing.T, part string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if !strings.Contains(o.String(), part) {
			return fmt.Errorf("want %q in:\n%s", part, o)
		}
		return nil
	})
}

// startServing runs the program in this process, until stop or the end of the test.
func startServing(t *testing.T, args ...string) (out *output, stop func()) {
	t.Helper()
	out = &output{}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, append(args, "--web-disable"), nil, out, out); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	out.await(t, "documents in")
	return out, stop
}

func TestHelpAndVersion(t *testing.T) {
	for arg, wants := range map[string][]string{
		"--help":    {"-u, --url", "--listen", "$MQTTDB_DATA_DIR", `--name="$db"`, "serve"},
		"--version": {"mqttdb "},
	} {
		var out output
		if err := run(t.Context(), []string{arg}, nil, &out, &out); err != nil {
			t.Fatal(err)
		}
		for _, want := range wants {
			out.await(t, want)
		}
	}
}

func TestBadFlags(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = taken.Close() })
	for flags, want := range map[string]string{
		"--url mqtt://localhost:1 --listen 127.0.0.1:0": "either --url",
		"--url http://me:secret@localhost:1":            "must start with mqtt://",
		"--url localhost:1 --insecure":                  "mqtts://",
		"--name a/#":                                    "--name",
		"--max-document 1GiB":                           "at most 250MiB",
		"--log-size much":                               "--log-size",
		"-s 0":                                          "--script-timeout",
		"-v loud":                                       "--verbosity",
		"--unknown":                                     "see mqttdb --help",
		"--listen " + taken.Addr().String():             taken.Addr().String(),
	} {
		var out output
		args := append(strings.Fields(flags), "-x", "--data-dir", t.TempDir(), "--local-broker", testbed.FreeAddr(t))
		got := fmt.Sprint(run(t.Context(), args, nil, &out, &out))
		if !strings.Contains(got, want) || strings.Contains(got+out.String(), "secret") {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}

func TestVariablesAndShortFlags(t *testing.T) {
	broker := testbed.StartMosquitto(t)
	t.Setenv("MQTTDB_URL", "mqtt://me:secret@"+broker.Addr)
	t.Setenv("MQTTDB_DATA_DIR", t.TempDir())
	t.Setenv("MQTTDB_MAX_DOCUMENT", "1KiB")
	t.Setenv("MQTTDB_NAME", "overruled")
	out, _ := startServing(t, "-n", "site", "-v", "debug", "-w", "1", "-s", "500", "-r", "-p", "8093", "-i", "127.0.0.1")

	c := testbed.Connect(t, broker.Addr).Subscribe("site/#")
	c.Expect("site/connected", "2")
	c.Publish("site/set/a", `{"pad":"`+strings.Repeat("x", 2000)+`"}`)
	if got := c.Next("site/error/set/a").Payload; !strings.Contains(got, "too_large") {
		t.Errorf("got %s", got)
	}
	if strings.Contains(out.String(), "secret") {
		t.Errorf("the password shows in:\n%s", out)
	}
}

func TestLaterStartsKeepToTheFirstBroker(t *testing.T) {
	broker := testbed.StartMosquitto(t)
	joining := []string{"--local-broker", broker.Addr, "--data-dir", t.TempDir()}
	out, stop := startServing(t, joining...)
	out.await(t, "joining the broker at "+broker.URL())
	stop()

	broker.Stop()
	out, stop = startServing(t, "--local-broker", broker.Addr, "--data-dir", t.TempDir())
	out.await(t, "listening on "+broker.URL())
	out.await(t, `mqttdb set hello '{"from":"me"}' --url `+broker.Addr)
	testbed.Connect(t, broker.Addr).Subscribe("$db/connected").Expect("$db/connected", "2")
	stop()

	startServing(t, joining...)
	broker.Start()
	testbed.Connect(t, broker.Addr).Subscribe("$db/connected").Expect("$db/connected", "2")
}

func TestFlagsAsMqttDBTookThem(t *testing.T) {
	addr := testbed.FreeAddr(t)
	startServing(t, "--listen", addr, "--data-dir", t.TempDir(), "-n=site", "-r", "false", "-x", "true", "--scriptTimeout", "500", "--webPort=0")
	c := testbed.Connect(t, addr)
	c.Publish("site/set/a", "{}")
	c.Subscribe("site/doc/a").Next("site/doc/a")

	if got := respell([]string{"get", "--retainDisable", "true", "--", "-x"}); strings.Join(got, " ") != "get --retain-disable=true -- -x" {
		t.Errorf("got %q", got)
	}
}

// brokenDisk is a store whose writes fail.
type brokenDisk struct{ store.Store }

func (brokenDisk) Put(string, []byte) error { return syscall.EIO }

func TestFailedWriteEndsTheServer(t *testing.T) {
	var out output
	a := &app{Name: "$db", DataDir: t.TempDir(), stdout: &out, log: slog.New(slog.DiscardHandler)}
	addr := testbed.FreeAddr(t)
	topics, nameErr := transport.NewTopics(a.Name)
	storage, err := store.Open(a.dir(), store.Options{})
	if err := errors.Join(nameErr, err); err != nil {
		t.Fatal(err)
	}
	database, err := db.Open(brokenDisk{storage}, db.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = database.Close(), storage.Close() })
	ended := make(chan error, 1)
	go func() {
		ended <- (&serveCmd{Listen: []string{addr}, WebDisable: true}).serve(t.Context(), a, topics, database)
	}()
	out.await(t, "documents in")

	c := testbed.Connect(t, addr).Subscribe("$db/#")
	c.Expect("$db/connected", "2")
	c.Paho.Publish("$db/set/a", 0, false, "{}")
	if got := c.Next("$db/error/set/a").Payload; !strings.Contains(got, "unavailable") {
		t.Errorf("got %s", got)
	}
	c.Expect("$db/connected", "0")
	if err := <-ended; !errors.Is(err, syscall.EIO) {
		t.Errorf("it ended with %v", err)
	}
}
