package views

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mqttdb/js"
	"mqttdb/js/value"
)

func TestSumsAreExact(t *testing.T) {
	numbers := rapid.SliceOf(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0.1, 1, -3, 1e16, math.MaxFloat64, 5e-324})))
	rapid.Check(t, func(t *rapid.T) {
		kept, removed := numbers.Draw(t, "kept"), numbers.Draw(t, "removed")
		var got total
		for _, x := range rapid.Permutation(slices.Concat(kept, removed)).Draw(t, "order") {
			got.add(stats, x, 1)
		}
		for _, x := range removed {
			got.add(stats, x, -1)
		}
		exact := new(big.Rat)
		for _, x := range kept {
			exact.Add(exact, new(big.Rat).SetFloat64(x))
		}
		if want, _ := exact.Float64(); got.sum.float() != want || got.count != len(kept) {
			t.Fatalf("%d values make %v, want %v", got.count, got.sum.float(), want)
		}
		if len(kept) > 0 {
			least, _, _ := got.values.Min()
			most, _, _ := got.values.Max()
			if least != slices.Min(kept) || most != slices.Max(kept) {
				t.Fatalf("they range from %v to %v", least, most)
			}
		}
	})
}

func TestGroups(t *testing.T) {
	r := newRig(t, Options{})
	r.define("v", spec{Map: `for (const key of this.keys) emit(key, 1)`, Reduce: " _count\n"})
	r.set("a", `{"keys":["b",10,9,"9","a/+#%\u0000\u0085\uffffü",""]}`)
	r.set("b", `{"keys":["b"]}`)
	want := `[{"key":10,"value":1},{"key":"","value":1},{"key":"9","value":2},{"key":"a/+#%\u0000` + "\u0085\uffffü" + `","value":1},{"key":"b","value":2}]`
	if got := r.view("v").outcome(); got != want {
		t.Fatal(got)
	}
	retained := map[string]string{"10": "1", "": "1", "9": "2", "a%2F%2B%23%25%00%C2%85%EF%BF%BFü": "1", "b": "2"}
	if got := r.groups("v"); !maps.Equal(got, retained) {
		t.Fatal(got)
	}
	r.restart()
	if got := r.groups("v"); !maps.Equal(got, retained) {
		t.Fatal(got)
	}
	r.set("b", "")
	if r.view("v"); len(r.history("v/10")) != 1 || r.groups("v")["b"] != "1" {
		t.Fatal(r.history("v/10"), r.groups("v"))
	}
	r.define("v", spec{})
	if r.Close(); len(r.groups("v")) > 0 {
		t.Fatal(r.groups("v"))
	}
}

func TestBuiltInReducersNameWhatTheyCannotUse(t *testing.T) {
	r := newRig(t, Options{})
	r.set("a", `{"text":"5"}`)
	for q, want := range map[spec]string{
		{Map: `emit(this.text)`, Reduce: "_sum"}:               "_sum needs numbers, not a string",
		{Map: `emit('k', 1 / 0)`, Reduce: "_stats"}:            "_stats needs numbers, not Infinity",
		{Map: `emit(this.room, 1)`, Reduce: "_count"}:          "a key must be a string or a number, not undefined",
		{Map: `emit('k'.repeat(2000), 1)`, Reduce: "_count"}:   "a key has 2000 bytes",
		{Map: `emit(1); emit('k', 1)`, Reduce: "_sum"}:         "_sum needs emit(value) throughout",
		{Map: `global = 1; emit(new Date(0))`, Reduce: "_sum"}: "_sum needs numbers, not an object",
	} {
		r.define("v", q)
		if e := r.status("v").Error; e == nil || !strings.HasPrefix(e.Message, want) || e.Document != "a" {
			t.Errorf("%+v gives %+v", q, e)
		}
	}
}

func TestRowListKeepsItsOrderAcrossPages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var list rowList
		model := map[uint64][]value.Value{}
		for step := range rapid.IntRange(1, 60).Draw(t, "steps") {
			order := rapid.Uint64Range(0, 20).Draw(t, "order")
			rows := slices.Repeat([]value.Value{value.Number(float64(step))}, rapid.SampledFrom([]int{0, 0, 1, 2, 100, 3 * pageRows}).Draw(t, "rows"))
			if at := list.find(order); len(rows)+len(list.at(at)) > 0 {
				list.replace(at, order, js.Mapped{Rows: rows, Bytes: js.Size(rows)})
			}
			model[order] = rows
			var want []value.Value
			for _, order := range slices.Sorted(maps.Keys(model)) {
				want = append(want, model[order]...)
			}
			result, _ := list.result()
			if !slices.Equal(list.all(), want) || result.JSON != string(value.AppendJSON(nil, value.Array(want))) || list.bytes != js.Size(want) {
				t.Fatalf("after step %d the rows are %s", step, result.JSON)
			}
		}
	})
}

func TestAFailingViewKeepsNoEmptiedGroups(t *testing.T) {
	r := newRig(t, Options{})
	r.set("a", `{"at":0}`)
	r.set("bad", `{}`)
	f := &follower{view: &view{engine: r.Engine}, index: newIndex(r.scripts, parseQuery(`{"map":"emit(this.at, 1)","reduce":"_sum"}`))}
	for at := range 20 {
		r.set("a", fmt.Sprintf(`{"at":%d}`, at))
		s := r.db.Snapshot()
		if err := f.index.update(t.Context(), js.NewRun(source(s, nil), time.Hour), s.Docs()); err != nil || f.index.failure == nil {
			t.Fatal(err, f.index.failure)
		}
		f.showGroups()
	}
	if kept := len(f.index.tally.changed); kept > 1 {
		t.Fatalf("%d groups are kept", kept)
	}
}
