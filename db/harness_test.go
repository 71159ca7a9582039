package db

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"mqttdb/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// memory is a store.Store that can be told to fail, and is quick enough for thousands of restarts.
type memory struct {
	mu     sync.Mutex
	values map[string][]byte
	full   bool
	// failAfter, if positive, counts down the writes until each one fails.
	failAfter int
}

var errKilled = errors.New("the disk is gone")

func (m *memory) spend() error {
	if m.failAfter == 1 {
		return errKilled
	}
	m.failAfter = max(0, m.failAfter-1)
	return nil
}

func (m *memory) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *memory) Put(key string, value []byte) (err error) {
	m.with(func() {
		if err = m.spend(); err == nil {
			m.values[key] = slices.Clone(value)
		}
	})
	return err
}

func (m *memory) Scan(from, to string, visit func(string, []byte) bool) error {
	var values map[string][]byte
	m.with(func() { values = maps.Clone(m.values) })
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key >= from && key < to && !visit(key, values[key]) {
			break
		}
	}
	return nil
}

func (m *memory) Keys(from, to string, visit func(string) bool) error {
	return m.Scan(from, to, func(key string, _ []byte) bool { return visit(key) })
}

func (m *memory) Delete(from, to string) (err error) {
	m.with(func() {
		if err = m.spend(); err == nil {
			maps.DeleteFunc(m.values, func(key string, _ []byte) bool { return key >= from && key < to })
		}
	})
	return err
}

func (m *memory) Room(int64) (err error) {
	m.with(func() {
		if m.full {
			err = store.ErrNoRoom
		}
	})
	return err
}

func (*memory) MaxValue() int { return 8 << 20 }

type tester interface {
	Helper()
	Cleanup(func())
	Fatalf(string, ...any)
}

// harness is a database that must come back the same after its test.
type harness struct {
	*DB
	t    tester
	disk *memory
}

func start(t tester, opts Options) *harness {
	h := &harness{t: t, disk: &memory{values: map[string][]byte{}}}
	var err error
	h.DB, err = Open(h.disk, opts)
	h.must(err)
	t.Cleanup(func() {
		h.reopen()
		h.must(h.Close())
	})
	return h
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%v", err)
	}
}

func (h *harness) reopen() {
	h.t.Helper()
	h.must(h.Close())
	h.disk.with(func() { h.disk.full, h.disk.failAfter = false, 0 })
	before := dump(h.Snapshot())
	reopened := &DB{store: h.disk}
	reopened.upkeep.init()
	h.must(reopened.load())
	if after := dump(reopened.Snapshot()); !slices.Equal(before, after) {
		h.t.Fatalf("before the restart:\n%q\nafter it:\n%q", before, after)
	}
	var err error
	h.DB, err = Open(h.disk, h.opts)
	h.must(err)
}

func dump(s *Snapshot) []string {
	lines := []string{fmt.Sprint(s.position, s.bytes())}
	for _, name := range slices.Sorted(maps.Keys(s.tables)) {
		for r := range s.tables[name].All() {
			lines = append(lines, fmt.Sprint(name, *r))
		}
	}
	return lines
}

func (h *harness) do(ops ...Op) Result { return h.Do(context.Background(), Request{ops}) }

// write runs op, which must succeed, and returns the value afterwards.
func (h *harness) write(op Op) string {
	h.t.Helper()
	result := h.do(op)
	h.must(result.Err)
	if result.Records[0] == nil {
		return ""
	}
	return result.Records[0].Value
}

// pause keeps the committer busy until resume is called, so that what is submitted makes one group.
func (h *harness) pause() (resume func()) {
	entered, release := make(chan struct{}), make(chan struct{})
	h.Submit(Request{}, func(Result) { close(entered); <-release })
	<-entered
	return func() { close(release) }
}

func set(id, doc string) Op { return Op{Kind: Set, ID: id, Payload: []byte(doc)} }

func remove(id string) Op { return Op{Kind: Delete, ID: id} }

func collect(read func(func(Change) bool) error) (changes []Change, err error) {
	err = read(func(c Change) bool {
		changes = append(changes, c)
		return true
	})
	return changes, err
}

func (h *harness) changes(since uint64) ([]Change, error) {
	return collect(func(yield func(Change) bool) error {
		return h.Changes(since, func(c Change) bool { return yield(c.Clone()) })
	})
}

func (h *harness) history(id string) []Change {
	changes, err := collect(func(yield func(Change) bool) error { return h.History(id, 0, yield) })
	h.must(err)
	return changes
}
