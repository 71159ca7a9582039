// Package views keeps the result of every stored query current, and says when to publish it.
//
// Each view follows the database's snapshots in a goroutine of its own. So it shows only states
// that the database was in, and a slow one delays neither the writes nor the others.
package views

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/db"
	"mqttdb/js"
)

// The defaults of Options.
const (
	DefaultScriptTimeout = 10 * time.Second
	DefaultScriptMemory  = 512 << 20
)

// closeTime is how long Close waits for the views to catch up with the last writes.
const closeTime = time.Second

// Options are the settings of an Engine. Zero means the default.
type Options struct {
	Workers       int           // how many scripts goja runs at once; one for each core by default
	ScriptTimeout time.Duration // for one run of one view
	ScriptMemory  int64         // bytes, for one worker
	Node          string        // this one's name, in a cluster
	Logger        *slog.Logger
}

// Publication is a new payload of a view, or of one of its groups. An empty one clears the topic.
type Publication struct {
	View    string
	Group   string // the key, encoded as one level of a topic
	IsGroup bool
	Payload string
}

// Engine runs the views of one database. Its methods may be called from any goroutine.
type Engine struct {
	db      *db.DB
	opts    Options
	scripts *js.Engine
	ready   chan struct{}
	behind  atomic.Int32  // how many views are behind the writes
	oneOffs chan struct{} // a token for each Run

	hurry   chan struct{} // closed when Close begins
	ctx     context.Context
	cancel  context.CancelFunc
	managed chan struct{} // closed when manage has returned
	closed  sync.Once

	mu        sync.Mutex // held during each publication, which puts them in order
	views     map[string]*view
	observers []*func([]Publication)
	progress  chan struct{} // closed when any view has moved on; nil if nobody waits
}

// Start builds the stored views, and follows d until Close.
func Start(d *db.DB, opts Options) *Engine {
	opts.Workers = cmp.Or(max(opts.Workers, 0), runtime.GOMAXPROCS(0))
	opts.ScriptTimeout = cmp.Or(opts.ScriptTimeout, DefaultScriptTimeout)
	opts.ScriptMemory = cmp.Or(opts.ScriptMemory, DefaultScriptMemory)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	e := &Engine{
		db: d, opts: opts, scripts: js.NewEngine(opts.Workers, opts.ScriptMemory), views: map[string]*view{},
		ready: make(chan struct{}), oneOffs: make(chan struct{}, MaxRuns), hurry: make(chan struct{}), managed: make(chan struct{}),
	}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	s := d.Snapshot()
	var building sync.WaitGroup
	for q := range s.Table(db.Queries).All() {
		building.Add(1)
		e.define(s, q, building.Done)
	}
	go func() { building.Wait(); close(e.ready) }()
	go e.manage(s)
	return e
}

// Ready is closed once the stored views are published. It does not wait for a script that runs away.
func (e *Engine) Ready() <-chan struct{} { return e.ready }

// manage starts and stops the followers as the queries change.
func (e *Engine) manage(s *db.Snapshot) {
	defer close(e.managed)
	for {
		select {
		case <-s.Newer():
		case <-e.ctx.Done():
			return
		}
		old := s.Table(db.Queries)
		s = e.db.Snapshot()
		// A query that was deleted and made again has moved, so it comes as those two steps.
		for before, after := range s.Table(db.Queries).Diff(old) {
			if before != nil {
				e.views[before.ID].halt()
			}
			if after != nil {
				e.define(s, after, nil)
			} else {
				e.drop(e.views[before.ID])
			}
		}
		e.mu.Lock()
		e.progressed() // a query may have come and gone unseen
		e.mu.Unlock()
	}
}

func (e *Engine) define(s *db.Snapshot, q *db.Record, ready func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.views[q.ID]
	if v == nil {
		v = newView(e, s, q, ready == nil)
		e.views[q.ID] = v
	}
	ctx, cancel := context.WithCancel(e.ctx)
	var following sync.WaitGroup
	following.Go(func() { v.follow(ctx, q, ready) })
	v.halt = func() { cancel(); following.Wait() }
}

func (e *Engine) drop(v *view) {
	v.numbers.Lock()
	defer v.numbers.Unlock()
	v.publishGroups(nil, true)
	v.publish("")
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.views, v.id)
}

// Observe passes f all that is current, and then each publication, until stop is called.
// The calls of f never overlap. It must not call the Engine.
func (e *Engine) Observe(f func([]Publication)) (stop func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var current []Publication
	for id, v := range e.views {
		if v.payload != "" {
			current = append(current, Publication{View: id, Payload: v.payload})
		}
		for key, payload := range v.groups {
			current = append(current, Publication{id, key, true, payload})
		}
	}
	if len(current) > 0 {
		f(current)
	}
	e.observers = append(e.observers, &f)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.observers = slices.DeleteFunc(e.observers, func(other *func([]Publication)) bool { return other == &f })
	}
}

// tell needs e.mu.
func (e *Engine) tell(publications []Publication) {
	for _, f := range e.observers {
		(*f)(publications)
	}
}

func (e *Engine) closing() bool {
	select {
	case <-e.hurry:
		return true
	default:
		return false
	}
}

// Close publishes the last state of each view, stores its _rev and ends the workers.
// The database must still be open.
func (e *Engine) Close() { e.closed.Do(e.close) }

func (e *Engine) close() {
	close(e.hurry)
	ctx, cancel := context.WithTimeout(e.ctx, closeTime)
	defer cancel()
	_ = e.await(ctx, func() bool { return e.caughtUp(e.db.Snapshot().Rev()) })
	e.cancel()
	<-e.managed
	var resting sync.WaitGroup // together, so that they share a commit
	for _, v := range e.views {
		resting.Go(func() { v.halt(); v.rest() })
	}
	resting.Wait()
	for range cap(e.oneOffs) {
		e.oneOffs <- struct{}{}
	}
	e.scripts.Close()
}

// caughtUp reports whether all views have reached rev, but for those that have run away. It needs e.mu.
func (e *Engine) caughtUp(rev uint64) bool {
	queries := e.db.Snapshot().Table(db.Queries)
	for q := range queries.All() {
		v := e.views[q.ID]
		if v == nil || v.query != q || v.seen < rev && (v.status.Error == nil || !v.status.Error.Runaway()) {
			return false
		}
	}
	return len(e.views) == queries.Len()
}
