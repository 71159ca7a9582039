package sandbox

import (
	"slices"
	"strings"

	"github.com/dop251/goja"

	"mqttdb/internal/jsondoc"
	"mqttdb/internal/wildcard"
	"mqttdb/js/fast"
)

type native = func(goja.FunctionCall) goja.Value

// put adds a property to an ordinary object of ours, where that cannot fail.
func put(o *goja.Object, key string, v goja.Value) {
	_ = o.DefineDataProperty(key, v, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE)
}

func (r *realm) installAPI() {
	global, api, console := r.vm.GlobalObject(), r.vm.NewObject(), r.vm.NewObject()
	_ = global.Delete("GoError")
	put(global, "emit", r.vm.ToValue(r.emit))
	put(global, "api", api)
	put(api, "forEachDocument", r.vm.ToValue(r.forEachDocument))
	put(api, "getDocument", r.vm.ToValue(r.getDocument))
	put(api, "getProp", r.vm.ToValue(r.getProp))
	put(api, "mqttWildcard", r.vm.ToValue(r.mqttWildcard))
	put(global, "console", console)
	log, ignore := r.vm.ToValue(r.log), r.vm.ToValue(func(goja.FunctionCall) goja.Value { return goja.Undefined() })
	for _, name := range []string{"log", "debug", "info", "warn", "error", "dir", "table", "trace"} {
		put(console, name, log)
	}
	for _, name := range []string{"assert", "count", "group", "groupEnd", "time", "timeEnd"} {
		put(console, name, ignore)
	}
}

func (r *realm) emit(call goja.FunctionCall) goja.Value {
	switch {
	case r.result != nil:
		push, _ := goja.AssertFunction(r.arrayPrototype.Get("push"))
		rethrow(push(r.result, call.Argument(0)))
	case r.script.query.Use == fast.Arguments:
		r.emitted = append(r.emitted, slices.Clone(call.Arguments[:min(len(call.Arguments), 2)]))
	default:
		r.emitted = append(r.emitted, call.Argument(0))
	}
	return goja.Undefined()
}

func (r *realm) readEverything() {
	if !r.readAll {
		r.readAll, r.script.reads = true, append(r.script.reads[:0], Everything)
	}
}

func (r *realm) getDocument(call goja.FunctionCall) goja.Value {
	id := call.Argument(0).String()
	if known, ok := r.fetched[id]; ok {
		return known
	}
	doc := goja.Undefined()
	switch id {
	case "":
		return doc
	case r.thisID:
		doc = r.this
	default:
		if !r.readAll {
			r.script.reads = append(r.script.reads, id)
		}
		if text, found := r.host.Document(id); found {
			doc = r.document(text)
		}
	}
	if r.fetched == nil {
		r.fetched = map[string]goja.Value{}
	}
	r.fetched[id] = doc
	return doc
}

func (r *realm) forEachDocument(call goja.FunctionCall) goja.Value {
	visit, ok := goja.AssertFunction(call.Argument(0))
	if !ok {
		panic(r.vm.NewTypeError("api.forEachDocument takes a function"))
	}
	r.readEverything()
	for id := range r.host.IDs() {
		rethrow(visit(goja.Undefined(), r.vm.ToValue(id)))
	}
	return goja.Undefined()
}

func (r *realm) getProp(call goja.FunctionCall) goja.Value {
	v := call.Argument(0)
	for _, key := range jsondoc.SplitPath(call.Argument(1).String()) {
		o, ok := v.(*goja.Object)
		if !ok || !rethrow(r.hasOwn(o, r.vm.ToValue(key))).ToBoolean() {
			return goja.Undefined()
		}
		v = orUndefined(o.Get(key))
	}
	return v
}

func (r *realm) mqttWildcard(call goja.FunctionCall) goja.Value {
	parts, ok := wildcard.Capture(call.Argument(1).String(), call.Argument(0).String())
	if !ok {
		return goja.Null()
	}
	items := make([]any, len(parts))
	for i, part := range parts {
		items[i] = part
	}
	return r.vm.NewArray(items...)
}

func (r *realm) log(call goja.FunctionCall) goja.Value {
	if r.script.Log == nil {
		return goja.Undefined()
	}
	words := make([]string, len(call.Arguments))
	for i, v := range call.Arguments {
		words[i] = "[object]" // a cycle must not fail the script only when logging is on
		_ = r.vm.Try(func() { words[i] = r.show(v) })
	}
	r.script.Log(shorten(strings.Join(words, " ")))
	return goja.Undefined()
}

func (r *realm) show(v goja.Value) string {
	if o, ok := v.(*goja.Object); ok && (o.ClassName() == "Object" || o.ClassName() == "Array") {
		return r.toJSON(o)
	}
	return v.String()
}
