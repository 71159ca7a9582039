package views

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mqttdb/db"
	"mqttdb/internal/testbed"
	"mqttdb/js"
	"mqttdb/store"
)

func TestMain(m *testing.M) {
	js.ServeIfWorker()
	os.Exit(m.Run())
}

// disk is a store that can be made full.
type disk struct {
	store.Store
	low  atomic.Bool // only its reserve is left
	full atomic.Bool
	puts atomic.Int64
}

func (d *disk) Room(int64) error {
	if d.low.Load() || d.full.Load() {
		return store.ErrNoRoom
	}
	return nil
}

func (d *disk) Put(key string, value []byte) error {
	if d.full.Load() {
		return store.ErrNoRoom
	}
	d.puts.Add(1)
	return d.Store.Put(key, value)
}

// rig is a database with its views, and a record of what they published.
type rig struct {
	*Engine
	t    testing.TB
	disk *disk
	opts Options

	mu        sync.Mutex
	published map[string][]string // by view, or by view/key for a group
}

func newRig(t testing.TB, opts Options) *rig {
	s, err := store.Open(t.TempDir(), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, disk: &disk{Store: s}, opts: opts}
	r.start()
	t.Cleanup(func() {
		r.stop()
		_ = s.Close()
	})
	return r
}

func (r *rig) start() {
	d, err := db.Open(r.disk, db.Options{})
	if err != nil {
		r.t.Fatal(err)
	}
	r.Engine, r.published = Start(d, r.opts), map[string][]string{}
	r.Observe(func(publications []Publication) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, p := range publications {
			topic := p.View
			if p.IsGroup {
				topic += "/" + p.Group
			}
			r.published[topic] = append(r.published[topic], p.Payload)
		}
	})
	<-r.Ready()
}

func (r *rig) stop() {
	r.Close()
	_ = r.db.Close()
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

// crash restarts without letting the engine store anything more.
func (r *rig) crash() {
	_ = r.db.Close()
	r.restart()
}

func (r *rig) do(ops ...db.Op) {
	r.t.Helper()
	if result := r.db.Do(context.Background(), db.Request{Ops: ops}); result.Err != nil {
		r.t.Fatal(result.Err)
	}
}

// setOp deletes the document if doc is empty.
func setOp(id, doc string) db.Op {
	if doc == "" {
		return db.Op{Kind: db.Delete, ID: id}
	}
	return db.Op{Kind: db.Set, ID: id, Payload: []byte(doc)}
}

func (r *rig) set(id, doc string) { r.t.Helper(); r.do(setOp(id, doc)) }

// fill stores count documents, with ids from d/0 on.
func (r *rig) fill(count int, doc func(i int) string) {
	r.t.Helper()
	ops := make([]db.Op, count)
	for i := range ops {
		ops[i] = setOp(fmt.Sprint("d/", i), doc(i))
	}
	for batch := range slices.Chunk(ops, 2000) {
		r.do(batch...)
	}
}

// spec is a query. The zero one deletes a view.
type spec struct {
	Map    string `json:"map"`
	Reduce string `json:"reduce"`
	Filter string `json:"filter"`
}

func (q spec) payload() []byte {
	if q == (spec{}) {
		return nil
	}
	text, _ := json.Marshal(q)
	return text
}

func (r *rig) defineOps(id string, q spec) []db.Op {
	r.t.Helper()
	ops, err := Define(id, q.payload())
	if err != nil {
		r.t.Fatal(err)
	}
	return ops
}

func (r *rig) define(id string, q spec) { r.t.Helper(); r.do(r.defineOps(id, q)...) }

// shown is the payload of a view.
type shown struct {
	Rev    int64           `json:"_rev"`
	Result json.RawMessage `json:"result"`
	Length json.RawMessage `json:"length"`
	Error  string          `json:"error"`
}

// outcome is the result or the error.
func (s shown) outcome() string { return string(s.Result) + s.Error }

func parse(t testing.TB, payload string) (s shown) {
	t.Helper()
	if err := json.Unmarshal([]byte(payload), &s); err != nil {
		t.Fatalf("%q: %v", payload, err)
	}
	return s
}

func (r *rig) view(id string) shown {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
	defer cancel()
	payload, err := r.Await(ctx, id)
	if err != nil {
		r.t.Fatalf("view %s: %v", id, err)
	}
	return parse(r.t, payload)
}

// expect holds a view to its result, or to the start of its error.
func (r *rig) expect(id string, rev int64, outcome string) {
	r.t.Helper()
	got := r.view(id)
	if got.Rev != rev || string(got.Result) != outcome && (got.Error == "" || !strings.HasPrefix(got.Error, outcome)) {
		r.t.Fatalf("view %s is %.300s at _rev %d, want %.300s at %d", id, got.outcome(), got.Rev, outcome, rev)
	}
}

func (r *rig) status(id string) Status {
	r.t.Helper()
	r.view(id)
	statuses := r.Statuses()
	return statuses[slices.IndexFunc(statuses, func(s Status) bool { return s.ID == id })]
}

func (r *rig) history(topic string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.published[topic])
}

// groups returns what a broker retains of the groups of a view.
func (r *rig) groups(id string) map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	retained := map[string]string{}
	for topic, payloads := range r.published {
		if key, ok := strings.CutPrefix(topic, id+"/"); ok {
			retained[key] = payloads[len(payloads)-1]
		}
	}
	maps.DeleteFunc(retained, func(_, payload string) bool { return payload == "" })
	return retained
}
