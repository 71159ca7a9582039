// Package js runs the scripts of views, in two tiers. Package fast takes the common ones inside the
// server's process. What it is not sure of, a script or a single call, goes to goja in a worker.
package js

import (
	"context"
	"sync/atomic"
	"time"

	"mqttdb/internal/bytesize"
	"mqttdb/js/sandbox"
	"mqttdb/js/worker"
)

// MaxResult is the size of the largest result, in bytes of JSON.
const MaxResult = 64 << 20

// ServeIfWorker does not return if this process was started as a worker. Call it first in main.
func ServeIfWorker() { worker.ServeIfWorker() }

// Engine runs scripts for any number of goroutines.
type Engine struct {
	pool    *worker.Pool
	workers int
	memory  int64
}

// NewEngine returns an engine whose workers may use memory bytes each. It starts none yet.
func NewEngine(workers int, memory int64) *Engine {
	return &Engine{worker.NewPool(workers, memory), workers, memory}
}

// Close ends the workers. No run may be under way or follow.
func (e *Engine) Close() { e.pool.Close() }

// CheckRows returns an error if the rows and reads of a view may not take so many bytes. They get
// half of a script's memory, for a reduce must have room to work on them.
func (e *Engine) CheckRows(bytes int64) error {
	if bytes <= e.memory/2 {
		return nil
	}
	return &sandbox.Error{Kind: sandbox.TooLarge, Message: "the emitted rows and the ids that the map reads take more than " + bytesize.Size(e.memory/2).String() + " (half of --script-memory)"}
}

// Run is the calls that bring one view to one state of the database. They share its limits.
//
// The error of a call is that of the context, an *sandbox.Error, or sandbox.Impure.
type Run struct {
	source  worker.Source
	budget  *worker.Budget
	emitted atomic.Int64 // bytes
}

// NewRun returns a run over source that may take limit.
func NewRun(source worker.Source, limit time.Duration) *Run {
	return &Run{source: source, budget: worker.NewBudget(limit)}
}

func (run *Run) timeOut(script string) error {
	return &sandbox.Error{Kind: sandbox.TimeOut, Message: run.budget.Exceeded(), Script: script}
}

// do runs a job in a worker.
func (e *Engine) do(ctx context.Context, run *Run, job worker.Job) (worker.Outcome, error) {
	job.MaxResult = MaxResult
	out, err := e.pool.Do(ctx, job, run.budget, run.source)
	switch {
	case err != nil:
		return out, err
	case out.Impure != "":
		return out, out.Impure
	case out.Error != nil:
		return out, out.Error
	}
	return out, nil
}
