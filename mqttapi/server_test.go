package mqttapi_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mqttdb/db"
	"mqttdb/internal/child"
	"mqttdb/internal/mqttconn"
	"mqttdb/internal/testbed"
	"mqttdb/js"
	"mqttdb/mqttapi"
	"mqttdb/mqttapi/embedded"
	"mqttdb/mqttapi/external"
	"mqttdb/mqttapi/transport"
	"mqttdb/ops"
	"mqttdb/store"
	"mqttdb/views"
)

func TestMain(m *testing.M) {
	js.ServeIfWorker()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is a database in this process. It stays open while it is not served.
type server struct {
	t             *testing.T
	addr          string                   // where clients connect
	url           string                   // the way to an outside broker; empty to embed one
	dial          func() (net.Conn, error) // in place of url, if set
	retainDisable bool

	disk *disk
	db   *db.DB
	api  *mqttapi.API
	log  child.Output
	stop func()
}

// disk is a store that can be told that it is full.
type disk struct {
	store.Store
	full atomic.Bool
	room int64 // that is left when it is full
}

func (d *disk) Room(bytes int64) error {
	if d.full.Load() && bytes > d.room {
		return store.ErrNoRoom
	}
	return d.Store.Room(bytes)
}

func newServer(t *testing.T, broker *testbed.Mosquitto) *server {
	t.Helper()
	return newServerWith(t, broker, db.Options{})
}

func newServerWith(t *testing.T, broker *testbed.Mosquitto, options db.Options) *server {
	t.Helper()
	s := &server{t: t, stop: func() {}}
	if broker == nil {
		s.addr = testbed.FreeAddr(t)
	} else {
		s.addr, s.url = broker.Addr, broker.URL()
	}
	storage, err := store.Open(t.TempDir(), store.Options{})
	must(t, err)
	s.disk = &disk{Store: storage}
	s.db, err = db.Open(s.disk, options)
	must(t, err)
	t.Cleanup(func() {
		s.stop()
		if t.Failed() {
			t.Logf("log of the database:\n%s", &s.log)
		}
		must(t, errors.Join(s.db.Close(), storage.Close()))
	})
	return s
}

// behindLink puts a breakable link between the database and its outside broker.
func (s *server) behindLink() *testbed.Link {
	link := testbed.StartLink(s.t, s.addr)
	s.url = link.Addr
	return link
}

// launch serves the database, and does not wait for it.
func (s *server) launch() {
	s.t.Helper()
	log := slog.New(slog.NewTextHandler(&s.log, nil))
	topics, err := transport.NewTopics("$db")
	must(s.t, err)
	var carrier transport.Transport
	if s.url == "" {
		carrier = embedded.New(embedded.Options{Listen: []string{s.addr}, IsCommand: topics.IsCommand, IsOwn: topics.IsOwn, Logger: log})
	} else {
		carrier, err = external.New(external.Options{Broker: mqttconn.Options{URL: s.url, Dial: s.dial}, Topics: topics, DB: s.db, Logger: log})
		must(s.t, err)
	}
	engine := views.Start(s.db, views.Options{Logger: log})
	service := ops.New(s.db, engine, ops.Options{})
	s.api, err = mqttapi.Start(mqttapi.Options{
		DB: s.db, Ops: service, Views: engine, Topics: topics, Transport: carrier, RetainDisable: s.retainDisable, Logger: log,
	})
	must(s.t, err)
	s.stop = sync.OnceFunc(func() {
		s.api.Drain()
		service.Close()
		engine.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		must(s.t, s.api.Close(ctx))
	})
}

// start serves the database, and returns once connected is 2.
func (s *server) start() *server {
	s.t.Helper()
	s.launch()
	s.awaitReady()
	return s
}

func (s *server) awaitReady() {
	s.t.Helper()
	c := s.connect("connected")
	defer c.Close()
	c.Expect("$db/connected", "2")
}

func (s *server) connect(subtopics ...string) *testbed.Client {
	s.t.Helper()
	c := testbed.Connect(s.t, s.addr)
	for _, subtopic := range subtopics {
		c.Subscribe("$db/" + subtopic)
	}
	return c
}

// store writes past MQTT. An empty payload deletes.
func (s *server) store(payload string, ids ...string) {
	s.t.Helper()
	var request db.Request
	for _, id := range ids {
		op := db.Op{Kind: db.Set, ID: id, Payload: []byte(payload)}
		if payload == "" {
			op.Kind = db.Delete
		}
		request.Ops = append(request.Ops, op)
	}
	must(s.t, s.db.Do(s.t.Context(), request).Err)
}

func (s *server) define(id, query string) {
	s.t.Helper()
	definition, err := views.Define(id, []byte(query))
	must(s.t, err)
	must(s.t, s.db.Do(s.t.Context(), db.Request{Ops: definition}).Err)
}

func (s *server) awaitStored(id, part string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		if doc := s.db.Snapshot().Docs().Get(id); doc == nil || !strings.Contains(doc.Value, part) {
			return fmt.Errorf("%s is %+v, want %s in it", id, doc, part)
		}
		return nil
	})
}

func (s *server) awaitLog(part string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		if !strings.Contains(s.log.String(), part) {
			return fmt.Errorf("the log lacks %q", part)
		}
		return nil
	})
}

// expectRetained compares all that a new subscriber gets under a filter.
func (s *server) expectRetained(filter string, want map[string]string) {
	s.t.Helper()
	if got := testbed.Retained(s.t, s.addr, filter); !maps.Equal(got, want) {
		s.t.Errorf("retained under %s:\n got %.2000s\nwant %.2000s", filter, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// expectAgreement compares the retained documents under a prefix of ids with the store.
func (s *server) expectAgreement(prefix string) {
	s.t.Helper()
	want := map[string]string{}
	for doc := range s.db.Snapshot().Docs().All() {
		if strings.HasPrefix(doc.ID, prefix) {
			want["$db/doc/"+doc.ID] = doc.Value
		}
	}
	s.expectRetained("$db/doc/"+prefix+"#", want)
}

// live returns the messages that c has had other than by replay, as "subtopic payload".
func live(c *testbed.Client) (lines []string) {
	for _, m := range c.Messages() {
		if subtopic, ours := strings.CutPrefix(m.Topic, "$db/"); ours && !m.Retained {
			lines = append(lines, strings.TrimSpace(subtopic+" "+m.Payload))
		}
	}
	return lines
}

func numbered(prefix string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, i)
	}
	return ids
}
