package views

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"mqttdb/db"
	"mqttdb/js"
	"mqttdb/js/sandbox"
)

const (
	batchDocs = 512
	// firstBatchDocs go ahead alone, so that a script which fails on every document takes one worker.
	firstBatchDocs = 32
)

// batch is some documents that are mapped together.
type batch struct {
	js.Batch
	records []*db.Record
	done    chan struct{}
	err     error
}

func (b *batch) run(ctx context.Context, run *js.Run, program *js.Program) {
	b.Docs = appendDocs(b.Docs[:0], b.records)
	b.err = program.Map(ctx, run, &b.Batch)
}

func appendDocs(docs []sandbox.Doc, records []*db.Record) []sandbox.Doc {
	docs = slices.Grow(docs, len(records))
	for _, r := range records {
		docs = append(docs, sandbox.Doc{ID: r.ID, Text: r.Value})
	}
	return docs
}

// mapAll maps todo up to the first document that fails. That one and the rest are left waiting.
func (x *index) mapAll(ctx context.Context, run *js.Run, todo []*db.Record) error {
	for b := range x.batches(ctx, run, todo) {
		done, err := x.apply(b.records, b.Mapped)
		if err == nil && b.err != nil && final(b.err) {
			x.links.set(b.records[done].Order, b.Reads)
		}
		if todo = todo[done:]; cmp.Or(err, b.err) != nil {
			x.postpone(todo)
			x.failure, x.stale = nil, true
			return x.settle(cmp.Or(err, b.err), todo[0].Order)
		}
		if err := x.engine.CheckRows(x.rows.bytes); err != nil {
			x.reset()
			return err
		}
	}
	return nil
}

// batches maps todo on all cores, and yields the batches in order.
func (x *index) batches(ctx context.Context, run *js.Run, todo []*db.Record) iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		if len(todo) == 0 {
			return
		}
		spare := &batch{records: todo}
		if len(todo) > batchDocs {
			spare.records = todo[:firstBatchDocs]
		}
		todo = todo[len(spare.records):]
		if spare.run(ctx, run, x.program); !yield(spare) || len(todo) == 0 {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		for queue := []*batch(nil); len(todo)+len(queue) > 0; spare, queue = queue[0], queue[1:] {
			for ; len(todo) > 0 && len(queue) < 2*x.program.Parallelism(); spare = new(batch) {
				b, count := spare, min(batchDocs, len(todo))
				b.records, b.done, todo, queue = todo[:count], make(chan struct{}), todo[count:], append(queue, b)
				running.Go(func() { b.run(ctx, run, x.program); close(b.done) })
			}
			if <-queue[0].done; !yield(queue[0]) {
				return
			}
		}
	}
}
