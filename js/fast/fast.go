// Package fast runs common map and reduce scripts without goja.
package fast

import (
	"errors"

	"mqttdb/js/value"
)

// ErrUnsupported means that a script is left to goja, which also says whether it is valid.
var ErrUnsupported = errors.New("not in the compiled subset")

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

type machine struct{ readsClock, readsDocuments bool }

// ReadsClock reports whether the script may ask for the time.
func (m *machine) ReadsClock() bool { return m.readsClock }

// ReadsDocuments reports whether the script may call api.getDocument.
func (m *machine) ReadsDocuments() bool { return m.readsDocuments }

// Mapper is a compiled map, for one goroutine.
type Mapper struct{ *machine }

// NewMapper compiles the body of a map, or returns ErrUnsupported.
func NewMapper(body string, use Use) (*Mapper, error) { return nil, ErrUnsupported }

// Clone returns the same map for another goroutine.
func (m *Mapper) Clone() *Mapper { return m }

// Run maps one document. The slice is valid until the next call. If !ok, goja must map the document.
func (m *Mapper) Run(doc string, lookup Lookup) (rows []value.Value, ok bool) { return nil, false }

// Reducer is a compiled reduce, for one goroutine.
type Reducer struct{ *machine }

// NewReducer compiles the body of a reduce, or returns ErrUnsupported.
func NewReducer(body string) (*Reducer, error) { return nil, ErrUnsupported }

// Run reduces rows, and neither changes nor keeps the slice. If !ok, goja must reduce them.
func (r *Reducer) Run(rows []value.Value, lookup Lookup) (result value.Value, ok bool) {
	return value.Undefined, false
}
