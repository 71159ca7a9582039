package sandbox

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"mqttdb/js/fast"
	"mqttdb/js/value"
)

var docs = Documents{
	{"7", `{"n":7,"_id":"7","_rev":0}`},
	{"a", `{"z":-0,"10":1,"2":[3,1,{"k":null}],"__proto__":{"x.y":1},"q\"":"\n\ud83c!","big":1e400,"_id":"a","_rev":2}`},
}

func compiled(t *testing.T, q Query) *Script {
	t.Helper()
	if q.Reduce != "" {
		q.Use = fast.Reduced
	}
	s, err := Compile(q)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Each script must give the same on a lazy document, called alone, as in a complete run on a real object.
func TestWhatScriptsSee(t *testing.T) {
	for body, want := range map[string]string{
		`emit(Object.keys(this))`:                                                                                                `[["2","10","z","__proto__","q\"","big","_id","_rev"]]`,
		`for (const k in this) if (k < 3) emit(k, 'dropped')`:                                                                    `["2"]`,
		`emit([1 / this.z < 0, this.big > 1e308, this['q"'].charCodeAt(1)])`:                                                     `[[true,true,55356]]`,
		`emit(['z' in this, 'toString' in this, this.hasOwnProperty('nope')])`:                                                   `[[true,true,false]]`,
		`this.z = 1; this.more = 1; delete this.big; emit([this.z, this.more, 'big' in this])`:                                   `[[0,null,true]]`,
		`'use strict'; try { this.z = 1 } catch (e) { emit(e instanceof TypeError) }`:                                            `[true]`,
		`this[2].pop(); emit(this[2]); this[2].sort()`:                                                                           `[[1,3]]`,
		`emit([api.getDocument('a') === this, api.getDocument(7) === api.getDocument('7'), api.getDocument('')])`:                `[[true,true,null]]`,
		`emit(['2.2.k', '2.length', '2.map', '_id.length', '__proto__.x\\.y'].map(p => typeof api.getProp(this, p)))`:            `[["object","number","undefined","undefined","number"]]`,
		`emit([api.mqttWildcard('a/b/c', '+/#'), api.mqttWildcard('a', 'b')])`:                                                   `[[["a","b/c"],null]]`,
		`emit(Array.from({length: 2, 1: '4'}, Number)); emit(Array.from([1], function (n) { return n + this.z }, this))`:         `[[null,4],[1]]`,
		`console.table([1]); console.time('a'); console.assert(true); emit(1)`:                                                   `[1]`,
		`emit(['a10', 'a9', 'A1', 'a0.1', 'a0.0.2'].sort((a, b) => a.localeCompare(b, undefined, {numeric: true})).join())`:      `["a0.0.2,a0.1,A1,a9,a10"]`,
		`for (const l of ['sv', ['de-DE']]) emit(['z', 'ä', 'a'].sort((a, b) => a.localeCompare(b, l)).join())`:                  `["a,z,ä","a,ä,z"]`,
		`for (const s of ['base', 'accent', 'variant']) emit(['A', 'á'].map(x => 'a'.localeCompare(x, 'en', {sensitivity: s})))`: `[[0,0],[0,-1],[-1,-1]]`,
		`api.forEachDocument(id => emit(id))`:                                                                                    `["7","a"]`,
		`emit([new Date(0), new Date(NaN), , Object.create(null), 'ab'.match(/b/)])`:                                             `[["1970-01-01T00:00:00.000Z",null,null,{},["b"]]]`,
		`emit([[1, 'a'], [1, 'b'], [2, 'c']].sort((a, b) => -(a[0] - b[0])).join(' '))`:                                          `["2,c 1,a 1,b"]`,
		`emit([typeof require, typeof process, typeof setTimeout, typeof GoError, typeof result].join())`:                        `["undefined,undefined,undefined,undefined,undefined"]`,
		`const o = {a: [1]}; o.a[0]++; [o.b, ...o.c] = [2, 3]; ({x: o.d = 4} = {}); delete o.b; emit(o)`:                         `[{"a":[2],"c":[3],"d":4}]`,
	} {
		rows, err := compiled(t, Query{Map: body}).Map(docs[1], docs)
		if got := string(value.AppendJSON(nil, value.Array(rows))); err != nil || got != want {
			t.Errorf("%s\nalone gives %s, %v", body, got, err)
		}
		result, err := compiled(t, Query{Map: body + "; Reflect"}).Whole(slices.Values(docs[1:]), docs, nil)
		if err != nil || result.JSON != want {
			t.Errorf("%s\nwhole gives %s, %v", body, result.JSON, err)
		}
	}
}

func TestMapsThatLeaveSomethingBehindAreImpure(t *testing.T) {
	for _, body := range []string{
		`n = 1`, `Math = 1`, `delete Math`, `globalThis.n = 1`, `(function () { this.n = 1 })()`, `for (k in this);`,
		`try { n = 1 } catch (e) {}`, `Math.n = 1`, `Math.n++`, `delete Math.abs`, `delete Math?.abs`, `[api.n] = [1]`,
		`({a: emit.n} = {})`, `for (JSON.n of [1]);`, `[].map.n = 1`, `({})[this._id && '__pro' + 'to__'].n = 1`,
		`Object.assign(console, {n: 1})`, `[].push.call(Math, 1)`, `Array.prototype.push(1)`,
		`Object.defineProperty(Math, 'n', {})`, `const {freeze} = Object; freeze(Math)`, `Reflect.set(Math, 'n', 1)`,
		`eval('Math.n = 1')`, `emit.constructor('Math.n = 1')()`, `with (Math) abs = 1`, `(async () => { await 1; emit(1) })()`,
		`emit(() => 1)`, `emit(new Map())`, `emit(1n)`, `emit({get n() { return 1 }})`, `const o = {}; o.o = o; emit(o)`,
		`emit(this['q"'])`, `emit({'\ud83c': 1})`,
	} {
		_, err := compiled(t, Query{Map: body}).Map(docs[1], docs)
		if _, impure := errors.AsType[Impure](err); !impure {
			t.Errorf("%s gives %v", body, err)
		}
	}
	for _, body := range []string{
		`const o = {}; emit(o); emit([o])`, `emit(new Date(0))`, `emit([1, , 2])`, `emit('a'.match(/a/))`,
		`emit(api.getDocument(7))`, `emit(Math)`, `emit(Object.create(null))`,
	} {
		_, err := compiled(t, Query{Map: body, Reduce: "return result"}).Map(docs[1], docs)
		if _, impure := errors.AsType[Impure](err); !impure {
			t.Errorf("%s before a reduce gives %v", body, err)
		}
	}
}

func TestReads(t *testing.T) {
	for body, want := range map[string][]string{
		`emit(this.z)`: nil,
		`api.getDocument(7); api.getDocument('none'); api.getDocument(7); throw 1`: {"7", "none"},
		`api.getDocument(7); api.forEachDocument(id => api.getDocument(id))`:       {Everything},
		`emit(Date.now())`:    {Everything},
		`emit(Math.random())`: {Everything},
		`emit(new Date(5))`:   nil,
	} {
		s := compiled(t, Query{Map: body})
		if _, _ = s.Map(docs[1], docs); !slices.Equal(s.Reads(), want) {
			t.Errorf("%s reads %q", body, s.Reads())
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	for _, c := range []struct{ mapper, reducer, message, place string }{
		{"const a = 1\n  emit(this.no.such)", "", "Cannot read property 'such'", `map, line 2, column 16, document "7"`},
		{"const o = this.no\no.x = 1", "", "Cannot ", `map, line 2, column 3, document "7"`},
		{"api.forEachDocument(id => {\n throw 'at ' + id })", "", "at 7", `map, line 2, column 2, document "7"`},
		{"'use strict'; this.n = 1", "", "Cannot change a document", `map, line 1, column 20, document "7"`},
		{"function f() { f() } f()", "", "Maximum call stack", `map, line 1, column 17, document "7"`},
		{"throw {toString() { throw 1 }}", "", "a value that has no text", `map, line 1, column 1, document "7"`},
		{"throw 'x'.repeat(1e6)", "", "xxx", `map, line 1, column 1, document "7"`},
		{"", "\n\nthrow new RangeError('far')", "far", "reduce, line 3, column 7"},
		{"", "result.sort()", "reduce returned nothing", "reduce"},
		{"", "return () => 1", "the result has no JSON form", "reduce"},
		{"", "return {toJSON() { for (;;) this.toJSON() }}", "Maximum call stack", "reduce, line 1, column 40"},
		{"", "let a = []; for (let i = 0; i < 400; i++) a = [a]; return a", "the result is nested too deeply", "reduce"},
	} {
		_, err := compiled(t, Query{Map: c.mapper, Reduce: c.reducer}).Whole(slices.Values(docs), docs, nil)
		got, _ := errors.AsType[*Error](err)
		if got == nil || !strings.HasPrefix(got.Message, c.message) || got.Place() != c.place || len(got.Message) > 2*maxText {
			t.Errorf("%q %q gives %.200v", c.mapper, c.reducer, got)
			if got != nil {
				t.Log(got.Place())
			}
		}
	}
}

func TestReduceGetsCopies(t *testing.T) {
	s := compiled(t, Query{Map: `emit(this); emit({n: 1})`, Reduce: `result.forEach(r => r.n++); emit(0); return result`})
	rows, err := s.Map(docs[0], docs)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if got, err := s.Reduce(rows, docs); err != nil || got != (Result{`[{"n":7,"_id":"7","_rev":0},{"n":2},0]`, "3"}) {
			t.Fatal(got, err)
		}
	}
}

type faultyHost struct{ Documents }

func (faultyHost) Document(string) (string, bool) { panic("a fault") }

func TestAPanicIsTheErrorOfItsCall(t *testing.T) {
	s := compiled(t, Query{Map: `if (this.n) api.getDocument('x'); emit(1)`, Reduce: `return api.getDocument('x')`})
	_, mapping := s.Map(docs[0], faultyHost{})
	_, reducing := s.Reduce(nil, faultyHost{})
	for place, err := range map[string]error{`map, document "7"`: mapping, "reduce": reducing} {
		if got, _ := errors.AsType[*Error](err); got == nil || got.Runaway() || got.Place() != place || !strings.HasSuffix(got.Message, "a fault") {
			t.Errorf("%s: %v", place, err)
		}
	}
	if rows, err := s.Map(docs[1], faultyHost{}); len(rows) != 1 || err != nil {
		t.Fatal(rows, err)
	}
}
