package views

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"mqttdb/db"
	"mqttdb/js"
	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/syntax"
	"mqttdb/js/value"
)

// keptBytes is how many bytes of rows an index keeps after its scripts have run out of room.
const keptBytes = 32 << 20

// index holds the rows of one query, and moves them from one state of the documents to another.
//
// With the map `emit(this.o.n)`:
//
//	set a {"o":{"n":1}}    rows a:1
//	set b {}               rows a:1        failure at b    waiting b
//	set c {"o":{"n":3}}    rows a:1        failure at b    waiting b, c
//	set a {"o":{"n":2}}    rows a:2        failure at b    waiting b, c
//	delete b               rows a:2, c:3
//
// Like a complete run, it maps nothing after the first document that fails.
type index struct {
	query
	engine  *js.Engine
	program *js.Program
	docs    db.Table // the state that it has been brought to
	rows    rowList
	tally   *tally // for a built-in reducer
	links   links
	waiting orders // the documents that still have to be mapped

	failure  *sandbox.Error // of compiling or mapping
	failedAt uint64

	whole       sandbox.Impure  // why only complete runs will do, if so
	wholeResult sandbox.Result  // of the last of those
	reads       map[string]bool // by the reduce or the complete run
	stale       bool            // the result may differ from the one last taken
}

func newIndex(engine *js.Engine, q query) *index {
	x := &index{query: q, engine: engine}
	x.reset()
	return x
}

// reset forgets all documents.
func (x *index) reset() {
	x.docs, x.rows, x.links, x.waiting, x.failure, x.stale = db.Table{}, rowList{}, newLinks(), orders{}, nil, true
	if x.builtIn != "" && x.program != nil {
		x.tally = newTally(x.builtIn, x.program.Keyed)
	}
}

// update brings x to docs. A failure that is sure to happen again is part of that state. Any other
// is returned, and the next call takes up the work that is left.
func (x *index) update(ctx context.Context, run *js.Run, docs db.Table) error {
	if x.program == nil {
		if x.failure != nil {
			return nil
		}
		program, err := x.engine.Compile(ctx, run, x.scripts)
		if err != nil {
			return x.settle(err, 0)
		}
		x.program = program
		x.reset()
	}
	if x.whole != "" {
		return x.updateWhole(ctx, run, docs)
	}
	err := x.mapAll(ctx, run, x.advance(docs))
	if why, impure := errors.AsType[sandbox.Impure](err); impure {
		x.whole = why
		x.reset()
		return x.updateWhole(ctx, run, docs)
	}
	if failure, ok := errors.AsType[*sandbox.Error](err); ok && failure.Kind == sandbox.TooLarge {
		if x.bytes() > keptBytes || x.engine.CheckRows(x.bytes()) != nil {
			x.reset()
		}
	}
	return err
}

// settle keeps err as the failure at that document if it is sure to happen again, and else returns it.
func (x *index) settle(err error, at uint64) error {
	if err == nil || !final(err) {
		return err
	}
	x.failure, _ = errors.AsType[*sandbox.Error](err)
	x.failedAt, x.stale = at, true
	return nil
}

// advance moves to docs, drops the rows of deleted documents, and returns those to map, in order.
func (x *index) advance(docs db.Table) (todo []*db.Record) {
	if x.docs.Len() == 0 && len(x.reads) == 0 {
		x.docs = docs
		return x.matching(docs)
	}
	var readers []uint64
	touch := func(id string) {
		readers = slices.AppendSeq(readers, maps.Keys(x.links.readers[id]))
		x.stale = x.stale || x.reads[id]
	}
	changed, failingGone := false, false
	for before, after := range changes(x.docs, docs) {
		record := cmp.Or(after, before)
		if changed = true; len(x.links.readers)+len(x.reads) > 0 {
			touch(record.ID)
		}
		switch {
		case !x.matches(record.ID):
		case after != nil:
			todo = append(todo, after)
		default:
			x.remove(before.Order)
			failingGone = failingGone || before.Order == x.failedAt
		}
	}
	if x.docs = docs; changed && len(x.links.readers[sandbox.Everything]) > docs.Len()/8 {
		todo, readers = x.matching(docs), nil // quicker than finding so many one by one
		x.stale = x.stale || x.reads[sandbox.Everything]
	} else if changed {
		touch(sandbox.Everything)
	}
	todo = x.merge(todo, slices.Values(readers))
	if x.failure != nil {
		at, again := slices.BinarySearchFunc(todo, x.failedAt, func(r *db.Record, order uint64) int { return cmp.Compare(r.Order, order) })
		if !again && !failingGone {
			x.postpone(todo[at:])
			return todo[:at]
		}
		x.failure, x.stale = nil, true
	}
	if len(x.waiting) > 0 {
		todo, x.waiting = x.merge(todo, maps.Keys(x.waiting)), orders{}
	}
	return todo
}

func (x *index) matching(docs db.Table) []*db.Record {
	records := slices.AppendSeq(make([]*db.Record, 0, docs.Len()), docs.All())
	if x.filter == "" {
		return records
	}
	return slices.DeleteFunc(records, func(r *db.Record) bool { return !x.matches(r.ID) })
}

// changes is Table.Diff without the records whose expiry alone was renewed.
func changes(old, docs db.Table) iter.Seq2[*db.Record, *db.Record] {
	return func(yield func(before, after *db.Record) bool) {
		for before, after := range docs.Diff(old) {
			renewed := before != nil && after != nil && before.Written == after.Written
			if !renewed && !yield(before, after) {
				return
			}
		}
	}
}

// merge adds to todo those of more that still exist.
func (x *index) merge(todo []*db.Record, more iter.Seq[uint64]) []*db.Record {
	count := len(todo)
	for _, order := range slices.Sorted(more) {
		for r := range x.docs.FromOrder(order) {
			if r.Order == order {
				todo = append(todo, r)
			}
			break
		}
	}
	if len(todo) > count {
		slices.SortFunc(todo, func(a, b *db.Record) int { return cmp.Compare(a.Order, b.Order) })
		todo = slices.Compact(todo)
	}
	return todo
}

func (x *index) postpone(records []*db.Record) {
	for _, r := range records {
		x.waiting[r.Order] = struct{}{}
	}
}

func (x *index) remove(order uint64) {
	delete(x.waiting, order)
	x.set(order, js.Mapped{})
}

// set makes m the outcome of one document.
func (x *index) set(order uint64, m js.Mapped) {
	if len(m.Reads)+len(x.links.reads) > 0 {
		x.links.set(order, m.Reads)
	}
	at := x.rows.find(order)
	old := x.rows.at(at)
	if slices.EqualFunc(old, m.Rows, value.Same) {
		return
	}
	if x.tally != nil {
		x.tally.add(m.Rows, 1)
		x.tally.add(old, -1)
	}
	x.rows.replace(at, order, m)
	x.stale = true
}

// apply takes in the outcomes of the first of records, and returns how many that were.
func (x *index) apply(records []*db.Record, mapped []js.Mapped) (int, error) {
	for i, m := range mapped {
		if x.tally != nil {
			if why := x.tally.refuse(m.Rows); why != "" {
				x.links.set(records[i].Order, m.Reads)
				return i, &sandbox.Error{Message: why, Script: syntax.Map, Document: records[i].ID}
			}
		}
		x.set(records[i].Order, m)
		if err := x.engine.CheckRows(x.bytes()); err != nil {
			return i, err
		}
	}
	return len(mapped), nil
}

func (x *index) bytes() int64 { return x.rows.bytes + x.links.bytes() }

func (x *index) noteReads(ids []string) {
	x.reads = make(map[string]bool, len(ids))
	for _, id := range ids {
		x.reads[id] = true
	}
}

// result returns the result for the state of the last update, which must have succeeded.
func (x *index) result(ctx context.Context, run *js.Run) (result sandbox.Result, err error) {
	switch {
	case x.failure != nil:
		err = x.failure
	case x.tally != nil:
		result, err = x.tally.result()
	case x.whole != "":
		result = x.wholeResult
	case x.scripts.Use == fast.Reduced:
		var reads []string
		result, reads, err = x.program.Reduce(ctx, run, x.rows.all())
		x.noteReads(reads)
	default:
		result, err = x.rows.result()
	}
	x.stale = !final(err)
	return result, err
}

// final reports whether the same scripts on the same documents are sure to end with err again.
func final(err error) bool {
	failure, ok := errors.AsType[*sandbox.Error](err)
	return err == nil || ok && !failure.Runaway()
}

// limitation says why a write can cost x more than the map of one document and its readers, if it can.
func (x *index) limitation() string {
	if len(x.links.readers[sandbox.Everything]) > 0 {
		return "the map walks all documents, or reads the clock or Math.random"
	}
	return string(x.whole)
}
