package views

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"mqttdb/db"
	"mqttdb/js"
	"mqttdb/js/sandbox"
)

// follower keeps a view current for as long as one query is its own. It takes the newest snapshot
// whenever it is ready for one, so it needs no queue and holds nobody up.
type follower struct {
	*view
	record *db.Record
	index  *index

	tried    uint64 // the database's rev at the last step
	built    bool
	owed     bool   // a probe has failed, so a run with the whole time-out is due in the end
	grouped  *tally // whose groups are showing
	behind   bool   // counted in Engine.behind
	backoff  backoff
	stepAt   time.Time // the earliest time for the next step,
	resultAt time.Time // and for the next result
	timer    *time.Timer
}

// follow runs until ctx ends. At the start of the server, ready is not nil.
func (v *view) follow(ctx context.Context, q *db.Record, ready func()) {
	f := &follower{view: v, record: q, index: newIndex(v.engine.scripts, parseQuery(q.Value)), timer: time.NewTimer(0)}
	defer f.timer.Stop()
	defer f.setBehind(false)
	if ready != nil {
		f.restart(ctx)
		ready()
	} else {
		stop := v.coverFirst()
		defer stop()
	}
	for first := !f.built && !f.backoff.broken(); ctx.Err() == nil; first = false {
		s := v.engine.db.Snapshot()
		if s.Table(db.Queries).Get(v.id) != q {
			<-ctx.Done() // the engine is about to notice
			return
		}
		if due, wanted := f.due(s); first || wanted && !time.Now().Before(due) {
			f.step(ctx, s, f.limit())
		} else {
			f.wait(ctx, s, due, wanted)
		}
	}
}

// restart gives a stored view its first run, or as much of it as the start of the server can wait for.
func (f *follower) restart(ctx context.Context) {
	s := f.engine.db.Snapshot()
	switch {
	case s.Table(db.Queries).Get(f.id) != f.record:
	case f.runaway != "":
		f.numbers.Lock()
		f.publish(f.errorPayload(f.runaway))
		f.numbers.Unlock()
		f.report(s, &sandbox.Error{Kind: sandbox.TimeOut, Message: strings.TrimPrefix(f.runaway, (&sandbox.Error{}).Error())})
	default:
		const perDocument = 10 * time.Microsecond
		f.step(ctx, s, min(time.Second+4*f.build+time.Duration(s.Docs().Len())*perDocument, f.engine.opts.ScriptTimeout))
	}
}

// due returns when the next step may be, and whether there is a reason for one.
func (f *follower) due(s *db.Snapshot) (at time.Time, wanted bool) {
	written := s.Rev() != f.tried
	switch {
	case f.backoff.broken() && written:
		return f.backoff.probeAt, true
	case f.backoff.broken():
		return f.backoff.runAt, f.owed
	case f.engine.closing():
		return at, written || f.index.stale
	case written && f.grouped != nil: // groups do not wait for the result that they are part of
		return f.stepAt, true
	}
	return latest(f.stepAt, f.resultAt), written || f.index.stale
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// wait returns when due may have another answer, and lets the view rest if it is quiet.
func (f *follower) wait(ctx context.Context, s *db.Snapshot, due time.Time, wanted bool) {
	newer := s.Newer()
	if wanted && s.Rev() != f.tried {
		newer = nil
	}
	if !wanted {
		f.setBehind(false)
	}
	var alarm <-chan time.Time
	quietAt, resting := f.restDue()
	if resting = resting && (!wanted || quietAt.Before(due)); resting {
		due = quietAt
	}
	if wanted || resting {
		f.timer.Reset(time.Until(due))
		alarm = f.timer.C
	}
	var hurry <-chan struct{}
	if wanted && !f.engine.closing() {
		hurry = f.engine.hurry
	}
	select {
	case <-alarm:
		if resting {
			f.rest()
		}
	case <-newer:
	case <-hurry:
	case <-ctx.Done():
	}
}

// limit returns how long the next step may take.
func (f *follower) limit() time.Duration {
	if f.backoff.probing(time.Now()) {
		return min(probeTime+2*f.build, f.engine.opts.ScriptTimeout)
	}
	return f.engine.opts.ScriptTimeout
}

// step brings the index to s, and publishes what is due.
func (f *follower) step(ctx context.Context, s *db.Snapshot, limit time.Duration) {
	run := js.NewRun(source(s, f.console()), limit)
	started, covered := time.Now(), s.Rev()-f.tried
	f.tried = s.Rev()
	err := f.index.update(ctx, run, s.Docs())
	if err == nil {
		f.showGroups()
	}
	updated := time.Now()
	var result sandbox.Result
	fresh := f.index.stale && (f.grouped == nil || !updated.Before(f.resultAt) || f.engine.closing())
	if err == nil && fresh {
		result, err = f.index.result(ctx, run)
	}
	failure, _ := errors.AsType[*sandbox.Error](err)
	switch {
	case ctx.Err() != nil:
		return
	case failure != nil && failure.Runaway():
		f.interrupted(s, failure, started, limit)
		return
	}
	// A lone write costs no pause. That starts when writes come faster than the view takes them.
	const crowd = 16
	f.setBehind(f.built && (covered > crowd || f.engine.db.Snapshot().Rev() != s.Rev()))
	if f.backoff, f.owed = (backoff{}), false; !f.built {
		took := time.Since(started)
		f.numbers.Lock()
		f.built, f.build = true, took
		f.numbers.Unlock()
	}
	f.stepAt = updated.Add(f.pause(updated.Sub(started)))
	if fresh {
		f.report(s, f.show(result, failure, updated))
	} else if !f.index.stale {
		f.report(s, f.status.Error)
	}
}

// show publishes the outcome of a run whose reduce began at started, and returns the error that shows.
func (f *follower) show(result sandbox.Result, failure *sandbox.Error, started time.Time) *sandbox.Error {
	pause := f.pause(time.Since(started))
	if failure != nil {
		f.fail(failure)
	} else if sent, ok := f.succeed(result); ok {
		pause = max(pause, transfer(sent))
	} else {
		failure = &sandbox.Error{Message: "the next _rev could not be stored; is the disk full?"}
		f.fail(failure)
		f.index.stale, pause = true, retryTime
	}
	f.resultAt = time.Now().Add(pause)
	return failure
}

// showGroups publishes the groups that have changed. A view that has failed has none.
func (f *follower) showGroups() {
	t := f.index.tally
	switch {
	case t == nil || !t.keyed:
		f.clearGroups()
	case f.index.failure != nil:
		t.changes(false) // or the groups that have emptied would pile up
		f.clearGroups()
	default:
		f.publishGroups(t.changes(f.grouped != t), f.grouped != t)
		f.grouped = t
	}
}

func (f *follower) clearGroups() {
	f.grouped = nil
	f.publishGroups(nil, true)
}

// interrupted deals with a script that had to be stopped. That a probe ran out of time proves nothing.
func (f *follower) interrupted(s *db.Snapshot, failure *sandbox.Error, started time.Time, limit time.Duration) {
	f.index.stale = true
	f.setBehind(false)
	undecided := limit < f.engine.opts.ScriptTimeout && failure.Kind == sandbox.TimeOut
	if undecided && !f.backoff.broken() {
		return
	}
	f.backoff.failed(started, min(time.Since(started), limit))
	if f.owed = undecided || failure.Kind == sandbox.Crash; undecided {
		failure = f.status.Error
	} else {
		f.clearGroups()
		f.fail(failure)
	}
	f.report(s, failure)
}

func (f *follower) pause(cost time.Duration) time.Duration {
	if !f.behind {
		return 0
	}
	return rest(cost, int(f.engine.behind.Load()))
}

func (f *follower) setBehind(behind bool) {
	if behind && !f.behind {
		f.engine.behind.Add(1)
	} else if f.behind && !behind {
		f.engine.behind.Add(-1)
	}
	f.behind = behind
}

// report notes that what is showing is right for s.
func (f *follower) report(s *db.Snapshot, failure *sandbox.Error) {
	f.numbers.Lock()
	defer f.numbers.Unlock()
	status := Status{Rev: f.rev, Bytes: len(f.payload), BuildTime: f.build, Tier: Fast, Limitation: f.index.limitation(), Error: failure}
	if p := f.index.program; p != nil && p.UsedWorker() {
		status.Tier = Goja
	}
	status.Incremental = status.Limitation == ""
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	f.query, f.seen, f.status = f.record, s.Rev(), status
	f.engine.progressed()
}

// console returns where console.log goes, or nil if nobody would see it.
func (v *view) console() func(string) {
	if !v.log.Enabled(context.Background(), slog.LevelDebug) {
		return nil
	}
	return func(text string) {
		if v.consoleLimit.Allow() {
			v.log.Debug("console.log", "text", text)
		}
	}
}
