package sandbox

import (
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/dop251/goja"

	"mqttdb/js/fast"
	"mqttdb/js/syntax"
	"mqttdb/js/value"
)

const errNotPlain = Impure("the map emits something other than plain data, or one object twice")

// takeRows turns what was emitted into rows. Its error is an *Error or Impure.
func (r *realm) takeRows() (rows []value.Value, err error) {
	if len(r.emitted) == 0 {
		return nil, nil
	}
	x := exporter{realm: r, exact: r.script.query.Use == fast.Reduced}
	rows = make([]value.Value, len(r.emitted))
	err = r.protect(func() {
		for i, emitted := range r.emitted {
			if arguments, ok := emitted.([]goja.Value); ok {
				rows[i] = x.arguments(arguments)
			} else {
				rows[i] = x.row(emitted.(goja.Value), 0)
			}
		}
	})
	clear(r.emitted)
	r.emitted = r.emitted[:0]
	switch {
	case err != nil:
		return nil, r.failure(err, syntax.Map, "")
	case x.failed:
		return nil, errNotPlain
	}
	return rows, nil
}

// exporter copies goja's values into rows.
type exporter struct {
	*realm
	// exact means that a script will read the rows. Otherwise only their JSON must be right.
	exact  bool
	seen   map[*goja.Object]bool
	failed bool
}

func (x *exporter) fail() value.Value {
	x.failed = true
	return value.Undefined
}

// arguments makes a row for a built-in reducer, to which all objects are alike.
func (x *exporter) arguments(arguments []goja.Value) value.Value {
	items := make([]value.Value, 0, 2)
	for _, argument := range arguments {
		item, ok := x.scalar(argument)
		if !ok {
			item = x.script.builder.Object(nil, nil)
		}
		items = append(items, item)
	}
	return value.Array(items)
}

func (x *exporter) scalar(v goja.Value) (row value.Value, ok bool) {
	switch _, object := v.(*goja.Object); {
	case object:
		return row, false
	case goja.IsNumber(v):
		return value.Number(v.ToFloat()), true
	case goja.IsString(v):
		text := v.String()
		halfPair := strings.ContainsRune(text, utf8.RuneError) && !x.vm.ToValue(text).StrictEquals(v)
		return x.script.builder.String(text), !halfPair
	case goja.IsUndefined(v):
		return value.Undefined, true
	case goja.IsNull(v):
		return value.Null, true
	}
	return value.Bool(v.ToBoolean()), v.ExportType() == reflect.TypeFor[bool]()
}

func (x *exporter) row(v goja.Value, depth int) value.Value {
	if v == nil || x.failed {
		return x.fail()
	}
	if row, ok := x.scalar(v); ok {
		return row
	}
	o, ok := v.(*goja.Object)
	if !ok || depth == value.MaxDepth || x.exact && x.shared(o) {
		return x.fail()
	}
	switch class, prototype := o.ClassName(), o.Prototype(); {
	case class == "Array" && prototype == x.arrayPrototype:
		return x.array(o, depth+1)
	case class == "Object" && (prototype == x.objectPrototype || prototype == nil && !x.exact):
		return x.object(o, depth+1)
	case class == "Date" && !x.exact && len(o.Keys()) == 0:
		toJSON, _ := goja.AssertFunction(o.Get("toJSON"))
		return x.row(rethrow(toJSON(o)), depth)
	}
	return x.fail()
}

// shared reports whether a reduce could reach o by a second way.
func (x *exporter) shared(o *goja.Object) bool {
	if x.seen == nil {
		x.seen = map[*goja.Object]bool{}
	}
	again := x.seen[o]
	x.seen[o] = true
	return again || o != x.this && o.ExportType() == reflect.TypeFor[*lazyDocument]() || x.guard.builtIn(o)
}

func (x *exporter) array(o *goja.Object, depth int) value.Value {
	length := o.Get("length").ToInteger()
	if x.exact && int64(len(o.Keys())) != length || o.Get("toJSON") != nil {
		return x.fail()
	}
	items := make([]value.Value, 0, 8)
	for i := int64(0); i < length && !x.failed; i++ {
		item := o.GetIdx(i)
		if !x.exact {
			item = orUndefined(item)
		}
		items = append(items, x.row(item, depth))
	}
	return value.Array(items)
}

func (x *exporter) object(o *goja.Object, depth int) value.Value {
	keys, items := o.Keys(), make([]value.Value, 0, 8)
	for _, key := range keys {
		items = append(items, x.row(o.Get(key), depth))
	}
	row := x.script.builder.Object(keys, items)
	if x.exact && o == x.this {
		return value.Freeze(row)
	}
	return row
}

// fromRow returns a copy of row that a script may change.
func (r *realm) fromRow(row value.Value) goja.Value {
	switch row.Kind() {
	case value.KindNumber:
		return r.vm.ToValue(row.Float())
	case value.KindString:
		return r.vm.ToValue(row.Text())
	case value.KindBool:
		return r.vm.ToValue(row.Truthy())
	case value.KindNull:
		return goja.Null()
	case value.KindArray:
		items := make([]any, 0, 8)
		for _, item := range row.Items() {
			items = append(items, r.fromRow(item))
		}
		return r.vm.NewArray(items...)
	case value.KindObject:
		o, keys := r.vm.NewObject(), row.Keys()
		for i, item := range row.Items() {
			put(o, keys[i], r.fromRow(item))
		}
		if row.Frozen() {
			return r.frozen(o)
		}
		return o
	}
	return goja.Undefined()
}
