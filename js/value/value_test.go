package value_test

import (
	"math"
	"slices"
	"testing"

	"github.com/dop251/goja"
	"pgregory.net/rapid"

	_ "mqttdb/internal/testbed/seeded"
	"mqttdb/js/value"
)

// draw returns a value, and the same in goja.
func draw(t *rapid.T, vm *goja.Runtime, b *value.Builder, depth int) (value.Value, goja.Value) {
	switch rapid.IntRange(0, 5+2*min(depth, 1)).Draw(t, "kind") {
	case 0:
		return value.Undefined, goja.Undefined()
	case 1:
		return value.Null, goja.Null()
	case 2:
		truth := rapid.Bool().Draw(t, "bool")
		return value.Bool(truth), vm.ToValue(truth)
	case 3:
		s := rapid.String().Draw(t, "string")
		return b.String(s), vm.ToValue(s)
	case 4, 5:
		edges := rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 1e21, 1e-6, 9.5e-7, 1 << 53, 1 << 60})
		f := rapid.OneOf(rapid.Float64(), edges).Draw(t, "number")
		return value.Number(f), vm.ToValue(f)
	case 6:
		items, mirrors := make([]value.Value, rapid.IntRange(0, 10).Draw(t, "length")), []any{}
		for i := range items {
			item, mirror := draw(t, vm, b, depth-1)
			items[i], mirrors = item, append(mirrors, mirror)
		}
		return value.Array(items), vm.NewArray(mirrors...)
	}
	names := rapid.SampledFrom([]string{"a", "b", "", "length", "é\"", "0", "2", "10", "01", "-1", "4294967294", "4294967295"})
	keys, o := rapid.SliceOfDistinct(names, rapid.ID).Draw(t, "keys"), vm.NewObject()
	items := make([]value.Value, len(keys))
	for i, key := range keys {
		item, mirror := draw(t, vm, b, depth-1)
		items[i], _ = item, o.Set(key, mirror)
	}
	return b.Object(keys, items), o
}

func TestValuesBehaveAsInJavaScript(t *testing.T) {
	vm, b := goja.New(), new(value.Builder)
	script, err := vm.RunString(`v => JSON.stringify([v, v?.length, !!v])`)
	if err != nil {
		t.Fatal(err)
	}
	describe, _ := goja.AssertFunction(script)
	rapid.Check(t, func(t *rapid.T) {
		v, mirror := draw(t, vm, b, 2)
		got := value.AppendJSON(nil, value.Array([]value.Value{v, v.Length(), value.Bool(v.Truthy())}))
		if want, err := describe(goja.Undefined(), mirror); err != nil || string(got) != want.String() {
			t.Fatalf("got %s, want %v, %v", got, want, err)
		}
	})
}

func TestTheWireKeepsEverything(t *testing.T) {
	vm, b := goja.New(), new(value.Builder)
	rapid.Check(t, func(t *rapid.T) {
		v, _ := draw(t, vm, b, 2)
		if rapid.Bool().Draw(t, "frozen") {
			v = value.Freeze(v)
		}
		wire := value.AppendWire(nil, v)
		if _, _, err := b.ReadWire(wire[:rapid.IntRange(0, len(wire)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a part of a value was read")
		}
		data := append(slices.Clone(wire), 7)
		got, rest, err := new(value.Builder).ReadWire(data)
		clear(data) // which the value must not hold on to
		if err != nil || len(rest) != 1 || !value.Same(got, v) {
			t.Fatalf("%s came back as %s with %d bytes left, %v", value.AppendJSON(nil, v), value.AppendJSON(nil, got), len(rest), err)
		}
		data = slices.Concat(wire, make([]byte, 8))
		data[rapid.IntRange(0, len(wire)-1).Draw(t, "place")] = rapid.Byte().Draw(t, "damage")
		if damaged, _, err := b.ReadWire(data); err == nil && damaged.Size() > 32*len(data) {
			t.Fatalf("%d damaged bytes make a value of %d", len(data), damaged.Size())
		}
	})
}

func TestTheWireRefusesDeepNesting(t *testing.T) {
	v := value.Null
	for depth := 1; depth <= value.MaxDepth+1; depth++ {
		v = value.Array([]value.Value{v})
		if _, _, err := new(value.Builder).ReadWire(value.AppendWire(nil, v)); (err != nil) != (depth > value.MaxDepth) {
			t.Fatalf("depth %d: %v", depth, err)
		}
	}
}

func TestSameTellsWhatAScriptCould(t *testing.T) {
	all := func() []value.Value {
		var b value.Builder
		ones := []value.Value{value.Number(1), value.Number(1)}
		return []value.Value{
			value.Undefined, value.Null, value.Bool(false), value.Bool(true), b.String(""), b.String("a"), b.String("b"),
			value.Number(0), value.Number(math.Copysign(0, -1)), value.Number(math.NaN()), value.Number(1),
			value.Array(nil), value.Array(ones), value.Array(make([]value.Value, 2)),
			b.Object(nil, nil), value.Freeze(b.Object(nil, nil)), b.Object([]string{"a"}, make([]value.Value, 1)),
			b.Object([]string{"a", "b"}, ones), b.Object([]string{"b", "a"}, ones),
		}
	}
	for i, a := range all() {
		for j, b := range all() {
			if value.Same(a, b) != (i == j) {
				t.Errorf("values %d and %d: Same is %v", i, j, i != j)
			}
		}
	}
}
