package worker

import (
	"errors"
	"iter"
	"slices"
	"time"

	"mqttdb/internal/bytesize"
	"mqttdb/js/sandbox"
	"mqttdb/js/value"
)

const (
	maxScripts  = 64 // compiled and kept
	maxLogLines = 50 // of one job
)

// run does a job.
func (w *worker) run(o order) (out Outcome) {
	script, err := w.script(o.Job.Query)
	if err != nil {
		out.fail(err)
		return out
	}
	script.Log = w.logger(o.Log)
	limit := time.AfterFunc(o.Limit, script.Interrupt)
	host := &remote{worker: w, cache: map[string]string{}}
	switch o.Job.Task {
	case Check:
		out.Keyed = script.Keyed()
	case Map:
		err = mapEach(script, w.docs(o), host, &out)
	case Reduce:
		out.Result, err = script.Reduce(readRows(o.Job.Rows), host)
	case Whole:
		out.Result, err = script.Whole(w.docs(o), host, func(rows []value.Value) { out.add(rows, nil) })
	}
	if !limit.Stop() {
		delete(w.scripts, o.Job.Query)
	}
	if len(out.Result.JSON) > o.Job.MaxResult {
		out.Result, err = sandbox.Result{}, ResultTooLarge(o.Job.MaxResult)
	}
	out.Reads = script.Reads()
	out.fail(err)
	return out
}

// ResultTooLarge returns the error of a result of more than limit bytes.
func ResultTooLarge(limit int) *sandbox.Error {
	return &sandbox.Error{Kind: sandbox.TooLarge, Message: "the result is larger than " + bytesize.Size(limit).String()}
}

func (w *worker) script(q sandbox.Query) (*sandbox.Script, error) {
	if script := w.scripts[q]; script != nil {
		return script, nil
	}
	script, err := sandbox.Compile(q)
	if err != nil {
		return nil, err
	}
	for other := range w.scripts {
		if len(w.scripts) < maxScripts {
			break
		}
		delete(w.scripts, other)
	}
	w.scripts[q] = script
	return script, nil
}

func (w *worker) logger(wanted bool) func(string) {
	if !wanted {
		return nil
	}
	lines := 0
	return func(text string) {
		if lines++; lines <= maxLogLines {
			w.send(report{Kind: logged, Text: text})
		}
	}
}

// docs yields the documents of a job, whose first page came with it.
func (w *worker) docs(page order) iter.Seq[sandbox.Doc] {
	return func(yield func(sandbox.Doc) bool) {
		defer w.mapping.Store(nil)
		for ; ; page = w.ask(nextDocs, "") {
			for i := range page.Docs {
				if w.mapping.Store(&page.Docs[i].ID); !yield(page.Docs[i]) {
					return
				}
			}
			if !page.More {
				return
			}
		}
	}
}

func mapEach(script *sandbox.Script, docs iter.Seq[sandbox.Doc], host sandbox.Host, out *Outcome) error {
	for doc := range docs {
		rows, err := script.Map(doc, host)
		if err != nil {
			return err
		}
		out.add(rows, script.Reads())
	}
	return nil
}

func readRows(data []byte) (rows []value.Value) {
	var builder value.Builder
	for len(data) > 0 {
		row, rest, err := builder.ReadWire(data)
		if err != nil {
			die(err)
		}
		rows, data = append(rows, row), rest
	}
	return rows
}

func (out *Outcome) add(rows []value.Value, reads []string) {
	out.Mapped = append(out.Mapped, Mapped{len(rows), reads})
	for _, row := range rows {
		out.Rows = value.AppendWire(out.Rows, row)
	}
}

func (out *Outcome) fail(err error) {
	out.Error, _ = errors.AsType[*sandbox.Error](err)
	out.Impure, _ = errors.AsType[sandbox.Impure](err)
}

// remote is the database during one job.
type remote struct {
	worker *worker
	ids    []string
	listed bool
	cache  map[string]string // a missing document is empty
	cached int               // bytes
}

func (r *remote) Document(id string) (text string, found bool) {
	text, known := r.cache[id]
	if !known {
		if answer := r.worker.ask(lookup, id); len(answer.Docs) > 0 {
			text = answer.Docs[0].Text
		}
		r.keep(id, text)
	}
	return text, text != ""
}

func (r *remote) keep(id, text string) {
	if size := len(id) + len(text); r.cached+size <= cacheBytes(r.worker.memory) {
		r.cache[id] = text
		r.cached += size
	}
}

// IDs fetches the first documents too: a script that walks the ids mostly goes on to read them.
func (r *remote) IDs() iter.Seq[string] {
	for !r.listed {
		page := r.worker.ask(nextAll, "")
		for _, doc := range page.Docs {
			if r.ids = append(r.ids, doc.ID); doc.Text != "" {
				r.keep(doc.ID, doc.Text)
			}
		}
		r.listed = !page.More
	}
	return slices.Values(r.ids)
}
