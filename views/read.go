package views

import (
	"context"
	"errors"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/js"
	"mqttdb/js/sandbox"
	"mqttdb/js/worker"
)

// MaxRuns is how many calls of Run work at once. Further ones wait their turn.
const MaxRuns = 4

// Await returns the payload of a view once that reflects every write that was stored before the call.
// Its error is fault.NotFound, fault.Unavailable or that of ctx.
func (e *Engine) Await(ctx context.Context, id string) (payload string, err error) {
	rev := e.db.Snapshot().Rev()
	err = e.await(ctx, func() bool {
		q, v := e.db.Snapshot().Table(db.Queries).Get(id), e.views[id]
		if q != nil && v != nil && v.query == q && v.seen >= rev {
			payload = v.payload
		}
		return q == nil || payload != ""
	})
	if err == nil && payload == "" {
		err = fault.New(fault.NotFound, "there is no view %s", id)
	}
	return payload, err
}

// await waits until done, which is called with e.mu held, reports true.
func (e *Engine) await(ctx context.Context, done func() bool) error {
	for {
		e.mu.Lock()
		if done() {
			e.mu.Unlock()
			return nil
		}
		if e.progress == nil {
			e.progress = make(chan struct{})
		}
		progress := e.progress
		e.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		case <-e.ctx.Done():
			return errClosed()
		}
	}
}

func errClosed() error { return fault.New(fault.Unavailable, "the database is shutting down") }

// progressed needs e.mu.
func (e *Engine) progressed() {
	if e.progress != nil {
		close(e.progress)
		e.progress = nil
	}
}

// Run returns the result of query over s, and stores nothing. The failure of a script is
// a fault.Script that wraps a *sandbox.Error.
func (e *Engine) Run(ctx context.Context, s *db.Snapshot, query []byte) (string, error) {
	normal, err := checkQuery(query)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()
	var result sandbox.Result
	select {
	case e.oneOffs <- struct{}{}:
		defer func() { <-e.oneOffs }()
		x, run := newIndex(e.scripts, parseQuery(normal)), js.NewRun(source(s, nil), e.opts.ScriptTimeout)
		if err = x.update(ctx, run, s.Docs()); err == nil {
			result, err = x.result(ctx, run)
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if failure, ok := errors.AsType[*sandbox.Error](err); ok {
		if place := failure.Place(); place != "" {
			return "", fault.New(fault.Script, "%w (%s)", failure, place)
		}
		return "", fault.New(fault.Script, "%w", failure)
	}
	if err != nil && e.ctx.Err() != nil {
		err = errClosed()
	}
	return result.JSON, err
}

// source is s as scripts see it.
func source(s *db.Snapshot, log func(string)) worker.Source {
	docs := s.Docs()
	return worker.Source{
		Log: log,
		Get: func(id string) (string, bool) {
			if r := docs.Get(id); r != nil {
				return r.Value, true
			}
			return "", false
		},
		All: func(yield func(sandbox.Doc) bool) {
			docs.All()(func(r *db.Record) bool { return yield(sandbox.Doc{ID: r.ID, Text: r.Value}) })
		},
	}
}

// Tier says where the scripts of a view run.
type Tier string

// The tiers.
const (
	Fast Tier = "fast" // all in the server's process
	Goja Tier = "goja" // at least in part in a worker
)

// Status describes one view.
type Status struct {
	ID    string
	Query string // normal JSON
	// Building means that the query has had no outcome yet. Then the fields below say nothing.
	Building    bool
	Rev         int64         // its _rev
	Lag         uint64        // how many changes of documents it is behind
	Bytes       int           // of its payload
	BuildTime   time.Duration // of its first run
	Tier        Tier
	Incremental bool
	Limitation  string         // why it is not incremental
	Error       *sandbox.Error // nil unless it is failing
}

// Statuses describes the views, in the byte order of their ids.
func (e *Engine) Statuses() []Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.db.Snapshot()
	var statuses []Status
	for q := range s.Table(db.Queries).From("") {
		status := Status{Building: true}
		if v := e.views[q.ID]; v != nil && v.query == q {
			status = v.status
			status.Lag = s.Rev() - v.seen
		}
		status.ID, status.Query = q.ID, q.Value
		statuses = append(statuses, status)
	}
	return statuses
}
