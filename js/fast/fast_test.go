package fast_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/value"
)

func home(t *testing.T) sandbox.Documents {
	wide := `"k0":0`
	for i := 1; i < 100; i++ {
		wide += fmt.Sprintf(`,"k%d":%d`, i, i)
	}
	return sandbox.Documents{
		document(t, "lamp/1", `{"name":"Hall lamp","room":"hall","tags":["mains","zigbee"],"state":{"on":true,"watts":7.25},
			"seen":"2024-03-01T10:20:30Z","raw":"{\"v\":1}","readings":{"b":2,"10":1,"a":3}}`),
		document(t, "lamp/2", `{"name":"Küche  Süd","room":"kitchen","tags":[],"state":{"watts":60},"seen":1700000000000,"raw":"2","readings":{`+wide+`}}`),
		document(t, "hall", `{"name":"Hall","room":"hall","tags":["x","x"],"state":{"on":false,"watts":0},"seen":0,"raw":"[]","readings":{}}`),
	}
}

func TestEverydayMapsRunFast(t *testing.T) {
	for _, body := range []string{
		``,
		`emit(this)`,
		`'use strict'; if (!this.state.on) return; emit(this._id, this._rev)`,
		`emit({id: this._id, floor: this.at?.floor ?? 0, on: this.state.on ? 'on' : 'off'})`,
		"const {name, state: {watts = 0}, ...rest} = this; emit(`${name}: ${watts.toFixed(1)} W, ${Object.keys(rest)}`)",
		`for (const tag of this.tags) emit({tag, id: this._id})`,
		`for (var i = 0; i < this.tags.length; i++) emit(this.tags[i].toUpperCase())`,
		`for (const key in this.readings) if (this.readings.hasOwnProperty(key)) emit([key, this.readings[key]])`,
		`Object.entries(this.readings).forEach(function ([key, n]) { if (n > 1) emit(key) })`,
		`emit(Math.max(0, ...Object.values(this.readings)))`,
		`this.tags.sort().reverse(); emit(this.tags.join('+'))`,
		`const [kind, number] = this._id.split('/'); emit({kind, number: parseInt(number, 10)})`,
		`if (/^lamp\/\d+$/i.test(this._id)) emit(this.name.toLowerCase().replace(/\s+/g, '-'))`,
		`const m = this._id.match(/^(\w+)\/(\d+)/); if (m) emit(m[1] + m[2].padStart(3, '0'))`,
		`const room = api.getDocument(this.room); emit(room ? room.name : null)`,
		`emit(api.mqttWildcard(this._id, 'lamp/+')); emit(api.getProp(this, 'state.watts'))`,
		`emit(new Date(this.seen).toISOString().slice(0, 10)); emit(new Date(this.seen).getHours())`,
		`if (Date.now() - new Date(this.seen) > 3600e3) emit(this._id)`,
		`try { emit(JSON.parse(this.raw)) } catch (e) { console.log(e) }`,
		`switch (this.room) { case 'hall': emit(1); break; default: emit(2) }`,
		`function walk(o, path) { for (const k in o) typeof o[k] === 'object' ? walk(o[k], path + k + '.') : emit(path + k) } walk(this, '')`,
		`const round = n => Math.round(n * 10) / 10; emit({...this.state, kW: round(this.state.watts / 1000)})`,
		`emit(this.name.replace(/\b\w/g, c => c.toUpperCase())); emit(/^(?<kind>\w+)/.exec(this._id).groups.kind)`,
		`const checks = {off: d => !d.state.on, idle: d => d.state.watts < 1}; for (const name in checks) if (checks[name](this)) emit(name)`,
		`const o = {n: 1}; emit(o); o.n++; const copy = Object.assign({}, this.readings); delete copy.k50; emit(copy.k51)`,
	} {
		n := &tally{reasons: map[string]int{}}
		checkMap(t, n, body, fast.Listed, home(t))
		if n.fast != len(home(t)) {
			t.Errorf("%s\nis left to goja: %v", body, n.reasons)
		}
	}
}

func TestEverydayReducesRunFast(t *testing.T) {
	var docs []string
	for _, doc := range home(t) {
		docs = append(docs, doc.Text)
	}
	rows := mapAll(t, newMapper(t, `emit({name: this.name, room: this.room, watts: this.state.watts, tags: this.tags})`, fast.Reduced), docs, nil)
	for _, body := range []string{
		`return result.length`,
		`emit('end'); return result`,
		`return [result.reduce((sum, r) => sum + r.watts, 0) / result.length]`,
		`const sums = {}; for (const r of result) sums[r.room] = (sums[r.room] || 0) + r.watts; return Object.entries(sums).sort()`,
		`return result.reduce((groups, r) => { (groups[r.room] ??= []).push(r); return groups }, {})`,
		`const counts = new Map(); result.forEach(r => counts.set(r.room, (counts.get(r.room) ?? 0) + 1)); return Object.fromEntries(counts)`,
		`return [...new Set(result.flatMap(r => r.tags))].sort()`,
		`return result.sort((a, b) => b.watts - a.watts).slice(0, 2).map(r => r.name)`,
		`function byName(a, b) { return a.name.localeCompare(b.name) } return result.sort(byName)`,
		`result.forEach((r, i) => { r.rank = i + 1; r.tags.push('ranked') }); return result`,
		`const bins = new Array(4).fill(0); for (const {watts} of result) bins[Math.min(3, Math.floor(watts / 5))]++; return bins`,
		`const all = Object.create(null); api.forEachDocument(id => { all[id] = api.getDocument(id).name }); return all`,
		`return Array.from({length: 100}, (_, i) => ({i, n: i % 7 - result[0].watts})).sort((a, b) => b.n - a.n)`,
		`let csv = ''; for (let i = 0; i < 20000; i++) csv += result[i % 3].name + ',' + i + '\n'; return csv`,
		`return result.map(r => api.getDocument(r.room)?.name).filter(Boolean).join(', ')`,
	} {
		n := &tally{reasons: map[string]int{}}
		checkReduce(t, n, body, rows, home(t))
		if n.fast == 0 || n.fast != n.all {
			t.Errorf("%s\nis left to goja: %v", body, n.reasons)
		}
	}
}

func TestHostileScriptsAreRefused(t *testing.T) {
	nest := func(open, middle, end string, depth int) string {
		return strings.Repeat(open, depth) + middle + strings.Repeat(end, depth)
	}
	for name, body := range map[string]string{
		"huge":               strings.Repeat("emit(1);", 1<<20),
		"parentheses":        nest("(", "1", ")", 15000),
		"arrays":             nest("[", "1", "]", 5000),
		"blocks":             nest("{", "", "}", 5000),
		"operators":          "emit(1" + strings.Repeat("+1", 10000) + ")",
		"arrows in defaults": nest("(a=", "1", ")=>1", 40),
		"malformed arrows":   nest("(a=", "1", ")+x=>1", 40),
		"a big constant":     "emit(9n ** 9n ** 12n)",
		"a big pattern":      "/((a{30}){30}){30}/.test('')",
		"many big patterns":  strings.Repeat("/a{400}/;", 1000),
		"an escape":          "}); emit(1); (function () {",
		"a global":           "count = 1",
	} {
		if _, err := fast.NewMapper(body, fast.Listed); !errors.Is(err, fast.ErrUnsupported) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRunawaysAreHandedOver(t *testing.T) {
	const big = `const s = 'a'.repeat(200000), t = 'a'.repeat(200000), l = Array(20000).fill(1); `
	doc := home(t)[0].Text
	for body, reason := range map[string]string{
		`while (true) {}`:                                               "too many steps",
		`function f() { f() } f()`:                                      "deep recursion",
		`const f = n => n && f(n - 1) + f(n - 1); f(50)`:                "too many steps",
		`const l = []; l.push(l); emit(l + '')`:                         "deep recursion",
		`const l = []; l.push(l); emit(l.flat(Infinity))`:               "deep recursion",
		`const o = {}; o.o = o; emit(o)`:                                "not plain data",
		`let s = 'a'; for (;;) s += s`:                                  "too m",
		`let l = [1]; for (;;) l = l.concat(l)`:                         "too much memory",
		`let l = []; for (let i = 50; i--;) l = [l, l]; emit(l)`:        "too much memory",
		`const l = [1]; for (const n of l) l.push(n)`:                   "too m",
		`const all = new Set([0]); for (const n of all) all.add(n + 1)`: "too m",
		`emit('a'.padStart(1e9))`:                                       "too m",
		big + `emit(l.map(() => s))`:                                    "too much memory",
		big + `emit(l.join(s))`:                                         "too m",
		big + `emit(s.replaceAll('a', t))`:                              "too m",
		big + `emit(l.map(() => s).sort())`:                             "too many steps",
		big + `emit(s.replace(/a*b|a/g, ''))`:                           "too many steps",
		big + `for (;;) s === t`:                                        "too many steps",
		big + `for (;;) l.includes(0)`:                                  "too many steps",
	} {
		m := newMapper(t, body, fast.Listed)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, ok := m.Run(doc, nil)
		runtime.ReadMemStats(&after)
		if ok || !strings.HasPrefix(m.Reason(), reason) {
			t.Errorf("%s: ok is %v for the reason %q, want %q", body, ok, m.Reason(), reason)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 40<<20 {
			t.Errorf("%s: allocated %d bytes", body, used)
		}
	}
}

func TestAResultOfOneRowRepeatedIsBounded(t *testing.T) {
	rows := []value.Value{value.Array(make([]value.Value, 10000))}
	if _, ok := newReducer(t, `return Array(10000).fill(result[0])`).Run(rows, host(nil)); ok {
		t.Error("a result of 100 million values was accepted")
	}
}

func TestManyRowsEarnAReduceNoMoreThanItsMemory(t *testing.T) {
	r, small := newReducer(t, `const all = []; for (;;) all.push('x'.repeat(1000))`), host(nil)
	rows := make([]value.Value, 200_000)
	small.Memory = 20 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, ok := r.Run(rows, small)
	runtime.ReadMemStats(&after)
	if used := int64(after.TotalAlloc - before.TotalAlloc); ok || used > 2*small.Memory {
		t.Errorf("ok is %v after %d bytes", ok, used)
	}
}

func TestSharedObjectsAreLeftToGojaOnlyBeforeAReduce(t *testing.T) {
	docs := home(t)
	for _, body := range []string{`emit(this.state); emit([this.state])`, `emit(api.getDocument('hall').state)`} {
		for use, want := range map[fast.Use]bool{fast.Listed: true, fast.Reduced: false} {
			if _, ok := newMapper(t, body, use).Run(docs[0].Text, docs.Document); ok != want {
				t.Errorf("%s for use %d: ok is %v", body, use, ok)
			}
		}
	}
}

func TestReadingADocumentAllocatesNothing(t *testing.T) {
	m := newMapper(t, `if (this.tags.includes('mains') && !this.absent && this._id !== '') emit(this.room, emit(this.state.watts))`, fast.Reduced).Clone()
	doc := home(t)[0].Text
	allocations := testing.AllocsPerRun(100, func() {
		if rows, _ := m.Run(doc, nil); len(rows) != 2 {
			t.Fatal(m.Reason())
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each document", allocations)
	}
}

func TestRowsDoNotKeepTheirDocument(t *testing.T) {
	doc := home(t)[0].Text
	alive := weak.Make(unsafe.StringData(doc))
	rows := mapAll(t, newMapper(t, `emit(this); emit(this.name.slice(1))`, fast.Listed), []string{doc}, nil)
	runtime.GC()
	if alive.Value() != nil {
		t.Error("the document is still in memory")
	}
	runtime.KeepAlive(rows)
}

func TestReadingTheClockIsKnown(t *testing.T) {
	for body, want := range map[string]bool{`emit(new Date(this.seen))`: false, `emit(new Date())`: true, `emit(Date.now())`: true} {
		if got := newMapper(t, body, fast.Listed).ReadsClock(); got != want {
			t.Errorf("%s: reads the clock %v", body, got)
		}
	}
}
