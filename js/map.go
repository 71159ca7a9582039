package js

import (
	"cmp"
	"context"
	"time"

	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/syntax"
	"mqttdb/js/value"
	"mqttdb/js/worker"
)

const (
	// checkEvery is how many documents the fast tier maps between looks at the limits.
	checkEvery = 16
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

// Map maps docs up to the first that fails, and returns an entry for each before that one.
// If there is an error, it also returns the ids that the failing call read.
func (p *Program) Map(ctx context.Context, run *Run, docs []sandbox.Doc) ([]Mapped, []string, error) {
	mapped := make([]Mapped, len(docs))
	unsure, err := p.mapFast(ctx, run, docs, mapped)
	if err != nil {
		return nil, nil, err
	}
	if len(unsure) == 0 {
		return mapped, nil, nil
	}
	job := worker.Job{Task: worker.Map, Docs: make([]sandbox.Doc, len(unsure))}
	for i, at := range unsure {
		job.Docs[i] = docs[at]
	}
	out, err := p.do(ctx, run, job)
	slow, failure := p.unpack(run, out)
	for i, m := range slow {
		mapped[unsure[i]] = m
	}
	if len(slow) < len(unsure) {
		return mapped[:unsure[len(slow)]], out.Reads, cmp.Or(failure, err)
	}
	return mapped, nil, nil
}

// mapFast fills in mapped as far as it can, and returns the places that are left for goja.
func (p *Program) mapFast(ctx context.Context, run *Run, docs []sandbox.Doc, mapped []Mapped) (unsure []int, err error) {
	if p.mapper == nil {
		return appendRange(nil, 0, len(docs)), nil
	}
	mapper := p.borrow()
	defer p.giveBack(mapper)
	started, left := time.Now(), run.budget.Start()
	defer run.budget.Stop()
	reads := reading{run: run}
	lookup, slab, bytes := reads.lookup, make([]value.Value, 0, len(docs)), int64(0)
	for i, doc := range docs {
		rows, ok := mapper.Run(doc.Text, lookup)
		ids := reads.take(mapper.ReadsClock())
		if ok {
			slab = append(slab, rows...)
			mapped[i] = Mapped{slab[len(slab)-len(rows):], ids, Size(rows)}
			bytes += mapped[i].Bytes
		} else if unsure = append(unsure, i); time.Since(started) > maxWaste {
			return appendRange(unsure, i+1, len(docs)), nil
		}
		if i%checkEvery != 0 && i < len(docs)-1 {
			continue
		}
		if err := cmp.Or(ctx.Err(), p.engine.CheckRows(run.emitted.Add(bytes))); err != nil {
			return nil, err
		}
		if bytes = 0; time.Since(started) > left {
			return nil, &sandbox.Error{Kind: sandbox.TimeOut, Message: run.budget.Exceeded(), Script: syntax.Map}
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
		if err := p.engine.CheckRows(run.emitted.Add(m.Bytes)); err != nil {
			return mapped, err
		}
		mapped = append(mapped, m)
	}
	return mapped, nil
}
