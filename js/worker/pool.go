package worker

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"mqttdb/js/sandbox"
	"mqttdb/js/syntax"
)

const (
	// patience is how long a job may keep others waiting.
	patience = 50 * time.Millisecond
	// spareSlowJobs is how many more long jobs than short ones may run at once.
	spareSlowJobs = 8
	// grace is the time a worker has to stop a script by itself, and say where that was.
	grace    = 200 * time.Millisecond
	idleTime = time.Minute
)

// Source is what a job can reach.
type Source struct {
	Get func(id string) (text string, found bool)
	All iter.Seq[sandbox.Doc] // in id order
	Log func(text string)     // may be nil
}

// Pool starts workers as jobs need them, and ends those that are long idle.
//
// A job starts in the quick lane. Past its patience it moves to the slow lane, and the next job gets
// another process. If the slow lane is full, it is killed and starts over when there is room there.
// So no script can hold up a short job, and the number of processes is bounded all the same.
//
// Memory goes the same way. Jobs share a room of half of what one may have. The one that has to leave
// it moves to the large lane, which takes one job, or is killed and starts over when that is free.
type Pool struct {
	memory             int64
	quick, slow, large lane
	room               room

	mu   sync.Mutex
	idle []*process
}

// lane holds a token for each job in it.
type lane chan struct{}

// try enters the lane if it has room.
func (l lane) try() (entered bool) {
	select {
	case l <- struct{}{}:
		return true
	default:
		return false
	}
}

// await enters the lane, unless ctx ends first.
func (l lane) await(ctx context.Context) (entered bool) {
	select {
	case l <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// NewPool returns a pool that runs so many short jobs at once, each within memory bytes.
func NewPool(workers int, memory int64) *Pool {
	return &Pool{
		memory: memory, room: room{size: memory / 2, tenants: map[*tenant]struct{}{}},
		quick: make(lane, workers), slow: make(lane, workers+spareSlowJobs), large: make(lane, 1),
	}
}

// Close ends the workers. No job may be under way or follow.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.idle {
		w.expiry.Stop()
		w.end()
	}
	p.idle = nil
}

var (
	errEvicted = errors.New("no room in the slow lane")
	errCramped = errors.New("no room in the large lane")
	errBloated = errors.New("the worker holds the memory of an earlier job")
	errTimeOut = errors.New("the script does not stop")
)

// seat is what a job holds of the pool.
type seat struct {
	lane  lane // quick or slow, during an attempt
	large bool // it is in that lane too, until it ends
	fresh bool // it takes no idle worker
}

// Do runs job. Whatever happens to the script or its worker is in the Outcome; the error is that of ctx.
func (p *Pool) Do(ctx context.Context, job Job, budget *Budget, source Source) (Outcome, error) {
	s := &seat{lane: p.quick}
	defer func() {
		if s.large {
			<-p.large
		}
	}()
	for {
		out, err := p.attempt(ctx, s, job, budget, source)
		switch {
		case errors.Is(err, errEvicted):
			s.lane = p.slow
		case errors.Is(err, errBloated): // so it may well fit in another
		case errors.Is(err, errCramped):
			if s.large = p.large.await(ctx); !s.large {
				return out, ctx.Err()
			}
		case out.Error != nil && out.Error.Kind == sandbox.Crash && !s.fresh:
			s.fresh = true // it may have been killed from outside, even before this job
		default:
			return out, err
		}
	}
}

func (p *Pool) attempt(ctx context.Context, s *seat, job Job, budget *Budget, source Source) (out Outcome, err error) {
	if !s.lane.await(ctx) {
		return out, ctx.Err()
	}
	defer func() { <-s.lane }()
	w, err := p.take(ctx, s.fresh)
	if err != nil {
		return Outcome{Error: &sandbox.Error{Kind: sandbox.Crash, Message: "no worker process could be started: " + err.Error()}}, ctx.Err()
	}
	t, inherited := &tenant{notice: make(chan struct{})}, w.held
	if !s.large {
		p.room.enter(t)
	}
	started, left := time.Now(), budget.Start()
	defer budget.Stop()
	ctx, cancel := context.WithTimeoutCause(ctx, left+grace, errTimeOut)
	defer cancel()
	var broken error
	talked := make(chan struct{})
	go func() {
		defer close(talked)
		out, broken = w.talk(job, left, source, func(bytes int64) { p.room.weigh(t, bytes) })
	}()
	if err = p.await(ctx, s, t.notice, talked); err != nil {
		w.kill()
		<-talked
	}
	if errors.Is(err, errCramped) {
		budget.refund(time.Since(started))
		if inherited > modest {
			err = errBloated
		}
	}
	switch inTheWay := p.room.leave(t); {
	case err != nil || broken != nil:
		w.end()
		out, err = w.explain(err, job)
	case inTheWay:
		w.end()
	default:
		p.put(w)
	}
	if out.Error != nil && out.Error.Kind == sandbox.TimeOut {
		out.Error.Message = budget.Exceeded()
	}
	return out, err
}

// await waits for the end of a job, and moves it to the slow or the large lane when its time has come.
func (p *Pool) await(ctx context.Context, s *seat, notice, talked <-chan struct{}) error {
	var overdue <-chan time.Time
	if s.lane == p.quick {
		overdue = time.After(patience)
	}
	for {
		select {
		case <-talked:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-notice:
			if s.large, notice = p.large.try(), nil; !s.large {
				return errCramped
			}
		case <-overdue:
			if !p.slow.try() {
				return errEvicted
			}
			<-p.quick
			s.lane = p.slow
		}
	}
}

// explain returns the outcome of a job whose worker has ended: by itself, or killed for that reason.
func (p *process) explain(reason error, job Job) (Outcome, error) {
	e := &sandbox.Error{Kind: sandbox.TimeOut}
	if reason == nil {
		e = p.death()
	} else if !errors.Is(reason, errTimeOut) {
		return Outcome{}, reason
	}
	if e.Document = p.stuck; job.Task == Reduce {
		e.Script = syntax.Reduce
	} else if job.Task == Map || e.Document != "" {
		e.Script = syntax.Map
	}
	return Outcome{Error: e}, nil
}

// take prefers the worker that was used last, so that the others expire.
func (p *Pool) take(ctx context.Context, fresh bool) (*process, error) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 || fresh {
		p.mu.Unlock()
		return start(ctx, p.memory)
	}
	defer p.mu.Unlock()
	w := p.idle[last]
	p.idle = p.idle[:last]
	w.expiry.Stop()
	return w, nil
}

func (p *Pool) put(w *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
	w.expiry = time.AfterFunc(idleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if at := slices.Index(p.idle, w); at >= 0 {
			p.idle = slices.Delete(p.idle, at, at+1)
			w.end()
		}
	})
}
