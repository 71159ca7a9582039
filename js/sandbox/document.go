package sandbox

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dop251/goja"

	"mqttdb/internal/jsondoc"
	"mqttdb/js/value"
)

// document returns a document as scripts see it: frozen, with nested values that are theirs to change.
func (r *realm) document(text string) *goja.Object {
	if r.eager {
		return r.frozen(r.decode(text).(*goja.Object))
	}
	return r.vm.NewDynamicObject(&lazyDocument{realm: r, text: text})
}

func (r *realm) frozen(o *goja.Object) *goja.Object {
	_, _ = r.freeze(goja.Undefined(), o) // an ordinary object cannot refuse
	return o
}

// decode is JSON.parse for normal JSON, at a fraction of the cost of goja's.
func (r *realm) decode(text string) goja.Value {
	switch text[0] {
	case '{':
		o := r.vm.NewObject()
		for key, member := range jsondoc.Members(text) {
			put(o, jsondoc.Unquote(key), r.decode(member))
		}
		return o
	case '[':
		items := make([]any, 0, 8)
		for item := range jsondoc.Elements(text) {
			items = append(items, r.decode(item))
		}
		return r.vm.NewArray(items...)
	case '"':
		// Only half a surrogate pair is written so, and a Go string cannot hold that.
		if strings.Contains(text, `\ud`) {
			return rethrow(r.vm.RunString(text))
		}
		return r.vm.ToValue(jsondoc.Unquote(text))
	case 'n':
		return goja.Null()
	case 't', 'f':
		return r.vm.ToValue(text == "true")
	}
	number, _ := strconv.ParseFloat(text, 64) // out of range it is infinite, as in JavaScript
	return r.vm.ToValue(number)
}

// lazyDocument decodes only the members that a script reads.
type lazyDocument struct {
	realm   *realm
	text    string
	members []member
	places  map[string]int // of a wide document's members
}

type member struct {
	key, text string
	decoded   goja.Value
}

func (d *lazyDocument) split() []member {
	if d.members != nil {
		return d.members
	}
	const wide = 32
	members := make([]member, 0, wide)
	for key, text := range jsondoc.Members(d.text) {
		members = append(members, member{key: jsondoc.Unquote(key), text: text})
	}
	d.members = slices.Clone(members)
	if len(members) > wide {
		d.places = make(map[string]int, len(members))
		for i := range members {
			d.places[members[i].key] = i
		}
	}
	return d.members
}

func (d *lazyDocument) find(key string) *member {
	members := d.split()
	if d.places != nil {
		if i, found := d.places[key]; found {
			return &members[i]
		}
		return nil
	}
	for i := range members {
		if members[i].key == key {
			return &members[i]
		}
	}
	return nil
}

func (d *lazyDocument) Get(key string) goja.Value {
	m := d.find(key)
	if m == nil {
		return nil
	}
	if m.decoded == nil {
		m.decoded = d.realm.decode(m.text)
	}
	return m.decoded
}

func (d *lazyDocument) Has(key string) bool { return d.find(key) != nil }

func (d *lazyDocument) Set(string, goja.Value) bool { return false }

func (d *lazyDocument) Delete(key string) bool { return !d.Has(key) }

func (d *lazyDocument) Keys() []string {
	members := d.split()
	keys := make([]string, len(members))
	for i := range members {
		keys[i] = members[i].key
	}
	for to, from := range value.KeyOrder(keys) {
		keys[to] = members[from].key
	}
	return keys
}
