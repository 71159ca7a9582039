package views

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"mqttdb/db"
	"mqttdb/js"
	"mqttdb/js/sandbox"
)

const (
	batchDocs = 1024
	// firstBatchDocs go ahead alone, so that a script which fails on every document takes one worker.
	firstBatchDocs = 32
)

// batch is some documents that are mapped together.
type batch struct {
	records []*db.Record
	done    chan struct{}
	mapped  []js.Mapped
	reads   []string
	err     error
}

func (b *batch) run(ctx context.Context, run *js.Run, program *js.Program) {
	b.mapped, b.reads, b.err = program.Map(ctx, run, asDocs(b.records))
}

func asDocs(records []*db.Record) []sandbox.Doc {
	docs := make([]sandbox.Doc, len(records))
	for i, r := range records {
		docs[i] = sandbox.Doc{ID: r.ID, Text: r.Value}
	}
	return docs
}

// mapAll maps todo up to the first document that fails. That one and the rest are left waiting.
func (x *index) mapAll(ctx context.Context, run *js.Run, todo []*db.Record) error {
	for b := range x.batches(ctx, run, todo) {
		done, err := x.apply(b.records, b.mapped)
		if err == nil && b.err != nil && final(b.err) {
			x.links.set(b.records[done].Order, b.reads)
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
	take := func(count int) *batch {
		count = min(count, len(todo))
		b := &batch{records: todo[:count]}
		todo = todo[count:]
		return b
	}
	return func(yield func(*batch) bool) {
		if len(todo) == 0 {
			return
		}
		first := take(firstBatchDocs)
		if len(todo) < batchDocs {
			first.records, todo = first.records[:len(first.records)+len(todo)], nil
		}
		if first.run(ctx, run, x.program); !yield(first) || len(todo) == 0 {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		for queue := []*batch(nil); len(todo)+len(queue) > 0; queue = queue[1:] {
			for len(todo) > 0 && len(queue) <= x.program.Parallelism() {
				b := take(batchDocs)
				b.done, queue = make(chan struct{}), append(queue, b)
				running.Go(func() { b.run(ctx, run, x.program); close(b.done) })
			}
			if <-queue[0].done; !yield(queue[0]) {
				return
			}
		}
	}
}
