package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
)

// The publishers offer 300 MB at once and wait for no answer. The disk takes a few MB a second.
func TestAPublisherFasterThanTheDiskIsSlowed(t *testing.T) {
	const (
		offered, size = 300, 1_000_000
		mostWaiting   = 100e6
	)
	strace, doc := testbed.Need(t, "strace"), noise(size)
	for name, offer := range map[string]func(t *testing.T, s *testbed.Server, web string){
		"QoS 0": func(_ *testing.T, s *testbed.Server, _ string) {
			c, payload := s.Connect(), []byte(doc)
			go func() {
				for i := range offered {
					c.Paho.Publish(fmt.Sprint("$db/set/", i), 0, false, payload)
				}
			}()
		},
		"HTTP": func(t *testing.T, _ *testbed.Server, web string) {
			for i := range offered {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, fmt.Sprint("http://", web, "/api/docs/", i), strings.NewReader(doc))
				must(t, err)
				request.Header.Set("Content-Type", "application/json")
				go func() {
					if response, err := http.DefaultClient.Do(request); err == nil {
						_ = response.Body.Close()
					}
				}()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			web := testbed.FreeAddr(t)
			_, port, _ := net.SplitHostPort(web)
			s := testbed.NewServer(t, nil, "--web-port", port)
			cmd := s.Command()
			cmd.Path, cmd.Args = strace, append([]string{
				"strace", "-D", "-f", "--seccomp-bpf", "-o", os.DevNull, "-e", "trace=msync", "-e", "inject=msync:delay_enter=100000",
			}, cmd.Args...)
			s.StartCommand(cmd)
			c := s.Connect("$db/rev")
			offer(t, s, web)
			var most float64
			for stored := 0; stored < 30; {
				read := bytesRead(t, s.Pid())
				stored, _ = strconv.Atoi(c.Next("$db/rev").Payload)
				most = max(most, read-float64(stored*size))
			}
			s.Kill()
			if t.Logf("up to %.0f MB waited in the server", most/1e6); most > mostWaiting || most < size {
				t.Errorf("it should be from one document to %.0f MB", mostWaiting/1e6)
			}
		})
	}
}

func bytesRead(t *testing.T, pid int) (bytes float64) {
	text, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/io"))
	must(t, err)
	_, err = fmt.Sscanf(string(text), "rchar: %f", &bytes)
	must(t, err)
	return bytes
}
