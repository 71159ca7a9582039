package embedded

import (
	"context"
	"iter"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"mqttdb/access"
	"mqttdb/internal/testbed"
	"mqttdb/internal/wildcard"
	"mqttdb/mqttapi/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a broker in front of a stand-in for the database, which settles commands only when a test says so.
type rig struct {
	*Broker
	t        testing.TB
	addr     string
	commands chan *transport.Command

	publishing sync.Mutex
	documents  map[string]string
}

func startRig(t testing.TB, changes ...func(*Options)) *rig {
	t.Helper()
	r := newRig(t, changes...)
	r.start()
	return r
}

func newRig(t testing.TB, changes ...func(*Options)) *rig {
	topics, _ := transport.NewTopics("$db")
	opts := Options{
		Listen:    []string{"127.0.0.1:0"},
		IsCommand: topics.IsCommand, IsOwn: topics.IsOwn, MayReceive: topics.MayReceive, MaySend: topics.MaySend,
	}
	for _, change := range changes {
		change(&opts)
	}
	return &rig{Broker: New(opts), t: t, commands: make(chan *transport.Command, 1000), documents: map[string]string{}}
}

func (r *rig) start() {
	r.t.Helper()
	must(r.t, r.Start(r))
	_, r.addr, _ = strings.Cut(r.URLs()[0], "://")
	r.t.Cleanup(r.halt)
}

// halt closes without waiting for any client.
func (r *rig) halt() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	must(r.t, r.Close(ctx))
}

func (r *rig) Handle(c *transport.Command) { r.commands <- c }

func (r *rig) Retained(filter string, subscribe func()) iter.Seq[transport.Message] {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	subscribe()
	documents := maps.Clone(r.documents)
	return func(yield func(transport.Message) bool) {
		for _, topic := range slices.Sorted(maps.Keys(documents)) {
			if wildcard.Match(filter, topic) && !yield(transport.Message{Topic: topic, Payload: documents[topic], Retain: true}) {
				return
			}
		}
	}
}

// write publishes a document.
func (r *rig) write(id, payload string) {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	r.documents["$db/doc/"+id] = payload
	r.Publish([]transport.Message{{Topic: "$db/doc/" + id, Payload: payload, Retain: true}}, nil)
}

func (r *rig) say(m transport.Message) {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	r.Publish([]transport.Message{m}, nil)
}

func (r *rig) settle(c *transport.Command, refused bool) {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	r.Publish(nil, []transport.Outcome{{Command: c, Refused: refused}})
}

// command waits for the next command, which must be this one.
func (r *rig) command(topic, payload string) *transport.Command {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
	defer cancel()
	select {
	case c := <-r.commands:
		equal(r.t, "command", c.Topic+" "+string(c.Payload), topic+" "+payload)
		return c
	case <-ctx.Done():
		r.t.Fatalf("no command on %s", topic)
		return nil
	}
}

func (r *rig) noCommand() {
	r.t.Helper()
	equal(r.t, "number of commands", len(r.commands), 0)
}

// awaitClients returns once connections have ended, with all that follows from it but a delayed will.
func (r *rig) awaitClients(n int) {
	r.t.Helper()
	testbed.Eventually(r.t, func() error {
		if r.Clients() != n {
			return os.ErrDeadlineExceeded
		}
		return nil
	})
}

// usersFile has users who all share one password.
type usersFile struct {
	*access.Users
	t              testing.TB
	path           string
	password, hash string
}

func newUsers(t testing.TB, text string) *usersFile {
	t.Helper()
	f := &usersFile{t: t, path: filepath.Join(t.TempDir(), "users.yaml")}
	var err error
	f.password, f.hash, err = access.GeneratePassword()
	must(t, err)
	f.save(text)
	f.Users, err = access.Open(f.path, slog.New(slog.DiscardHandler))
	must(t, err)
	return f
}

func (f *usersFile) save(text string) {
	must(f.t, os.WriteFile(f.path, []byte(strings.ReplaceAll(text, "HASH", f.hash)), 0o600))
}

func (f *usersFile) replace(text string) {
	f.save(text)
	must(f.t, f.Reload())
}

func (f *usersFile) option(o *Options) { o.Users = f.Users }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300v, want %.300v", what, got, want)
	}
}
