// Package fast runs common map and reduce scripts without goja, as Go closures.
//
// goja defines what a script means. This package covers a subset, and hands over at the first thing
// it is not sure of: a whole script when it is compiled, or one call when it runs. Whatever would
// throw is handed over too, so there are no exceptions here. A script has no effect but its rows,
// which lets goja simply start again.
//
// It runs in the server's process, so each call has a budget of steps and one of bytes.
package fast

import (
	"errors"
	"iter"

	"mqttdb/js/syntax"
	"mqttdb/js/value"
)

// ErrUnsupported means that a script is left to goja.
var ErrUnsupported = errors.New("not in the compiled subset")

// The budgets of one call. A step is about one node of the syntax tree, a few nanoseconds.
const (
	mapSteps, mapStepsPerByte      = 1 << 20, 16
	mapBytes, mapBytesPerByte      = 4 << 20, 8
	reduceSteps, reduceStepsPerRow = 16 << 20, 2000
	reduceBytes, reduceBytesPerRow = 16 << 20, 1000
	portionSteps                   = 1 << 20
)

// Lookup answers api.getDocument with normal JSON. It must copy id to keep it.
type Lookup func(id string) (doc string, found bool)

// Use says what will become of a map's rows.
type Use int

// The uses of rows.
const (
	Listed    Use = iota // they are the result, so an object emitted twice may be copied
	Reduced              // a script reads them, and could tell a copy from the original
	Arguments            // a built-in reducer reads them: each is an array of emit's first two arguments
)

// Mapper is a compiled map, for one goroutine.
type Mapper struct {
	*machine
	script *syntax.Script
}

// NewMapper compiles the body of a map, which goja must have compiled: not every early error is
// looked for again. Its error wraps ErrUnsupported.
func NewMapper(body string, use Use) (*Mapper, error) {
	script, err := parse(syntax.Map, body)
	if err != nil {
		return nil, err
	}
	m, err := compile(script, use)
	if err != nil {
		return nil, err
	}
	return &Mapper{m, script}, nil
}

// Clone returns the same map for another goroutine.
func (m *Mapper) Clone() *Mapper {
	clone, _ := compile(m.script, m.use) // it has compiled before
	return &Mapper{clone, m.script}
}

// Run maps one document. The slice is valid until the next call. If !ok, goja must map the document.
func (m *Mapper) Run(doc string, lookup Lookup) (rows []value.Value, ok bool) {
	defer m.rescue()
	m.start(lookup, mapSteps+mapStepsPerByte*int64(len(doc)), mapBytes+mapBytesPerByte*int64(len(doc)))
	m.source, m.this = doc, m.document(doc)
	m.main.body()
	// Only now, since changes made after emit show.
	for i, row := range m.emitted.items {
		m.emitted.items[i] = m.export(row, m.use, 0)
	}
	return m.emitted.items, true
}

// Reducer is a compiled reduce, for one goroutine.
type Reducer struct {
	*machine
	changesRows bool // learnt from an earlier run
}

// NewReducer compiles the body of a reduce, as NewMapper does that of a map.
func NewReducer(body string) (*Reducer, error) {
	script, err := parse(syntax.Reduce, body)
	if err != nil {
		return nil, err
	}
	m, err := compile(script, Listed)
	if err != nil {
		return nil, err
	}
	return &Reducer{machine: m}, nil
}

// Host is what a reduce can reach, and what holds it back.
type Host struct {
	Lookup Lookup
	IDs    iter.Seq[string] // for api.forEachDocument
	Memory int64            // the most that it may allocate, however many rows there are
	GoOn   func() bool      // is asked every few milliseconds
}

// Run reduces rows, and neither changes nor keeps the slice. If !ok, goja must reduce them.
func (r *Reducer) Run(rows []value.Value, host Host) (result value.Value, ok bool) {
	defer r.release()
	r.ids, r.goOn = host.IDs, host.GoOn
	if result, ok = r.try(rows, host); r.reason == rowChanged {
		r.changesRows = true
		return r.try(rows, host)
	}
	return result, ok
}

// try reads the rows in place, unless the script is known to change them.
func (r *Reducer) try(rows []value.Value, host Host) (result value.Value, ok bool) {
	defer r.rescue()
	r.start(host.Lookup, 0, min(reduceBytes, host.Memory))
	r.laterSteps, r.laterBytes = reduceSteps, host.Memory-r.bytes
	r.earn(len(rows))
	r.rowBytes = min(4*r.bytes, host.Memory)
	r.emitted = object{class: classArray, items: rows, borrowed: true}
	if r.changesRows {
		r.emitted = object{class: classArray}
		r.copyRows(&r.emitted, rows)
	}
	r.main.args[0] = r.emitted.value()
	if result = r.main.body(); result == value.Undefined {
		handOver("reduce returns nothing")
	}
	return r.export(result, Listed, 0), true
}

func parse(name, body string) (*syntax.Script, error) {
	if !syntax.Tame(body) {
		return nil, ErrUnsupported
	}
	script, err := syntax.Parse(name, body)
	if err != nil {
		return nil, errors.Join(ErrUnsupported, err)
	}
	return script, nil
}
