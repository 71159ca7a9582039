package etcd

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"mqttdb/db"
	"mqttdb/internal/child"
	"mqttdb/internal/fault"
	"mqttdb/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is an etcd of one member, and a client that goes around the store.
type rig struct {
	t *testing.T
	*child.Etcd
	client *clientv3.Client
	quota  int64
}

func startRig(t *testing.T, flags ...string) *rig {
	t.Parallel()
	r := &rig{t: t, Etcd: testbed.StartEtcd(t, 1, flags...)}
	var err error
	r.client, err = clientv3.New(clientv3.Config{Endpoints: r.URLs(), Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { _ = r.client.Close() })
	return r
}

func (r *rig) options(node string) Options {
	return Options{Endpoints: r.URLs(), Name: "$db", Node: node, Quota: r.quota}
}

func (r *rig) visit() *Store {
	s, err := Visit(r.t.Context(), r.options(""))
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, s.Close()) })
	return s
}

// node is a database on a Store, and all that it has announced.
type node struct {
	*db.DB
	t     *testing.T
	store *Store
	link  *testbed.Link
	stop  func()

	mu      sync.Mutex
	changes []db.Change
}

func (r *rig) start(name string, opts db.Options) *node {
	n := &node{t: r.t, link: testbed.StartLink(r.t, r.Members[0].Addr)}
	options := r.options(name)
	options.Endpoints = []string{n.link.Addr}
	var err error
	n.store, err = Open(r.t.Context(), options)
	must(r.t, err)
	n.DB, err = db.Open(n.store, opts)
	must(r.t, err)
	n.Observe(n)
	ctx, cancel := context.WithCancel(context.Background())
	var maintaining sync.WaitGroup
	maintaining.Go(func() { n.Maintain(ctx) })
	n.stop = sync.OnceFunc(func() {
		cancel()
		maintaining.Wait()
		must(r.t, n.Close())
		must(r.t, n.store.Close())
	})
	r.t.Cleanup(n.stop)
	return n
}

func (n *node) Changed(c db.Change) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changes = append(n.changes, c)
}

func (*node) Settled(*db.Snapshot) {}

func (n *node) announced() []db.Change {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.changes
}

func (n *node) do(ops ...db.Op) db.Result { return n.Do(context.Background(), db.Request{Ops: ops}) }

// write repeats what is refused, as on a busy machine it may be.
func (n *node) write(ops ...db.Op) (result db.Result) {
	n.t.Helper()
	testbed.Eventually(n.t, func() error {
		if result = n.do(ops...); fault.CodeOf(result.Err) == fault.Unavailable {
			return result.Err
		}
		return nil
	})
	must(n.t, result.Err)
	return result
}

func (n *node) get(id string) string {
	n.t.Helper()
	if r := n.write(db.Op{Kind: db.Get, ID: id}).Records[0]; r != nil {
		return r.Body()
	}
	return ""
}

func (n *node) pause(up, down bool) {
	n.link.Up.Paused.Store(up)
	n.link.Down.Paused.Store(down)
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if !holds() {
			return fmt.Errorf("still waiting until %s", what)
		}
		return nil
	})
}

func refused(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %s: %v; want %s with %q", fault.CodeOf(err), err, code, text)
	}
}

func set(id, doc string) db.Op { return db.Op{Kind: db.Set, ID: id, Payload: []byte(doc)} }

var increment = db.Op{Kind: db.Prop, ID: "count", Payload: []byte(`{"method":"inc","prop":"n","val":1}`)}

// noise returns a document of about that size, which hardly compresses.
func noise(size int) string {
	bytes := make([]byte, size*3/4)
	_, _ = rand.Read(bytes) // never fails
	return `{"noise":"` + base64.StdEncoding.EncodeToString(bytes) + `"}`
}
