package testbed_test

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
)

func TestMosquittoForgetsOverARestart(t *testing.T) {
	m := testbed.StartMosquitto(t)
	c := testbed.Connect(t, m.Addr).Subscribe("a/#")
	c.PublishRetained("a/1", "kept")
	c.Publish("a/2", "passing")
	c.Expect("a/2", "passing")
	c.Expect("a/1", "kept")
	if got := testbed.Retained(t, m.URL(), "#"); !maps.Equal(got, map[string]string{"a/1": "kept"}) {
		t.Errorf("retained: %v", got)
	}
	m.Restart()
	if got := testbed.Retained(t, m.Addr, "#"); len(got) > 0 {
		t.Errorf("retained after the restart: %v", got)
	}
}

func TestFreeAddrIsNotGivenTwice(t *testing.T) {
	given := map[string]bool{}
	for range 600 { // by chance alone, about nine of these would be the same
		addr := testbed.FreeAddr(t)
		if given[addr] {
			t.Fatalf("%s was given twice", addr)
		}
		given[addr] = true
	}
}

// The outcome under test is that of a test, so it runs in a process of its own.
func TestOutcomes(t *testing.T) {
	switch os.Getenv("OUTCOME") {
	case "missing":
		testbed.Need(t, "no-such-program")
		return
	case "race":
		testbed.Start(t, exec.Command("echo", "WARNING: DATA RACE")).Wait()
		return
	}
	for _, c := range []struct{ outcome, ci, verdict, cause string }{
		{"missing", "", "--- SKIP", "no-such-program is not installed"},
		{"missing", "true", "--- FAIL", "no-such-program is not installed"},
		{"race", "", "--- FAIL", "echo has a data race"},
	} {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestOutcomes$")
		cmd.Env = append(os.Environ(), "OUTCOME="+c.outcome, "CI="+c.ci)
		out, _ := cmd.CombinedOutput()
		if !strings.Contains(string(out), c.verdict) || !strings.Contains(string(out), c.cause) {
			t.Errorf("%+v:\n%s", c, out)
		}
	}
}
