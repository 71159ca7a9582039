package views

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dop251/goja"
	"pgregory.net/rapid"

	"mqttdb/db"
	"mqttdb/internal/jsondoc"
	_ "mqttdb/internal/testbed/seeded"
)

var (
	modelMaps = []string{
		`emit(this._id)`,
		`emit(this)`,
		`if (this.n > 1) emit({id: this._id, n: this.n, missing: this.none, nan: 0 / 0})`,
		`for (const x of this.list || []) emit({n: x})`,
		`emit({n: this.o.n})`,
		`if (this.n === 2) throw this._id; emit({n: this.n})`,
		`const other = api.getDocument(this.ref); emit({n: other && other.n})`,
		`emit({n: api.getDocument(api.getDocument(this.ref).ref).n})`,
		`if (this.ref) emit(api.getDocument(this.ref) || {})`,
		`let n = 0; if (this.n) api.forEachDocument(id => { n += id.length }); emit({n})`,
		`seen = (typeof seen === 'undefined' ? 0 : seen) + 1; emit({n: seen})`,
		`if (this.n === 3) last = this._id; emit({n: typeof last === 'undefined' ? 0 : last})`,
		`if (this.n === 1) Math.flag = 1; if (this.n === 2) delete Math.flag; emit({n: Math.flag})`,
		`if (this.n === 1) Object.assign(Array.prototype, {mark: this._id}); emit({n: [].mark})`,
		`const o = {}; if (this.room) (o[this.room] ||= {}).hit = this._id; emit({n: {}.hit})`,
		`arguments.callee.calls = (arguments.callee.calls || 0) + 1; emit({n: arguments.callee.calls})`,
		`emit({n: new Date((this.n || 0) * 1000)})`,
		`const o = {n: this.n}; emit(o); if (this.n === 3) emit(o); o.late = true`,
		`if (this.list) emit({n: [...this.list].sort().reverse().join()})`,
		`this.n = 7; emit({n: this.n, keys: Object.keys(this), frozen: Object.isFrozen(this)})`,
		`emit({n: this.n, toJSON() { return this.n || null }})`,
		`for (const [k, v] of new Map(Object.entries(this))) if (/^[nr]/.test(k)) emit({n: v})`,
	}
	modelReduces = []string{
		"", "",
		`return result.length`,
		`return result.map(r => r.n + '').sort()`,
		`result.forEach(r => { r.n += 1 }); return result`,
		`const base = api.getDocument('7'); return {base: base && base.n, rows: result.length}`,
		`const ids = []; api.forEachDocument(id => ids.push(id)); emit(ids); return result`,
		`return [new Set(result).size, typeof last]`,
		`if (result.length === 2) throw new Error('two'); return result.slice(0, 2)`,
	}
	modelTotals = []string{
		`emit(this.n)`,
		`if (this.n !== undefined) emit(this.n)`,
		`emit(this.room, this.n)`,
		`if (this.room) for (const x of this.list || []) emit(this.room, x / 4)`,
		`const other = api.getDocument(this.ref); if (other) emit(other.n || 'none', this._rev)`,
		`turn = typeof turn === 'undefined' ? 0 : turn + 1; emit(turn % 2, turn)`,
	}
	modelIDs = []string{"a/1", "a/2", "a/b/3", "b/1", "b", "7", "0"}
)

func drawSpec(t *rapid.T) spec {
	q := spec{Filter: rapid.SampledFrom([]string{"", "", "a/#", "+/1"}).Draw(t, "filter")}
	if rapid.IntRange(0, 3).Draw(t, "built in") == 3 {
		q.Map = rapid.SampledFrom(modelTotals).Draw(t, "map")
		q.Reduce = rapid.SampledFrom([]string{"_count", "_sum", "_stats"}).Draw(t, "reduce")
	} else {
		q.Map = rapid.SampledFrom(modelMaps).Draw(t, "map")
		q.Reduce = rapid.SampledFrom(modelReduces).Draw(t, "reduce")
	}
	return q
}

func drawWrite(t *rapid.T) db.Op {
	id, doc := rapid.SampledFrom(modelIDs).Draw(t, "id"), map[string]any{}
	if rapid.IntRange(0, 4).Draw(t, "delete") == 4 {
		return setOp(id, "")
	}
	member := func(key string, value any) {
		if rapid.IntRange(0, 7).Draw(t, "omit") != 7 {
			doc[key] = value
		}
	}
	member("n", rapid.IntRange(0, 3).Draw(t, "n"))
	member("o", map[string]int{"n": rapid.IntRange(0, 1).Draw(t, "o.n")})
	member("ref", rapid.SampledFrom(modelIDs).Draw(t, "ref"))
	member("room", rapid.SampledFrom([]string{"hall", "barn", "a/b", "__proto__"}).Draw(t, "room"))
	member("list", rapid.SliceOfN(rapid.IntRange(-3, 3), 0, 3).Draw(t, "list"))
	text, _ := json.Marshal(doc)
	return setOp(id, string(text))
}

// reference returns a function that gives the result or error of a complete run.
func reference(t *testing.T) func(*db.Snapshot, spec) string {
	text, err := os.ReadFile("testdata/reference.js")
	if err != nil {
		t.Fatal(err)
	}
	program := goja.MustCompile("reference.js", string(text), false)
	known := map[string]string{}
	return func(s *db.Snapshot, q spec) string {
		var docs []any
		for r := range s.Docs().All() {
			docs = append(docs, r.Value)
		}
		key := fmt.Sprint(docs, q)
		if outcome, ok := known[key]; ok {
			return outcome
		}
		vm := goja.New()
		defined, _ := vm.RunProgram(program)
		run, _ := goja.AssertFunction(defined)
		outcome, err := run(goja.Undefined(), vm.NewArray(docs...), vm.ToValue(q))
		if err != nil {
			t.Fatal(err)
		}
		known[key] = outcome.String()
		return known[key]
	}
}

func agrees(got shown, want string) bool {
	switch {
	case want == "script execution: refused":
		return strings.Contains(got.Error, "needs numbers") || strings.Contains(got.Error, "a key must be")
	case strings.HasPrefix(want, "script "):
		return got.Error == want
	}
	return got.Error == "" && jsondoc.Equal(string(got.Result), want)
}

// Whatever is written in whatever bursts, each view equals a complete run, and everything that
// it publishes on the way is a complete run over some state that the database was in.
func TestViewsEqualACompleteRun(t *testing.T) {
	t.Parallel()
	r, complete := newRig(t, Options{}), reference(t)
	round := 0
	rapid.Check(t, func(t *rapid.T) {
		round++
		var wipe []db.Op
		for _, id := range modelIDs {
			wipe = append(wipe, setOp(id, ""))
		}
		r.do(append(wipe, rapid.SliceOfN(rapid.Custom(drawWrite), 0, 6).Draw(t, "documents")...)...)
		specs := map[string]spec{}
		for i, q := range rapid.SliceOfN(rapid.Custom(drawSpec), 3, 3).Draw(t, "views") {
			id := fmt.Sprint("v", round, ".", i)
			specs[id] = q
			r.define(id, q)
			defer r.define(id, spec{})
		}
		states := []*db.Snapshot{r.db.Snapshot()}
		for range rapid.IntRange(1, 6).Draw(t, "bursts") {
			for range rapid.IntRange(1, 3).Draw(t, "batches") {
				r.do(rapid.SliceOfN(rapid.Custom(drawWrite), 1, 2).Draw(t, "batch")...)
				states = append(states, r.db.Snapshot())
			}
			for id, q := range specs {
				got, want := r.view(id), complete(r.db.Snapshot(), q)
				if !agrees(got, want) {
					t.Fatalf("%+v is\n%s, want\n%s", q, got.outcome(), want)
				}
				checkGroups(t, got, q, r.groups(id))
			}
		}
		for id, q := range specs {
			last, rest := shown{Rev: -1}, states
			for _, payload := range r.history(id) {
				got := parse(r.t, payload)
				at := slices.IndexFunc(rest, func(s *db.Snapshot) bool { return agrees(got, complete(s, q)) })
				if at < 0 {
					t.Fatalf("%+v showed %s, which is no later state of the database", q, payload)
				}
				if raised := got.Rev - last.Rev; got.outcome() == last.outcome() || raised != int64(min(len(got.Result), 1)) {
					t.Fatalf("%+v went from %+v to %s", q, last, payload)
				}
				last, rest = got, rest[at:]
			}
		}
	})
}

func checkGroups(t *rapid.T, view shown, q spec, retained map[string]string) {
	want := map[string]string{}
	var items []struct {
		Key   any
		Value json.RawMessage
	}
	if strings.HasPrefix(q.Reduce, "_") && json.Unmarshal(view.Result, &items) == nil {
		for _, item := range items {
			if item.Key != nil {
				want[strings.ReplaceAll(fmt.Sprint(item.Key), "/", "%2F")] = string(item.Value)
			}
		}
	}
	if !maps.Equal(retained, want) {
		t.Fatalf("%+v has the groups %v, want %v", q, retained, want)
	}
}
