package influx_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
)

// fake answers as the API documentation of InfluxDB 2 and 3 says. To it, a line with the field
// "conflict" has the wrong type, and one with "malformed" cannot be parsed.
type fake struct {
	*httptest.Server
	version, authorization string

	mu       sync.Mutex
	points   map[string]string // by time
	requests int
	before   func(w http.ResponseWriter, request int) (answered bool)
}

func startFake(t *testing.T, version, authorization string) *fake {
	f := &fake{version: version, authorization: authorization, points: map[string]string{}}
	f.Server = httptest.NewUnstartedServer(f)
	t.Cleanup(f.Close)
	return f
}

func answer(w http.ResponseWriter, status int, body map[string]any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.requests++; f.before != nil && f.before(w, f.requests) {
		return
	}
	call := r.Method + " " + r.URL.RequestURI()
	switch {
	case call == "GET /ping" && f.version != "3":
		w.Header().Set("X-Influxdb-Version", f.version)
		w.WriteHeader(http.StatusNoContent)
	case r.Header.Get("Authorization") != f.authorization:
		answer(w, http.StatusUnauthorized, map[string]any{"code": "unauthorized", "message": "unauthorized access"})
	case call == "POST /api/v2/write?bucket=test&org=&precision=ns" && f.version != "3":
		answer(w, http.StatusBadRequest, map[string]any{"code": "invalid", "message": "Please provide either orgID or org"})
	case call == "POST /api/v2/write?bucket=test&org=home&precision=ns" && strings.HasPrefix(f.version, "v2"):
		f.write2(w, lines(r))
	case call == "POST /api/v3/write_lp?db=test&precision=nanosecond" && f.version == "3",
		call == "POST /api/v2/write?bucket=test&org=&precision=ns",
		call == "POST /write?db=test&precision=ns&rp=" && strings.HasPrefix(f.version, "v1"):
		f.write3(w, lines(r))
	default:
		http.NotFound(w, r)
	}
}

func lines(r *http.Request) []string {
	zipped, err := gzip.NewReader(r.Body)
	if err != nil || r.Header.Get("Content-Encoding") != "gzip" {
		panic(http.ErrAbortHandler)
	}
	body, _ := io.ReadAll(zipped)
	return slices.Collect(strings.Lines(string(body)))
}

// store keeps the good lines, and returns the numbers of the others.
func (f *fake) store(lines []string) (bad []int) {
	for i, line := range lines {
		if parts := strings.Fields(line); strings.Contains(line, "conflict") || strings.Contains(line, "malformed") {
			bad = append(bad, i+1)
		} else {
			f.points[parts[2]] = parts[1]
		}
	}
	return bad
}

func (f *fake) write2(w http.ResponseWriter, lines []string) {
	switch {
	case strings.Contains(strings.Join(lines, ""), "malformed"):
		answer(w, http.StatusBadRequest, map[string]any{"code": "invalid", "message": "the fake objects"})
	case f.store(lines) != nil:
		answer(w, http.StatusUnprocessableEntity, map[string]any{"code": "unprocessable entity", "message": "the fake objects"})
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (f *fake) write3(w http.ResponseWriter, lines []string) {
	if len(lines) == 0 {
		answer(w, http.StatusBadRequest, map[string]any{"error": "incoming write was empty"})
		return
	}
	var data []map[string]any
	for _, number := range f.store(lines) {
		data = append(data, map[string]any{"original_line": lines[number-1], "line_number": number, "error_message": "the fake objects"})
	}
	if data == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	answer(w, http.StatusBadRequest, map[string]any{"error": "partial write of line protocol occurred", "data": data})
}

func (f *fake) stored() (fields []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, at := range slices.Sorted(maps.Keys(f.points)) {
		fields = append(fields, f.points[at])
	}
	return fields
}

func home(c *influx.Config) { c.Org = "home" }

func TestVersions(t *testing.T) {
	token := func(c *influx.Config) { c.Token = "key" }
	login := func(c *influx.Config) { c.Username, c.Password = "me", "key" }
	for _, c := range []struct {
		server, authorization, version string
		with                           option
	}{
		{"v1.8.10", "Token key", "auto", token},
		{"v1.8.10", "Basic bWU6a2V5", "1", login},
		{"v2.7.11", "Token key", "auto", all(token, home)},
		{"v2.7.11", "Token me:key", "2", all(login, home)},
		{"3", "Token key", "auto", token},
		{"3", "Bearer key", "3", token},
		{"3", "Bearer key", "3", login},
		{"3", "", "3", all()},
	} {
		t.Run(fmt.Sprint(c.server, " as ", c.version), func(t *testing.T) {
			server := startFake(t, c.server, c.authorization)
			server.Start()
			s, _ := open(t, configure(server.URL, c.with, func(config *influx.Config) { config.Version = c.version }))
			result := write(t, s, records(`{"n":1}`, `{"malformed":1}`, `{"n":2}`, `{"n":3}`, `{"conflict":1}`))
			expect(t, outcome(result), "1 dead", "4 dead")
			expect(t, server.stored(), "n=1", "n=2", "n=3")
			for _, reject := range result.Rejects {
				if !strings.HasSuffix(reject.Reason, ": the fake objects") {
					t.Errorf("reason: %s", reject.Reason)
				}
			}
		})
	}
}

func TestWrongSettingsMakeNoDeadLetters(t *testing.T) {
	plain, secure := startFake(t, "v2.7.11", ""), startFake(t, "v2.7.11", "")
	plain.Start()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	for want, config := range map[string]*influx.Config{
		"either orgID or org": configure(plain.URL),
		"certificate":         configure(secure.URL, home),
		"":                    configure(strings.Replace(secure.URL, "https", "http", 1), home), // 400, or a reset
	} {
		s, _ := open(t, config)
		if _, err := s.Write(t.Context(), records(`{"n":1}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	s, _ := open(t, configure(secure.URL, home, func(c *influx.Config) { c.TLS.Insecure = true }))
	write(t, s, records(`{"n":2}`))
	expect(t, secure.stored(), "n=2")
}

func TestARefusalOfEveryRequestIsAnOutage(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity} {
		server := startFake(t, "v2.7.11", "")
		server.before = func(w http.ResponseWriter, _ int) bool {
			http.Error(w, "No required SSL certificate was sent", status)
			return true
		}
		server.Start()
		s, _ := open(t, configure(server.URL, home))
		batch := records(`{"n":1}`, `{"malformed":1}`, `{"n":2}`)
		if result, err := s.Write(t.Context(), batch); !strings.Contains(fmt.Sprint(err), "SSL certificate") {
			t.Fatalf("%d gives %v and %v", status, outcome(result), err)
		}
		server.mu.Lock()
		server.before = nil
		server.mu.Unlock()
		expect(t, outcome(write(t, s, batch)), "1 dead")
		expect(t, server.stored(), "n=1", "n=2")
	}
}

func TestHalvingGetsThroughARateLimit(t *testing.T) {
	server := startFake(t, "v2.7.11", "")
	server.before = func(w http.ResponseWriter, request int) bool {
		if request%4 != 0 {
			return false
		}
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	}
	server.Start()
	s, _ := open(t, configure(server.URL, home))
	batch := records(slices.Repeat([]string{`{"n":1}`, `{"malformed":1}`}, 8)...)
	for range 50 {
		result, err := s.Write(t.Context(), batch)
		if err == nil {
			expect(t, outcome(result), "1 dead", "3 dead", "5 dead", "7 dead", "9 dead", "11 dead", "13 dead", "15 dead")
			expect(t, server.stored(), slices.Repeat([]string{"n=1"}, 8)...)
			return
		}
		if later, _ := errors.AsType[sink.LaterError](err); later.Wait != 30*time.Second {
			t.Fatalf("%v: waits %v", err, later.Wait)
		}
	}
	t.Fatal("the batch never ended")
}

func TestVersionIsAskedAgainAfterAnOutage(t *testing.T) {
	server := startFake(t, "v1.8.10", "")
	server.before = func(w http.ResponseWriter, request int) bool {
		if request <= 2 {
			w.WriteHeader(http.StatusBadGateway)
		}
		return request <= 2
	}
	server.Start()
	s, _ := open(t, configure(server.URL))
	batch := records(`{"n":1}`)
	if _, err := s.Write(t.Context(), batch); err == nil {
		t.Fatal("no error")
	}
	write(t, s, batch)
	expect(t, server.stored(), "n=1")
}

func TestTimeoutAndRetries(t *testing.T) {
	server, release := startFake(t, "3", ""), make(chan struct{})
	server.before = func(http.ResponseWriter, int) bool { <-release; return true }
	server.Start()
	defer close(release)
	config := configure(server.URL, func(c *influx.Config) { c.Timeout, c.Retries = time.Millisecond, 7 })
	s, _ := open(t, config)
	if _, err := s.Write(t.Context(), records(`{"n":1}`)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if traits := config.Traits("a"); traits.Retries != 7 {
		t.Errorf("%+v", traits)
	}
}

func TestDedupeForgetsOldValues(t *testing.T) {
	server := startFake(t, "3", "")
	server.Start()
	s, _ := open(t, configure(server.URL, func(c *influx.Config) { c.DedupeOn = "id" }))
	var payloads []string
	for id := range 100_001 {
		payloads = append(payloads, fmt.Sprintf(`{"id":%d}`, id))
	}
	expect(t, outcome(write(t, s, records(payloads...))))
	expect(t, outcome(write(t, s, records(`{"id":1}`, `{"id":0}`, `{"id":"1"}`))), "0 skipped")
}
