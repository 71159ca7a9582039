package fast

import (
	"fmt"
	"iter"
	"math"
	"strings"

	"golang.org/x/text/collate"

	"mqttdb/js/value"
)

// val is a row, a part of one, or a reference to an object that the script may change.
type val = value.Value

const (
	maxCallDepth = 64
	maxPooled    = 256 // objects kept from one call to the next
	valueBytes   = 16
	objectBytes  = 128
	textChunk    = 4096
)

// machine is the state of one compiled script. Its closures point straight at it and at their
// variables, which is why it serves one goroutine.
type machine struct {
	main       *function
	variables  []*val
	use        Use
	readsClock bool

	lookup  Lookup
	ids     iter.Seq[string]
	walked  bool   // over ids
	source  string // the text of this
	this    val
	fetched map[string]val
	emitted object

	steps, bytes int64 // what is left of the budgets
	rowBytes     int64 // the same for rows that a result shares
	laterSteps   int64 // a reduce gets these in portions, and asks goOn before each
	laterBytes   int64 // what a reduce may still earn
	goOn         func() bool
	depth        int
	stack        []val // arguments, and other lists under construction
	returned     val
	reason       any

	pool     []*object
	pooled   int                      // how many of pool are in use
	hints    [math.MaxUint8 + 1]int32 // by value.Hint: where such a key was last found
	texts    [2]texts                 // for short strings, and for long ones
	builder  value.Builder
	collator *collate.Collator
}

// doubt is the panic that hands a script or a call over to goja.
type doubt string

const rowChanged doubt = "a row is changed"

func handOver(why doubt) { panic(why) }

// rescue ends a call that panicked. A fault of this package is handed over like any doubt.
func (m *machine) rescue() { m.reason = recover() }

// Reason says why the last call was handed over.
func (m *machine) Reason() string { return fmt.Sprint(m.reason) }

// ReadsClock reports whether the script may ask for the time.
func (m *machine) ReadsClock() bool { return m.readsClock }

func (m *machine) start(lookup Lookup, steps, bytes int64) {
	m.lookup, m.steps, m.bytes, m.rowBytes = lookup, steps, bytes, 4*bytes
	m.walked, m.depth, m.pooled, m.stack, m.emitted.items = false, 0, 0, m.stack[:0], m.emitted.items[:0]
	if len(m.fetched) > 0 {
		clear(m.fetched)
	}
}

// release lets go of all that a call has built or read.
func (m *machine) release() {
	for _, variable := range m.variables {
		*variable = value.Undefined
	}
	m.emitted, m.returned = object{}, value.Undefined
	m.lookup, m.ids, m.goOn, m.fetched, m.pool, m.stack = nil, nil, nil, nil, nil, nil
	clear(m.texts[:])
}

func (m *machine) spend(steps int) {
	if m.steps -= int64(steps); m.steps < 0 {
		m.refill()
	}
}

func (m *machine) spendEach(steps, count int) {
	m.steps -= int64(steps) * int64(count)
	m.spend(0)
}

func (m *machine) refill() {
	left := m.steps + m.laterSteps
	if left < 0 || !m.goOn() {
		handOver("too many steps")
	}
	m.steps = min(left, portionSteps)
	m.laterSteps = left - m.steps
}

// earn raises the budgets of a reduce by what so many rows or documents warrant.
func (m *machine) earn(rows int) {
	bytes := min(reduceBytesPerRow*int64(rows), m.laterBytes)
	m.laterSteps, m.bytes, m.laterBytes = m.laterSteps+reduceStepsPerRow*int64(rows), m.bytes+bytes, m.laterBytes-bytes
}

// allocate must come before any allocation that could be much larger than what it is made from.
func (m *machine) allocate(bytes int) {
	if m.bytes -= int64(bytes); m.bytes < 0 {
		panic(doubt("too much memory"))
	}
}

func (m *machine) newObject(class class) *object {
	m.allocate(objectBytes)
	if m.pooled == len(m.pool) {
		o := &object{class: class}
		if m.pooled < maxPooled {
			m.pool = append(m.pool, o)
			m.pooled++
		}
		return o
	}
	o := m.pool[m.pooled]
	m.pooled++
	o.reset(class)
	return o
}

func (m *machine) newArray(items ...val) *object {
	o := m.newObject(classArray)
	m.push(o, items...)
	return o
}

// newString accounts for a string that has just been made.
func (m *machine) newString(s string) val {
	m.allocate(len(s))
	return value.String(s)
}

// concat returns a+b. It extends a in place if nothing was made after it. Short strings are made
// apart from long ones, so a loop that adds such pieces to a text takes linear time and memory.
func (m *machine) concat(a, b string) string {
	const short = 256
	t := &m.texts[0]
	if len(a) > short {
		t = &m.texts[1]
	}
	m.allocate(len(b))
	if size := len(a) + len(b); len(b) > t.Cap()-t.Len() || value.String(a) != t.last {
		m.allocate(len(a))
		if size > t.Cap()-t.Len() {
			t.Reset()
			t.Grow(max(textChunk, size+size/2))
		}
		t.WriteString(a)
	}
	t.WriteString(b)
	t.last = value.String(t.String()[t.Len()-len(a)-len(b):])
	return t.last.Text()
}

// texts is a buffer that new strings are cut from.
type texts struct {
	strings.Builder
	last val // the string at its end
}
