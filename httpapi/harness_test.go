package httpapi

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"mqttdb/access"
	"mqttdb/db"
	"mqttdb/httpapi/page"
	"mqttdb/internal/testbed"
	"mqttdb/js"
	"mqttdb/ops"
	"mqttdb/store"
	"mqttdb/views"
)

func TestMain(m *testing.M) {
	js.ServeIfWorker()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a Server on a real store, and a client of it.
type site struct {
	*Server
	t        testing.TB
	listener net.Listener
	client   *http.Client
	unready  atomic.Bool
	status   map[string]any // added to the status reply
	close    func()

	usersFile *access.File
	passwords map[string]string
}

const testMaxDocument = 1 << 20

func serve(t testing.TB, options ...func(*site, *Options)) *site {
	quiet := slog.New(slog.DiscardHandler)
	s := &site{t: t, client: &http.Client{Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}}
	storage := must(store.Open(t.TempDir(), store.Options{}))
	database := must(db.Open(storage, db.Options{MaxDocument: testMaxDocument}))
	engine := views.Start(database, views.Options{ScriptTimeout: 10 * testbed.Patience})
	service := ops.New(database, engine, ops.Options{Status: func() map[string]any { return s.status }})
	opts := Options{DB: database, Ops: service, Name: "$db", Page: page.Files(), Logger: quiet, Ready: func() bool { return !s.unready.Load() }}
	s.listener = must(net.Listen("tcp", "127.0.0.1:0"))
	for _, option := range options {
		option(s, &opts)
	}
	s.Server = Start(s.listener, opts)
	s.close = sync.OnceFunc(func() {
		s.Drain()
		service.Close()
		engine.Close()
		now, cancel := context.WithCancel(context.Background())
		cancel()
		s.Close(now)
		s.client.CloseIdleConnections()
		_, _ = database.Close(), storage.Close()
	})
	t.Cleanup(s.close)
	return s
}

// withUsers adds boss, who may do everything, and lamp, who has what lies under its name.
func withUsers(s *site, opts *Options) {
	path := filepath.Join(s.t.TempDir(), "users.yaml")
	s.usersFile, s.passwords = access.NewFile(path), map[string]string{}
	own := access.Filters{"{user}/#"}
	for name, rules := range map[string]access.Rules{"boss": {Admin: true}, "lamp": {Read: own, Write: own, Views: own}} {
		password, hash, err := access.GeneratePassword()
		s.check(err)
		s.passwords[name] = password
		s.check(s.usersFile.Put(name, access.Entry{Password: hash, Rules: rules}))
	}
	s.check(s.usersFile.Save())
	opts.Users = must(access.Open(path, opts.Logger))
}

func (s *site) reloadUsers() {
	s.check(s.usersFile.Save())
	s.check(s.opts.Users.Reload())
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// as returns the header that logs a user in.
func (s *site) as(name string) string {
	r := http.Request{Header: http.Header{}}
	r.SetBasicAuth(name, s.passwords[name])
	return "Authorization: " + r.Header.Get("Authorization")
}

// open sends a request such as "PUT /api/docs/a {}", with headers such as "If-Match: *".
func (s *site) open(ctx context.Context, line string, headers ...string) (*http.Response, error) {
	parts := append(strings.SplitN(line, " ", 3), "")
	r := must(http.NewRequestWithContext(ctx, parts[0], s.URL()+parts[1], strings.NewReader(parts[2])))
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Add(name, value)
		}
	}
	return s.client.Do(r)
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (s *site) do(line string, headers ...string) answer {
	s.t.Helper()
	response, err := s.open(s.t.Context(), line, headers...)
	s.check(err)
	defer func() { _ = response.Body.Close() }()
	return answer{response.StatusCode, response.Header, strings.TrimSpace(string(must(io.ReadAll(response.Body))))}
}

// want makes a request whose answer must have that status, and that text in its body.
func (s *site) want(line string, status int, says string, headers ...string) answer {
	s.t.Helper()
	a := s.do(line, headers...)
	if a.status != status || !strings.Contains(a.body, says) {
		s.t.Errorf("%.200s %q: got %d %.300s, want %d with %.300s", line, headers, a.status, a.body, status, says)
	}
	return a
}

// put writes documents, given as id and body in turn, around HTTP.
func (s *site) put(pairs ...string) {
	s.t.Helper()
	var request db.Request
	for i := 0; i < len(pairs); i += 2 {
		request.Ops = append(request.Ops, db.Op{Kind: db.Set, ID: pairs[i], Payload: []byte(pairs[i+1])})
	}
	s.check(s.opts.DB.Do(context.Background(), request).Err)
}

// fill writes count documents, whose ids are format with their number.
func (s *site) fill(format string, count int, doc string) {
	for first := 0; first < count; first += 1000 {
		var pairs []string
		for i := first; i < min(count, first+1000); i++ {
			pairs = append(pairs, fmt.Sprintf(format, i), doc)
		}
		s.put(pairs...)
	}
}

// listener reads server-sent events.
type listener struct {
	t      testing.TB
	lines  *bufio.Reader
	lastID string
	close  func()
}

func (s *site) listen(path string, headers ...string) *listener {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testbed.Patience)
	response, err := s.open(ctx, "GET "+path, headers...) //nolint:bodyclose // cancel closes it
	s.t.Cleanup(cancel)
	if s.check(err); response.Header.Get("Content-Type") != "text/event-stream" {
		s.t.Fatalf("%s: %s %s", path, response.Status, must(io.ReadAll(response.Body)))
	}
	return &listener{t: s.t, lines: bufio.NewReader(response.Body), close: cancel}
}

// block returns the data of the next block of lines. It has none if that only sets the id.
func (l *listener) block() (data gjson.Result) {
	l.t.Helper()
	for {
		line, err := l.lines.ReadString('\n')
		if err != nil {
			l.t.Fatalf("after the id %s: %v", l.lastID, err)
		}
		switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); name {
		case "id":
			l.lastID = value
		case "data":
			data = gjson.Parse(value)
		case "":
			return data
		}
	}
}

func (l *listener) next() (data gjson.Result) {
	l.t.Helper()
	for !data.Exists() {
		data = l.block()
	}
	return data
}

// expect requires that JSON at a gjson path of the next event.
func (l *listener) expect(path, want string) {
	l.t.Helper()
	if event := l.next(); event.Get(path).Raw != want {
		l.t.Fatalf("got %.300s, want %s at %s", event.Raw, want, path)
	}
}

func (l *listener) ends() {
	l.t.Helper()
	if rest, err := io.ReadAll(l.lines); err != nil || strings.Contains(string(rest), "data:") {
		l.t.Fatalf("want the end, got %.200q and %v", rest, err)
	}
}
