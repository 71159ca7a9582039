// Package db holds the documents: their edits, revisions, expiry and change feed.
//
// The state is a Snapshot in memory. One goroutine applies the queued transactions to a draft of
// the next, stores what they did as one record of the log, and only then tells anybody. On disk
// the state is a checkpoint and the log after it.
package db

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/internal/fault"
	"mqttdb/store"
)

// The defaults of Options.
const (
	DefaultMaxDocument = 16 << 20
	DefaultLogAge      = 7 * 24 * time.Hour
	DefaultLogSize     = 1 << 30
)

// Options are the settings of a database. Zero means the default.
type Options struct {
	MaxDocument int           // bytes; the store must take values of MaxValue(MaxDocument)
	LogAge      time.Duration // changes leave the log at this age,
	LogSize     int64         // or when it holds this many compressed bytes
	Logger      *slog.Logger
}

// MaxValue returns the size of value that a store must take for documents of that size.
func MaxValue(maxDocument int) int { return maxDocument + 4*groupBytes }

// DB is an open database. Its methods may be called from any goroutine.
type DB struct {
	store   store.Store
	shared  store.Shared // the same, if other nodes use it too
	opts    Options
	current atomic.Pointer[Snapshot]
	queue   *queue
	stopped chan struct{}
	failed  chan error
	upkeep  upkeep
	stats   counters
	finder  *finder

	// announcing is held while a commit is made known, so an observer gets all of it or none.
	announcing sync.Mutex
	observers  []*Observer
}

// Open loads the database from s.
func Open(s store.Store, opts Options) (*DB, error) {
	opts.MaxDocument = cmp.Or(opts.MaxDocument, DefaultMaxDocument)
	opts.LogAge = cmp.Or(opts.LogAge, DefaultLogAge)
	opts.LogSize = cmp.Or(opts.LogSize, DefaultLogSize)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	d := &DB{store: s, opts: opts, failed: make(chan error, 1), finder: newFinder()}
	d.shared, _ = s.(store.Shared)
	d.upkeep.init()
	if err := d.load(); err != nil {
		return nil, err
	}
	d.start()
	return d, nil
}

func (d *DB) start() {
	d.queue, d.stopped = newQueue(), make(chan struct{})
	go (&committer{DB: d}).run()
}

// Close finishes the accepted requests and refuses later ones. It leaves the store open,
// so Maintain must have returned before that is closed.
func (d *DB) Close() error {
	d.queue.close()
	<-d.stopped
	return nil
}

// Failed delivers the error of a commit that may or may not be on disk.
// From then on every write is refused, and only a new start finds out.
func (d *DB) Failed() <-chan error { return d.failed }

// MaxDocument returns the size of the largest document.
func (d *DB) MaxDocument() int { return d.opts.MaxDocument }

// Snapshot returns the newest state, all of which is on disk.
func (d *DB) Snapshot() *Snapshot { return d.current.Load() }

// Request is a list of operations that take effect together or not at all.
// An empty one waits its turn and does nothing.
type Request struct {
	Ops []Op
}

// Result is the outcome of a transaction.
type Result struct {
	Err     error
	Rev     uint64    // the revision right after it
	Changed bool      // whether it changed a document
	Records []*Record // of a Request: each operation's record afterwards, or nil
}

// Update queues a transaction, and blocks while the queue is full. edits are those that work
// will apply, as far as they are prepared: they count towards the queue's size.
//
// Transactions run one by one in the order of the calls. If work fails, nothing of it stays.
// It may be run again, when a run could not be stored. done is called once,
// in the same order, after the sync. Neither may block or wait for another transaction.
func (d *DB) Update(edits []Edit, work func(*Tx) error, done func(Result)) {
	if !d.queue.add(transaction{edits: edits, work: work, done: done}) {
		<-d.stopped // keeps the order
		done(Result{Err: fault.New(fault.Unavailable, "the database is shutting down"), Rev: d.Snapshot().rev})
	}
}

// Submit is Update for a Request. One that is invalid fails in its turn too.
func (d *DB) Submit(r Request, done func(Result)) {
	edits := make([]Edit, len(r.Ops))
	for i, op := range r.Ops {
		var err error
		if edits[i], err = d.Prepare(op); err != nil {
			d.Reject(err, done)
			return
		}
	}
	records := make([]*Record, len(edits))
	d.Update(edits, func(tx *Tx) (err error) {
		for i := 0; i < len(edits) && err == nil; i++ {
			records[i], err = tx.Apply(&edits[i])
		}
		return err
	}, func(result Result) {
		if result.Err == nil {
			result.Records = records
		}
		done(result)
	})
}

// Reject is Update for a transaction that is known to fail with err.
func (d *DB) Reject(err error, done func(Result)) {
	d.Update(nil, func(*Tx) error { return err }, done)
}

// Do submits r and waits for its result. If ctx ends first, r may still take effect.
func (d *DB) Do(ctx context.Context, r Request) Result {
	results := make(chan Result, 1)
	d.Submit(r, func(result Result) { results <- result })
	select {
	case result := <-results:
		return result
	case <-ctx.Done():
		return Result{Err: ctx.Err()}
	}
}

// Observer follows the commits, on the goroutine that makes them.
//
// For each transaction of a group in turn, Changed is called for its changes, and then its done.
// Settled ends the group, also one that changed nothing.
type Observer interface {
	Changed(Change)
	Settled(*Snapshot)
}

// Observe returns the current state, and tells o of all that follows until stop is called.
func (d *DB) Observe(o Observer) (start *Snapshot, stop func()) {
	d.announcing.Lock()
	defer d.announcing.Unlock()
	d.observers = append(d.observers, &o)
	return d.Snapshot(), func() {
		d.announcing.Lock()
		defer d.announcing.Unlock()
		d.observers = slices.DeleteFunc(d.observers, func(other *Observer) bool { return other == &o })
	}
}
