// Package sandbox runs a query's scripts on goja, which defines what they mean.
//
// It bounds neither time nor memory: the server runs it in a worker process.
package sandbox

import (
	"errors"
	"iter"
	"sync/atomic"

	"github.com/dop251/goja"

	"mqttdb/js/fast"
	"mqttdb/js/syntax"
	"mqttdb/js/value"
)

// Query is the scripts of a view.
type Query struct {
	Map    string
	Reduce string // only if Use is fast.Reduced
	Use    fast.Use
}

// Doc is a document, as normal JSON.
type Doc struct{ ID, Text string }

// Host is the database as scripts see it.
type Host interface {
	Document(id string) (text string, found bool)
	IDs() iter.Seq[string] // in id order
}

// Everything stands among the ids that a script read if any write may change its outcome:
// it walked all documents, or asked for the time or a random number.
const Everything = ""

// Result is the outcome of a run.
type Result struct {
	JSON   string
	Length string // the JSON of its length, if it has one
}

// Impure is the error of a map whose calls cannot be made one by one. It says why.
type Impure string //nolint:errname // it is a verdict on the map, which nobody sees as an error

func (why Impure) Error() string { return string(why) }

// Script is a compiled query, for one goroutine.
type Script struct {
	// Log takes what the scripts pass to console.log. Nil drops it.
	Log func(text string)

	query   Query
	mapper  function
	reducer function
	guarded *realm // for Map
	running atomic.Pointer[goja.Runtime]
	reads   []string
	builder value.Builder
}

type function struct {
	facts
	program *goja.Program
}

// Compile compiles q. Its error is an *Error.
func Compile(q Query) (s *Script, err error) {
	s = &Script{query: q}
	if s.mapper, err = compile(syntax.Map, q.Map); err != nil {
		return nil, err
	}
	if s.reducer, err = compile(syntax.Reduce, q.Reduce); err != nil {
		return nil, err
	}
	return s, nil
}

func compile(name, body string) (f function, err error) {
	script, err := syntax.Parse(name, body)
	if err == nil {
		f.facts = inspect(script)
		f.program, err = script.Compile()
	}
	if cause, ok := errors.AsType[*syntax.Error](err); ok {
		err = &Error{Kind: Creation, Message: cause.Message, Script: name, Line: cause.Line, Column: cause.Column}
	}
	return f, err
}

// Keyed reports whether the map calls emit with more than one argument.
func (s *Script) Keyed() bool { return s.mapper.keyed }

// Reads returns the ids that the last Map, Reduce or Whole asked for, also if it failed.
func (s *Script) Reads() []string { return s.reads }

// Interrupt stops the running script, unless that is inside a built-in function. It may be called
// from any goroutine, and s is of no use afterwards.
func (s *Script) Interrupt() {
	if vm := s.running.Load(); vm != nil {
		vm.Interrupt(nil)
	}
}

// Map returns the rows of one document. Its error is an *Error or Impure.
func (s *Script) Map(doc Doc, host Host) (rows []value.Value, err error) {
	if s.mapper.reflective != "" {
		return nil, Impure("the map uses " + s.mapper.reflective)
	}
	if s.guarded == nil {
		if s.guarded, err = s.newGuardedRealm(); err != nil {
			return nil, err
		}
	}
	r := s.guarded
	r.begin(host)
	defer r.end()
	if err = r.callMap(doc); err == nil {
		rows, err = r.takeRows()
	}
	if r.guard.tainted != "" {
		s.guarded = nil
		return nil, r.guard.tainted
	}
	return rows, err
}

// Reduce runs the reduce on copies of rows, in a fresh global scope. Its error is an *Error.
func (s *Script) Reduce(rows []value.Value, host Host) (Result, error) {
	r := s.newRealm(s.reducer.reflective != "")
	r.begin(host)
	defer r.end()
	r.emitted = make([]any, len(rows))
	for i, row := range rows {
		r.emitted[i] = r.fromRow(row)
	}
	return r.finish()
}

// Whole is a complete run over docs, in a fresh global scope. Its error is an *Error.
// A built-in reducer is left to the caller: then each gets the rows of every document in turn.
func (s *Script) Whole(docs iter.Seq[Doc], host Host, each func([]value.Value)) (Result, error) {
	r := s.newRealm(s.mapper.reflective != "" || s.reducer.reflective != "")
	r.begin(host)
	defer r.end()
	r.mapper = r.function(s.mapper.program)
	for doc := range docs {
		if err := r.callMap(doc); err != nil {
			return Result{}, err
		}
		if s.query.Use == fast.Arguments {
			rows, _ := r.takeRows() // arguments always have a form
			each(rows)
		}
	}
	return r.finish()
}

// Documents is a Host for a few documents, which are in id order.
type Documents []Doc

// Document returns the document with that id.
func (docs Documents) Document(id string) (text string, found bool) {
	for _, doc := range docs {
		if doc.ID == id {
			return doc.Text, true
		}
	}
	return "", false
}

// IDs yields the id of each document.
func (docs Documents) IDs() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, doc := range docs {
			if !yield(doc.ID) {
				return
			}
		}
	}
}
