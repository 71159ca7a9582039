package ops

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"mqttdb/access"
	"mqttdb/db"
	"mqttdb/internal/jsondoc"
	"mqttdb/js"
	"mqttdb/store"
	"mqttdb/views"
)

func TestMain(m *testing.M) {
	js.ServeIfWorker()
	goleak.VerifyTestMain(m)
}

// server is a Service on a real store, and a client of it.
type server struct {
	*Service
	t    testing.TB
	dir  string
	disk *disk
	opts db.Options
	stop func()
	user *access.User
	path string
}

// disk counts the reads of a store.
type disk struct {
	store.Store
	scans atomic.Int64
}

func (d *disk) Scan(from, to string, visit func(string, []byte) bool) error {
	d.scans.Add(1)
	return d.Store.Scan(from, to, visit)
}

func start(t testing.TB, opts db.Options) *server {
	s := &server{t: t, dir: t.TempDir(), opts: opts, path: "c", stop: func() {}}
	s.restart()
	t.Cleanup(func() { s.stop() })
	return s
}

func (s *server) restart() {
	s.stop()
	storage, err := store.Open(s.dir, store.Options{})
	if err != nil {
		s.t.Fatal(err)
	}
	s.disk = &disk{Store: storage}
	database, err := db.Open(s.disk, s.opts)
	if err != nil {
		s.t.Fatal(err)
	}
	engine := views.Start(database, views.Options{})
	service := New(database, engine, Options{})
	s.Service, s.stop = service, func() {
		service.Close()
		engine.Close()
		_, _ = database.Close(), storage.Close()
	}
}

func (s *server) as(user *access.User, path string) *server {
	other := *s
	other.user, other.path = user, path
	return &other
}

func (s *server) ask(request string) gjson.Result {
	s.t.Helper()
	replies := make(chan Reply, 1)
	s.Request(Call{User: s.user, Path: s.path, Payload: []byte(request)}, func(error) {}, func(r Reply) { replies <- r })
	reply := <-replies
	if !gjson.Valid(reply.JSON) || gjson.Get(reply.JSON, "error").Str != string(reply.Code) {
		s.t.Fatalf("%.200s: the reply %.200s has the code %q", request, reply.JSON, reply.Code)
	}
	return gjson.Parse(reply.JSON)
}

// ok makes a request that must succeed.
func (s *server) ok(request string) gjson.Result {
	s.t.Helper()
	reply := s.ask(request)
	if !reply.Get("ok").Bool() {
		s.t.Fatalf("%.200s: %.300s", request, reply.Raw)
	}
	return reply
}

// want makes a request whose reply must have that JSON at a gjson path.
func (s *server) want(request, path, value string) {
	s.t.Helper()
	reply := s.ask(request)
	if got, _ := jsondoc.Normalize([]byte(reply.Get(path).Raw)); got == "" || !jsondoc.Equal(got, value) {
		s.t.Errorf("%.200s: %s is %.300s in %.300s, want %s", request, path, got, reply.Raw, value)
	}
}

// fails makes a request that must fail with that code and text, and change nothing.
func (s *server) fails(request, code, says string) {
	s.t.Helper()
	before := s.db.Snapshot().Rev()
	reply := s.ask(request)
	if reply.Get("error").Str != code || !strings.Contains(reply.Get("message").Str, says) || s.db.Snapshot().Rev() != before {
		s.t.Errorf("%.200s: got %.300s, want %s that says %q", request, reply.Raw, code, says)
	}
}
