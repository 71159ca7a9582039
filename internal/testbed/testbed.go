// Package testbed gives tests real parts: a private mosquitto, an MQTT client and the
// mqttdb binary. Whatever it starts ends with the test, and shows its log if the test failed.
package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"mqttdb/internal/child"
)

// Patience is how long every wait in this package lasts before it fails the test.
const Patience = child.Patience

// Need returns the path of a program. Without it the test is skipped, or fails if CI is set.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := child.Find(program)
	if err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	return path
}

// FreeAddr returns "127.0.0.1:port". No other test gets that port until this one ends.
func FreeAddr(t testing.TB) string {
	t.Helper()
	addr, release, err := child.ReserveAddr()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return addr
}

// Eventually calls check until it returns nil, and fails with its last error after Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Start runs any program until the end of the test. A data race in it fails the test.
func Start(t testing.TB, cmd *exec.Cmd) *child.Process {
	t.Helper()
	p, err := child.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	supervise(t, filepath.Base(cmd.Path), p)
	return p
}

func supervise(t testing.TB, name string, p *child.Process) {
	t.Cleanup(func() {
		const shown = 8 << 10
		p.End(os.Kill)
		switch log := p.Log(); {
		case p.Raced():
			t.Errorf("%s has a data race:\n%s", name, log)
		case t.Failed() && len(log) > 2*shown: // a panic is told at the start of a long trace
			t.Logf("log of %s:\n%s\n[...]\n%s", name, log[:shown], log[len(log)-shown:])
		case t.Failed():
			t.Logf("log of %s:\n%s", name, log)
		}
	})
}
