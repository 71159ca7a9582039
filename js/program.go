package js

import (
	"cmp"
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/syntax"
	"mqttdb/js/value"
	"mqttdb/js/worker"
)

// Program is a query that is known to compile. Map may be called by Parallelism goroutines at once,
// the other methods by one.
type Program struct {
	// Keyed reports whether the map calls emit with more than one argument.
	Keyed bool

	engine     *Engine
	query      sandbox.Query
	mapper     *fast.Mapper // nil if goja must do it
	clones     chan *fast.Mapper
	reducer    *fast.Reducer // nil if goja must do it
	jobs       chan struct{} // a token for each, so that one runaway cannot fill the pool
	usedWorker atomic.Bool
}

// Compile compiles q.
func (e *Engine) Compile(ctx context.Context, run *Run, q sandbox.Query) (*Program, error) {
	p := &Program{engine: e, query: q, jobs: make(chan struct{}, e.workers), clones: make(chan *fast.Mapper, 2*runtime.GOMAXPROCS(0))}
	if compiled, err := p.compileHere(); compiled {
		return p, err
	}
	out, err := p.do(ctx, run, worker.Job{Task: worker.Check})
	p.Keyed = out.Keyed
	return p, err
}

// compileHere compiles in the server's process, if that is safe.
func (p *Program) compileHere() (compiled bool, err error) {
	defer func() {
		if recover() != nil { // a fault of a compiler may cost a worker, but not the server
			p.mapper, p.reducer = nil, nil
		}
	}()
	if !syntax.Tame(p.query.Map) || !syntax.Tame(p.query.Reduce) {
		return false, nil
	}
	script, err := sandbox.Compile(p.query)
	if err != nil {
		return true, err
	}
	p.Keyed = script.Keyed()
	if p.mapper, _ = fast.NewMapper(p.query.Map, p.query.Use); p.query.Use == fast.Reduced {
		p.reducer, _ = fast.NewReducer(p.query.Reduce)
	}
	return true, nil
}

// Parallelism returns how many calls of Map are worth making at once.
func (p *Program) Parallelism() int {
	if p.mapper == nil {
		return p.engine.workers
	}
	return runtime.GOMAXPROCS(0)
}

// UsedWorker reports whether goja has run any part of p.
func (p *Program) UsedWorker() bool { return p.usedWorker.Load() }

func (p *Program) do(ctx context.Context, run *Run, job worker.Job) (worker.Outcome, error) {
	p.usedWorker.Store(true)
	job.Query = p.query
	p.jobs <- struct{}{} // those that hold the tokens end with ctx too
	defer func() { <-p.jobs }()
	return p.engine.do(ctx, run, job)
}

// reading notes the ids that a call in the fast tier asks for.
type reading struct {
	run *Run
	ids []string
}

func (r *reading) lookup(id string) (string, bool) {
	if id != sandbox.Everything && (len(r.ids) == 0 || r.ids[len(r.ids)-1] != id && r.ids[0] != sandbox.Everything) {
		r.ids = append(r.ids, strings.Clone(id))
	}
	return r.run.source.Get(id)
}

func (r *reading) walk(yield func(id string) bool) {
	r.ids = append(r.ids[:0], sandbox.Everything)
	for doc := range r.run.source.All {
		if !yield(doc.ID) {
			return
		}
	}
}

// take returns the ids, and starts over.
func (r *reading) take(readsClock bool) []string {
	ids := r.ids
	if r.ids = nil; readsClock {
		return everything
	}
	return ids
}

var everything = []string{sandbox.Everything}

// Reduce runs the reduce. It returns the ids that the script read, also if it failed.
func (p *Program) Reduce(ctx context.Context, run *Run, rows []value.Value) (sandbox.Result, []string, error) {
	if p.reducer != nil {
		reads := reading{run: run}
		deadline := time.Now().Add(run.budget.Start())
		goOn := func() bool { return ctx.Err() == nil && time.Now().Before(deadline) }
		outcome, ok := p.reducer.Run(rows, fast.Host{Lookup: reads.lookup, IDs: reads.walk, Memory: p.engine.memory, GoOn: goOn})
		if run.budget.Stop(); ok {
			result, err := encode(outcome)
			return result, reads.take(p.reducer.ReadsClock()), err
		} else if !goOn() {
			return sandbox.Result{}, nil, cmp.Or(ctx.Err(), run.timeOut(syntax.Reduce))
		}
	}
	job := worker.Job{Task: worker.Reduce}
	for _, row := range rows {
		job.Rows = value.AppendWire(job.Rows, row)
	}
	out, err := p.do(ctx, run, job)
	return out.Result, out.Reads, err
}

func encode(v value.Value) (result sandbox.Result, err error) {
	text := value.AppendJSON(nil, v)
	if len(text) > MaxResult {
		return result, worker.ResultTooLarge(MaxResult)
	}
	result.JSON = string(text)
	if length := v.Length(); length != value.Undefined {
		result.Length = string(value.AppendJSON(nil, length))
	}
	return result, nil
}

// Whole is a complete run over docs, for a map that is Impure. It returns the ids that the scripts
// read, also if they failed. For a built-in reducer it gives the rows in place of a result.
func (p *Program) Whole(ctx context.Context, run *Run, docs []sandbox.Doc) (sandbox.Result, []Mapped, []string, error) {
	run.emitted.Store(0) // it replaces whatever was mapped before
	out, err := p.do(ctx, run, worker.Job{Task: worker.Whole, Docs: docs})
	mapped, failure := p.unpack(run, out)
	return out.Result, mapped, out.Reads, cmp.Or(failure, err)
}
