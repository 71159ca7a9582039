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
type Pool struct {
	memory      int64
	quick, slow lane

	mu   sync.Mutex
	idle []*process
}

// lane holds a token for each job in it.
type lane chan struct{}

// NewPool returns a pool that runs so many short jobs at once, each within memory bytes.
func NewPool(workers int, memory int64) *Pool {
	return &Pool{memory: memory, quick: make(lane, workers), slow: make(lane, workers+spareSlowJobs)}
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

var errEvicted = errors.New("no room in the slow lane")

// Do runs job. Whatever happens to the script or its worker is in the Outcome; the error is that of ctx.
func (p *Pool) Do(ctx context.Context, job Job, budget *Budget, source Source) (Outcome, error) {
	for in, fresh := p.quick, false; ; {
		out, err := p.attempt(ctx, in, fresh, job, budget, source)
		switch {
		case errors.Is(err, errEvicted):
			in = p.slow
		case out.Error != nil && out.Error.Kind == sandbox.Crash && !fresh:
			fresh = true // it may have been killed from outside, even before this job
		default:
			return out, err
		}
	}
}

func (p *Pool) attempt(ctx context.Context, in lane, fresh bool, job Job, budget *Budget, source Source) (out Outcome, err error) {
	select {
	case in <- struct{}{}:
		defer func() { <-in }()
	case <-ctx.Done():
		return out, ctx.Err()
	}
	w, err := p.take(ctx, fresh)
	if err != nil {
		return Outcome{Error: &sandbox.Error{Kind: sandbox.Crash, Message: "no worker process could be started: " + err.Error()}}, ctx.Err()
	}
	left := budget.Start()
	defer budget.Stop()
	ctx, cancel := context.WithTimeoutCause(ctx, left+grace, errTimeOut)
	defer cancel()
	var broken error
	talked := make(chan struct{})
	go func() {
		defer close(talked)
		out, broken = w.talk(job, left, source)
	}()
	if err = p.await(ctx, &in, talked); err != nil {
		w.kill()
		<-talked
	}
	if err == nil && broken == nil {
		p.put(w)
	} else {
		w.end()
		out, err = w.explain(err, job)
	}
	if out.Error != nil && out.Error.Kind == sandbox.TimeOut {
		out.Error.Message = budget.Exceeded()
	}
	return out, err
}

var errTimeOut = errors.New("the script does not stop")

// await waits for the end of a job, and moves it to the slow lane when its time has come.
func (p *Pool) await(ctx context.Context, in *lane, talked <-chan struct{}) error {
	var overdue <-chan time.Time
	if *in == p.quick {
		overdue = time.After(patience)
	}
	for {
		select {
		case <-talked:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-overdue:
		}
		select {
		case p.slow <- struct{}{}:
			<-p.quick
			*in = p.slow
		default:
			return errEvicted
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
