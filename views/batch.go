package views

import (
	"cmp"
	"context"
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
	from int // the place of its first document in mapping.todo
	err  error
}

func appendDocs(docs []sandbox.Doc, records []*db.Record) []sandbox.Doc {
	docs = slices.Grow(docs, len(records))
	for _, r := range records {
		docs = append(docs, sandbox.Doc{ID: r.ID, Text: r.Value})
	}
	return docs
}

// mapping is a list of documents on their way into an index. Goroutines map batches of it side by side,
// and whichever ends the oldest applies all that are ready. So none sleeps until another wakes it,
// which can take longer than a batch.
type mapping struct {
	*index
	run  *js.Run
	todo []*db.Record

	mu             sync.Mutex
	taken, applied int // how many of todo
	ready, spare   []*batch
	err            error // at todo[applied]
}

// mapAll maps todo up to the first document that fails. That one and the rest are left waiting.
func (x *index) mapAll(ctx context.Context, run *js.Run, todo []*db.Record) error {
	m := &mapping{index: x, run: run, todo: todo}
	if len(todo) <= batchDocs {
		m.step(ctx, batchDocs)
	} else if m.step(ctx, firstBatchDocs) {
		m.share(ctx)
	}
	if m.err == nil {
		return nil
	}
	x.postpone(todo[m.applied:])
	x.failure, x.stale = nil, true
	return x.settle(m.err, todo[m.applied].Order)
}

// share maps the rest on all cores.
func (m *mapping) share(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	work := func() {
		for m.step(ctx, batchDocs) {
		}
		if m.failed() {
			cancel()
		}
	}
	var others sync.WaitGroup
	for range m.program.Parallelism() - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

func (m *mapping) failed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err != nil
}

// step maps a batch of up to count documents, and reports whether to go on.
func (m *mapping) step(ctx context.Context, count int) bool {
	b, records := m.take(count)
	if b == nil {
		return false
	}
	b.Docs = appendDocs(b.Docs[:0], records)
	b.err = m.program.Map(ctx, m.run, &b.Batch)
	return m.finish(b)
}

func (m *mapping) take(count int) (b *batch, records []*db.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.taken == len(m.todo) || m.err != nil {
		return nil, nil
	}
	if last := len(m.spare) - 1; last >= 0 {
		b, m.spare = m.spare[last], m.spare[:last]
	} else {
		b = new(batch)
	}
	b.from, m.taken = m.taken, min(m.taken+count, len(m.todo))
	return b, m.todo[b.from:m.taken]
}

// finish applies b and the batches that waited for it, or lets it wait. It reports whether all is well.
func (m *mapping) finish(b *batch) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	well := b.err == nil
	for m.ready = append(m.ready, b); m.err == nil; m.spare = append(m.spare, b) {
		at := slices.IndexFunc(m.ready, func(b *batch) bool { return b.from == m.applied })
		if at < 0 {
			return well
		}
		b = m.ready[at]
		m.ready = slices.Delete(m.ready, at, at+1)
		done, err := m.apply(m.todo[b.from:], b.Mapped)
		if m.applied += done; err == nil && b.err != nil && final(b.err) {
			m.links.set(m.todo[m.applied].Order, b.Reads)
		}
		m.err = cmp.Or(err, b.err)
	}
	return false
}
