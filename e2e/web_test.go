package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
)

// webClient makes HTTP requests such as "PUT /api/docs/a {}".
type webClient struct {
	t              *testing.T
	addr           string
	name, password string
}

// openWeb gives a server that is not yet started an HTTP port.
func openWeb(t *testing.T, s *testbed.Server) webClient {
	addr := testbed.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	s.Args = append(s.Args, "--web-port", port)
	return webClient{t: t, addr: addr}
}

// open returns the status and the body, which can be read until the test ends.
func (w webClient) open(line string) (int, *bufio.Reader) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), testbed.Patience)
	w.t.Cleanup(cancel)
	parts := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(ctx, parts[0], "http://"+w.addr+parts[1], strings.NewReader(parts[2]))
	must(w.t, err)
	if request.Close = true; w.name != "" {
		request.SetBasicAuth(w.name, w.password)
	}
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // cancel closes it
	must(w.t, err)
	return response.StatusCode, bufio.NewReader(response.Body)
}

func (w webClient) do(line string) (status int, body string) {
	w.t.Helper()
	status, reader := w.open(line)
	text, err := io.ReadAll(reader)
	must(w.t, err)
	return status, string(text)
}

func (w webClient) awaitHealth(want int) {
	w.t.Helper()
	testbed.Eventually(w.t, func() error {
		if status, body := w.do("GET /healthz"); status != want {
			return fmt.Errorf("/healthz gives %d %s, want %d", status, body, want)
		}
		return nil
	})
}

// readUntil returns the lines of a stream up to the first that holds text.
func readUntil(t *testing.T, stream *bufio.Reader, text string) (lines string) {
	t.Helper()
	for !strings.Contains(lines, text) {
		line, err := stream.ReadString('\n')
		if lines += line; err != nil {
			t.Fatalf("no %s in %s: %v", text, lines, err)
		}
	}
	return lines
}

func TestHTTPAndMQTTShareOneDatabase(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := testbed.NewServer(t, broker, "--archive-dir", t.TempDir())
		web := openWeb(t, s)
		s.Start()
		web.awaitHealth(http.StatusOK)
		c := s.Connect("$db/doc/#")
		_, events := web.open("GET /api/events")
		web.do(`PUT /api/docs/a {"by":"http"}`)
		c.Expect("$db/doc/a", `{"by":"http","_id":"a","_rev":0}`)
		c.Publish("$db/set/b", `{"by":"mqtt"}`)
		readUntil(t, events, `"by":"mqtt"`)
		_, metrics := web.do("GET /metrics")
		mentions(t, metrics, "mqttdb_writes_total 2\n", "mqttdb_ready 1\n", "mqttdb_disk_free_bytes ", "mqttdb_archiver_lag{", "mqttdb_commit_seconds_count ")
		if broker != nil {
			broker.Stop()
			web.awaitHealth(http.StatusServiceUnavailable)
			broker.Start()
			web.awaitHealth(http.StatusOK)
		}

		s.Stop()
		_, err := io.ReadAll(events) // a stream that was cut off would give an error
		must(t, err)
		s.Start()
		_, events = web.open("GET /api/events?since=1")
		readUntil(t, events, `"by":"mqtt"`)
	})
}

func TestWebPortRefusals(t *testing.T) {
	t.Parallel()
	first := testbed.NewServer(t, nil)
	web := openWeb(t, first)
	first.Start()
	web.awaitHealth(http.StatusOK)
	second := testbed.NewServer(t, nil, first.Args...)
	second.Name, second.Dir = "other", first.Dir
	mentions(t, refusal(t, second), web.addr, "--web-port", "--web-disable")

	second.Args = []string{"--web-port", "0", "--web-interface", "0.0.0.0"}
	mentions(t, refusal(t, second), "mqttdb user add", "--allow-anonymous")
}
