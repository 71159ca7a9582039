package embedded

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"mqttdb/internal/durable"
)

// saveDelay is how long a change waits for others. Most deliveries are acknowledged by then, and never reach the disk.
const saveDelay = 500 * time.Millisecond

var bucket = []byte("v1")

// kind is the first byte of a key. A record refers only to kinds before its own.
type kind byte

const (
	retainedKind kind = iota
	sessionKind
	subscriptionKind
	receiptKind
	messageKind
	deliveryKind
)

// key is a kind and a number, big-endian.
type key [9]byte

func newKey(kind kind, number uint64) key {
	k := key{byte(kind)}
	binary.BigEndian.PutUint64(k[1:], number)
	return k
}

// store keeps JSON records in a bbolt file, a moment after they change. A nil store keeps nothing.
type store struct {
	db  *bbolt.DB
	log *slog.Logger

	saving  sync.Mutex
	failing bool

	mu      sync.Mutex
	pending map[key]any // nil deletes
	timer   *time.Timer
	frozen  bool
}

func openStore(dir string, log *slog.Logger) (*store, error) {
	if err := durable.MkdirAll(dir); err != nil {
		return nil, err
	}
	db, err := bbolt.Open(storePath(dir), 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	return &store{db: db, log: log, pending: map[key]any{}}, durable.SyncDir(dir)
}

func storePath(dir string) string { return filepath.Join(dir, "sessions.db") }

// put keeps a record, which must not change afterwards.
func (st *store) put(kind kind, number uint64, record any) {
	if st == nil || number == 0 {
		return
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	st.change(newKey(kind, number), record)
}

func (st *store) delete(kind kind, number uint64) { st.put(kind, number, nil) }

func (st *store) change(k key, record any) {
	st.pending[k] = record
	if st.timer == nil && !st.frozen {
		st.timer = time.AfterFunc(saveDelay, st.sync)
	}
}

// hold keeps m once, for however many deliveries. The first one lends it its number.
func (st *store) hold(m *message, number uint64) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if m.holders++; m.holders == 1 {
		m.number = number
		st.change(newKey(messageKind, m.number), m)
	}
}

func (st *store) drop(m *message) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if m.holders--; m.holders == 0 {
		st.change(newKey(messageKind, m.number), nil)
	}
}

// sync returns once all earlier changes are on disk. If that fails, the broker goes on from memory and tries again.
func (st *store) sync() {
	if st == nil {
		return
	}
	st.saving.Lock()
	defer st.saving.Unlock()
	err := st.save()
	if err != nil && !st.failing {
		st.log.Error("cannot save sessions and retained messages", "error", err)
	}
	st.failing = err != nil
}

func (st *store) save() error {
	st.mu.Lock()
	changes, frozen := st.pending, st.frozen
	if st.timer != nil {
		st.timer.Stop()
	}
	st.pending, st.timer = map[key]any{}, nil
	st.mu.Unlock()
	if len(changes) == 0 || frozen {
		return nil
	}
	err := st.db.Update(func(tx *bbolt.Tx) error { return apply(tx, changes) })
	if err != nil {
		st.mu.Lock()
		defer st.mu.Unlock()
		for k, record := range changes {
			if _, newer := st.pending[k]; !newer {
				st.change(k, record)
			}
		}
	}
	return err
}

func apply(tx *bbolt.Tx, changes map[key]any) error {
	records, err := tx.CreateBucketIfNotExists(bucket)
	if err != nil {
		return err
	}
	// In any other order, bbolt takes quadratic time over a large transaction.
	for _, k := range slices.SortedFunc(maps.Keys(changes), func(a, b key) int { return bytes.Compare(a[:], b[:]) }) {
		var value []byte
		if changes[k] == nil {
			err = records.Delete(k[:])
		} else if value, err = json.Marshal(changes[k]); err == nil {
			err = records.Put(k[:], value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// load visits the records in order of kind and number.
func (st *store) load(visit func(kind kind, number uint64, value []byte) error) error {
	return st.db.View(func(tx *bbolt.Tx) error {
		records := tx.Bucket(bucket)
		if records == nil {
			return nil
		}
		return records.ForEach(func(k, value []byte) error {
			if len(k) != len(key{}) {
				return fmt.Errorf("bad key %x", k)
			}
			return visit(kind(k[0]), binary.BigEndian.Uint64(k[1:]), value)
		})
	})
}

// freeze leaves the file as it is from now on.
func (st *store) freeze() {
	if st == nil {
		return
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	st.frozen = true
}

func (st *store) close() error {
	if st == nil {
		return nil
	}
	st.saving.Lock()
	defer st.saving.Unlock()
	err := st.save()
	st.freeze()
	return errors.Join(err, st.db.Close())
}
