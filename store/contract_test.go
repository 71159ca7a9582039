package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"mqttdb/internal/testbed"
	"mqttdb/store"
	"mqttdb/store/etcd"
)

type closingStore interface {
	store.Store
	io.Closer
}

// subject is a store beside a map that it must agree with.
type subject struct {
	closingStore
	t     *testing.T
	open  func() (closingStore, error)
	model map[string][]byte
}

// onBothStores holds both to one contract.
func onBothStores(t *testing.T, test func(*subject)) {
	t.Parallel()
	run := func(t *testing.T, open func() (closingStore, error)) {
		s := &subject{t: t, open: open, model: map[string][]byte{}}
		s.reopen()
		defer func() { s.must(s.Close()) }()
		s.put("z", []byte("the greatest key stays"))
		test(s)
		s.reopen()
		s.check("", "\xff")
	}
	t.Run("badger", func(t *testing.T) {
		dir := t.TempDir()
		run(t, func() (closingStore, error) { return store.Open(dir, store.Options{}) })
	})
	t.Run("etcd", func(t *testing.T) {
		urls := testbed.StartEtcd(t, 1).URLs()
		run(t, func() (closingStore, error) {
			return etcd.Open(t.Context(), etcd.Options{Endpoints: urls, Name: "$db", Node: "one"})
		})
	})
}

func (s *subject) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) reopen() {
	if s.closingStore != nil {
		s.must(s.Close())
	}
	opened, err := s.open()
	s.must(err)
	s.closingStore = opened
}

func (s *subject) put(key string, value []byte) {
	s.must(s.Put(key, value))
	s.model[key] = value
}

func (s *subject) delete(from, to string) {
	s.must(s.Delete(from, to))
	maps.DeleteFunc(s.model, func(key string, _ []byte) bool { return key >= from && key < to })
}

func (s *subject) check(from, to string) {
	s.t.Helper()
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(s.model)), func(key string) bool { return key < from || key >= to })
	var scanned, listed []string
	s.must(s.Scan(from, to, func(key string, value []byte) bool {
		if scanned = append(scanned, key); !bytes.Equal(value, s.model[key]) {
			s.t.Errorf("%q has %d other bytes than the %d that were put", key, len(value), len(s.model[key]))
		}
		return true
	}))
	s.must(s.Keys(from, to, func(key string) bool { listed = append(listed, key); return true }))
	if !slices.Equal(scanned, want) || !slices.Equal(listed, want) {
		s.t.Fatalf("from %q to %q: scanned %q and listed %q, want %q", from, to, scanned, listed, want)
	}
}

func TestRangesAgreeWithAMap(t *testing.T) {
	onBothStores(t, func(s *subject) {
		random := rand.New(rand.NewPCG(1, 2))
		key := func() string { // of any bytes, and often the start of another
			return "k" + string([]byte{byte(random.IntN(6) * 51), byte(random.IntN(6) * 51), byte(random.IntN(6) * 51)}[:1+random.IntN(3)])
		}
		for i := range 300 {
			s.put(key(), fmt.Append(nil, i))
			if a, b := key(), key(); i%100 == 50 {
				s.delete(min(a, b), max(a, b))
			} else if i%10 == 0 {
				s.check(min(a, b), max(a, b))
			}
		}
	})
}

func TestVisitorStopsARange(t *testing.T) {
	onBothStores(t, func(s *subject) {
		s.put("a", []byte("1"))
		visits := 0
		s.must(s.Scan("", "\xff", func(string, []byte) bool { visits++; return false }))
		s.must(s.Keys("", "\xff", func(string) bool { visits++; return false }))
		if visits != 2 {
			s.t.Errorf("%d visits", visits)
		}
	})
}

func TestValuesOfAnySize(t *testing.T) {
	onBothStores(t, func(s *subject) {
		for i, size := range []int{1, 128 << 10, 128<<10 + 1, 1 << 20, 1<<20 + 1, 2 << 20, s.MaxValue()} {
			value := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(value)
			s.put(fmt.Sprint(i), value)
		}
		s.put("4", s.model["5"])
		s.delete("5", "6")
	})
}

func TestRoomIsBounded(t *testing.T) {
	onBothStores(t, func(s *subject) {
		s.must(s.Room(1))
		if err := s.Room(1 << 60); !errors.Is(err, store.ErrNoRoom) {
			s.t.Errorf("got %v", err)
		}
	})
}
