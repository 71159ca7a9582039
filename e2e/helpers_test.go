package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
)

// onBothBrokers runs a test in parallel with the others, on servers that are not yet started.
func onBothBrokers(t *testing.T, test func(*testing.T, *testbed.Server), mosquittoSettings ...string) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		test(t, testbed.NewServer(t, broker))
	}, mosquittoSettings...)
}

// settle returns once c, which is subscribed to doc/#, has what its earlier commands published.
// It leaves a message on a topic that starts with markers.
func settle(c *testbed.Client) {
	topic := markers + rand.Text()
	c.Send(strings.Replace(topic, "$db/", "$db/get/", 1), "")
	c.Next(topic)
}

const markers = "$db/doc/marker/"

// refusal runs a server that must not start, and returns what it said.
func refusal(t *testing.T, s *testbed.Server) string {
	t.Helper()
	p := testbed.Start(t, s.Command())
	if code := p.Wait(); code != 1 {
		t.Fatalf("exit code %d, want 1", code)
	}
	return p.Log()
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in: %s", part, text)
		}
	}
}

// holds requires each wanted topic in got, with that payload.
func holds(t *testing.T, got, want map[string]string) {
	t.Helper()
	for topic, payload := range want {
		if got[topic] != payload {
			t.Fatalf("%s: got %.200q, want %.200q", topic, got[topic], payload)
		}
	}
}

// outcome is the result or the error of a view's payload.
func outcome(payload string) string {
	var view struct{ Result, Error json.RawMessage }
	if err := json.Unmarshal([]byte(payload), &view); err != nil {
		return fmt.Sprintf("no view: %q", payload)
	}
	return string(view.Result) + string(view.Error)
}

func awaitResult(c *testbed.Client, view, result string) {
	c.Await("$db/view/"+view, func(m testbed.Message) bool { return outcome(m.Payload) == result })
}

// readTree returns the content of each file below dir.
func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

// noise returns a document of about that size, which does not compress.
func noise(size int) string {
	bytes := make([]byte, size*3/4)
	_, _ = rand.Read(bytes) // never fails
	doc, _ := json.Marshal(map[string][]byte{"noise": bytes})
	return string(doc)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
