package sandbox

import (
	"math/rand/v2"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"golang.org/x/text/collate"

	"mqttdb/internal/jsondoc"
	"mqttdb/js/fast"
	"mqttdb/js/syntax"
)

const (
	maxCalls = 10_000 // about what Node.js allows
	// resultLevels is how much deeper than a document a result may nest.
	resultLevels = 100
)

// realm is one global scope.
type realm struct {
	script *Script
	vm     *goja.Runtime
	guard  *guard // nil unless the realm outlives a run
	// eager makes documents real frozen objects, for scripts that could tell the lazy ones from those.
	eager bool

	// What the built-ins were before a script could replace them.
	objectPrototype, arrayPrototype *goja.Object
	freeze, hasOwn, stringify       goja.Callable

	mapper goja.Callable
	invoke goja.Callable // calls task
	task   func()

	collation collation // of the last localeCompare
	collator  *collate.Collator

	host    Host
	this    *goja.Object
	thisID  string
	fetched map[string]goja.Value // what getDocument has given out
	readAll bool
	emitted []any
	result  *goja.Object // takes the place of emitted once the reduce has it
}

func (s *Script) newRealm(eager bool) *realm {
	vm := goja.New()
	r := &realm{script: s, vm: vm, eager: eager}
	vm.SetMaxCallStackSize(maxCalls)
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	vm.SetTimeSource(func() time.Time { r.readEverything(); return time.Now() })
	vm.SetRandSource(func() float64 { r.readEverything(); return rand.Float64() })
	r.objectPrototype, r.arrayPrototype = vm.NewObject().Prototype(), vm.NewArray().Prototype()
	r.freeze, _ = goja.AssertFunction(r.global("Object").Get("freeze"))
	r.hasOwn, _ = goja.AssertFunction(r.objectPrototype.Get("hasOwnProperty"))
	r.stringify, _ = goja.AssertFunction(r.global("JSON").Get("stringify"))
	r.invoke, _ = goja.AssertFunction(vm.ToValue(func(goja.FunctionCall) goja.Value { r.task(); return nil }))
	r.installAPI()
	r.mend()
	return r
}

func (r *realm) global(name string) *goja.Object { return r.vm.Get(name).ToObject(r.vm) }

// function returns the function that program defines. Only an interrupt can keep it from doing so.
func (r *realm) function(program *goja.Program) goja.Callable {
	defined, err := r.vm.RunProgram(program)
	if err != nil {
		return func(goja.Value, ...goja.Value) (goja.Value, error) { return nil, err }
	}
	call, _ := goja.AssertFunction(defined)
	return call
}

// protect runs Go code that may call into a script. Unlike goja's Try, it also survives an
// interrupt or a stack overflow.
func (r *realm) protect(task func()) error {
	r.task = task
	_, err := r.invoke(goja.Undefined())
	return err
}

// rethrow passes the failure of a call on to the script that is running.
func rethrow(v goja.Value, err error) goja.Value {
	if err != nil {
		panic(err)
	}
	return v
}

func orUndefined(v goja.Value) goja.Value {
	if v == nil {
		return goja.Undefined()
	}
	return v
}

func (r *realm) begin(host Host) {
	r.script.running.Store(r.vm)
	r.host, r.script.reads, r.readAll = host, nil, false
}

// end lets go of what a call held, which would count against the memory of the worker's next job.
func (r *realm) end() {
	r.script.running.Store(nil)
	clear(r.emitted)
	r.host, r.this, r.task, r.fetched, r.emitted = nil, nil, nil, nil, r.emitted[:0]
}

func (r *realm) callMap(doc Doc) (err error) {
	defer r.rescue(&err, syntax.Map, doc.ID)
	if known, ok := r.fetched[doc.ID].(*goja.Object); ok {
		r.this = known
	} else {
		r.this = r.document(doc.Text)
	}
	r.thisID = doc.ID
	_, err = r.mapper(r.this)
	if r.thisID = ""; err != nil {
		return r.failure(err, syntax.Map, doc.ID)
	}
	return nil
}

// finish reduces what was emitted, and converts the outcome.
func (r *realm) finish() (result Result, err error) {
	defer r.rescue(&err, syntax.Reduce, "")
	r.result = r.vm.NewArray(r.emitted...)
	r.emitted = nil
	outcome, last := goja.Value(r.result), syntax.Map
	if r.script.query.Use == fast.Reduced {
		last = syntax.Reduce
		if outcome, err = r.function(r.script.reducer.program)(goja.Undefined(), r.result); err != nil {
			return Result{}, r.failure(err, last, "")
		}
		if goja.IsUndefined(outcome) {
			return Result{}, &Error{Message: "reduce returned nothing; it needs a return statement", Script: last}
		}
	}
	if err := r.protect(func() { result = Result{r.toJSON(outcome), r.toJSON(r.length(outcome))} }); err != nil {
		return Result{}, r.failure(err, last, "")
	}
	if result.JSON == "" {
		return Result{}, &Error{Message: "the result has no JSON form", Script: last}
	}
	if result.JSON, err = jsondoc.NormalizeWrapped(result.JSON, resultLevels); err != nil {
		return Result{}, &Error{Message: "the result is nested too deeply", Script: last}
	}
	return result, nil
}

func (r *realm) toJSON(v goja.Value) string {
	if text := rethrow(r.stringify(goja.Undefined(), v)); !goja.IsUndefined(text) {
		return text.String()
	}
	return ""
}

func (r *realm) length(v goja.Value) goja.Value {
	switch v := v.(type) {
	case goja.String:
		return r.vm.ToValue(v.Length())
	case *goja.Object:
		return orUndefined(v.Get("length"))
	}
	return goja.Undefined()
}
