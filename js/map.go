package js

import (
	"cmp"
	"context"
	"slices"
	"time"

	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/syntax"
	"mqttdb/js/value"
	"mqttdb/js/worker"
)

const (
	// The fast tier looks at the limits after so many documents, or bytes of rows.
	checkEvery, checkBytes = 64, 1 << 20
	// maxWaste is when goja gets the rest of the documents, for each call that gives up may have spun first.
	maxWaste = 20 * time.Millisecond
)

// Mapped is what the map made of one document.
type Mapped struct {
	Rows  []value.Value
	Reads []string // ids, or sandbox.Everything
	Bytes int64    // of the rows
}

// Size returns about how many bytes rows take.
func Size(rows []value.Value) (bytes int64) {
	for _, row := range rows {
		bytes += int64(row.Size())
	}
	return bytes
}

// ReadsSize returns about how many bytes it takes to remember that one call has read ids.
func ReadsSize(ids []string) (bytes int64) {
	const entry = 48
	for _, id := range ids {
		bytes += entry + int64(len(id))
	}
	return bytes
}

// Batch is some documents and what the map made of them. It may be used again, which saves memory
// and ends the life of its slices of rows.
type Batch struct {
	Docs   []sandbox.Doc
	Mapped []Mapped // one for each document before the first that failed
	Reads  []string // by the call that failed
	rows   []value.Value
}

// Map maps the documents of b, up to the first that fails.
func (p *Program) Map(ctx context.Context, run *Run, b *Batch) error {
	b.Mapped, b.Reads, b.rows = slices.Grow(b.Mapped[:0], len(b.Docs))[:len(b.Docs)], nil, b.rows[:0]
	unsure, err := p.mapFast(ctx, run, b)
	if err != nil {
		b.Mapped = nil
	}
	if len(unsure) == 0 {
		return err
	}
	job := worker.Job{Task: worker.Map, Docs: make([]sandbox.Doc, len(unsure))}
	for i, at := range unsure {
		job.Docs[i] = b.Docs[at]
	}
	out, err := p.do(ctx, run, job)
	mapped, failure := p.unpack(run, out)
	for i, m := range mapped {
		b.Mapped[unsure[i]] = m
	}
	if len(mapped) == len(unsure) {
		return nil
	}
	b.Mapped, b.Reads = b.Mapped[:unsure[len(mapped)]], out.Reads
	return cmp.Or(failure, err)
}

// mapFast fills in b.Mapped as far as it can, and returns the places that are left for goja.
func (p *Program) mapFast(ctx context.Context, run *Run, b *Batch) (unsure []int, err error) {
	if p.mapper == nil {
		return appendRange(nil, 0, len(b.Docs)), nil
	}
	mapper := p.borrow()
	defer p.giveBack(mapper)
	started, left := time.Now(), run.budget.Start()
	defer run.budget.Stop()
	reads := reading{run: run}
	lookup, bytes := reads.lookup, int64(0)
	for i, doc := range b.Docs {
		rows, ok := mapper.Run(doc.Text, lookup)
		ids := reads.take(mapper.ReadsClock())
		if ok {
			size := Size(rows)
			b.rows, bytes = append(b.rows, rows...), bytes+size+ReadsSize(ids)
			b.Mapped[i] = Mapped{b.rows[len(b.rows)-len(rows):], ids, size}
		} else if unsure = append(unsure, i); time.Since(started) > maxWaste {
			return appendRange(unsure, i+1, len(b.Docs)), nil
		}
		if i%checkEvery < checkEvery-1 && i < len(b.Docs)-1 && bytes < checkBytes {
			continue
		}
		if err := cmp.Or(ctx.Err(), p.engine.CheckRows(run.emitted.Add(bytes))); err != nil {
			return nil, err
		}
		if bytes = 0; time.Since(started) > left {
			return nil, run.timeOut(syntax.Map)
		}
	}
	return unsure, nil
}

func appendRange(places []int, from, to int) []int {
	for i := from; i < to; i++ {
		places = append(places, i)
	}
	return places
}

func (p *Program) borrow() *fast.Mapper {
	select {
	case mapper := <-p.clones:
		return mapper
	default:
		return p.mapper.Clone()
	}
}

func (p *Program) giveBack(mapper *fast.Mapper) {
	select {
	case p.clones <- mapper:
	default:
	}
}

// unpack reads the rows that a worker has sent, as far as they are within the limit.
func (p *Program) unpack(run *Run, out worker.Outcome) (mapped []Mapped, err error) {
	if len(out.Mapped) == 0 {
		return nil, nil
	}
	var builder value.Builder
	mapped = make([]Mapped, 0, len(out.Mapped))
	for _, call := range out.Mapped {
		rows := make([]value.Value, call.Rows)
		for i := range rows {
			if rows[i], out.Rows, err = builder.ReadWire(out.Rows); err != nil {
				return mapped, &sandbox.Error{Kind: sandbox.Crash, Message: "the worker process has sent a " + err.Error()}
			}
		}
		m := Mapped{rows, call.Reads, Size(rows)}
		if err := p.engine.CheckRows(run.emitted.Add(m.Bytes + ReadsSize(m.Reads))); err != nil {
			return mapped, err
		}
		mapped = append(mapped, m)
	}
	return mapped, nil
}
