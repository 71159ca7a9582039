package views

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/testbed"
	"mqttdb/js/sandbox"
)

func TestDefineChecksTheQuery(t *testing.T) {
	for payload, want := range map[string]fault.Code{
		`{"map":"","reduce":null,"note":1}`: "",
		`{oops`:                             fault.InvalidJSON,
		`""`:                                fault.NotAnObject,
		`{"reduce":"return 1"}`:             fault.InvalidQuery,
		`{"map":"","filter":["a"]}`:         fault.InvalidQuery,
		`{"map":"` + strings.Repeat(" ", MaxQuery) + `"}`: fault.TooLarge,
	} {
		if _, err := Define("v", []byte(payload)); fault.CodeOf(err) != want {
			t.Errorf("%.40s gives %v", payload, err)
		}
	}
}

func TestRevCountsResultsThatDiffer(t *testing.T) {
	r := newRig(t, Options{})
	r.set("a", `{"n":1}`)
	r.define("v", spec{Map: `if (`})
	r.expect("v", -1, "script creation: ")
	r.define("v", spec{Map: `emit({n: this.n, k: 0})`})
	r.expect("v", 0, `[{"n":1,"k":0}]`)
	r.define("v", spec{Map: `emit({k: 0, n: this.n})`})
	r.expect("v", 0, `[{"n":1,"k":0}]`)
	r.define("v", spec{Map: `throw 'no'`})
	r.expect("v", 0, "script execution: no")
	r.define("v", spec{Map: `emit({n: this.n, k: 0})`})
	r.expect("v", 1, `[{"n":1,"k":0}]`)

	// In one commit, so that the engine never sees the view absent.
	r.do(slices.Concat(r.defineOps("v", spec{}), r.defineOps("v", spec{Map: `emit({n: this.n, k: 0})`}))...)
	r.expect("v", 0, `[{"n":1,"k":0}]`)
	if history := r.history("v"); len(history) != 6 || history[4] != "" {
		t.Fatalf("published %q", history)
	}
	r.define("v", spec{})
	if _, err := r.Await(t.Context(), "v"); fault.CodeOf(err) != fault.NotFound {
		t.Fatal(err)
	}
	r.restart()
	if kept := r.db.Snapshot().Table(Table).Len(); kept != 0 {
		t.Fatalf("%d marks are left", kept)
	}
}

func TestRevAcrossRestarts(t *testing.T) {
	r := newRig(t, Options{})
	r.define("v", spec{Map: `emit(this.n)`})
	r.define("bad", spec{Map: `emit(this.no.such)`})
	r.expect("v", 0, `[]`)
	r.expect("bad", 0, `[]`)
	before := r.disk.puts.Load()
	const writes = 50
	for n := 1; n <= writes; n++ {
		r.set("a", fmt.Sprintf(`{"n":%d}`, n))
		r.expect("v", int64(n), fmt.Sprintf("[%d]", n))
	}
	if syncs := r.disk.puts.Load() - before; syncs > writes+10 {
		t.Fatalf("%d syncs for %d writes", syncs, writes)
	}

	r.set("a", `{"n":0}`) // Close must publish this one
	r.stop()
	if history := r.history("v"); parse(t, history[len(history)-1]).outcome() != "[0]" {
		t.Fatalf("the last publication is %s", history[len(history)-1])
	}
	r.start()
	if len(r.history("v")) != 1 || len(r.history("bad")) != 1 {
		t.Fatal("ready before the views were published")
	}
	r.crash() // while quiet
	r.expect("v", writes+1, `[0]`)
	r.expect("bad", 0, "script execution: ")

	r.set("a", `{"n":-1}`)
	r.expect("v", writes+2, `[-1]`)
	r.crash()
	if got := r.view("v"); got.Rev <= writes+2 || got.outcome() != "[-1]" {
		t.Fatalf("after a crash: %+v", got)
	}
}

func TestAQuietViewStoresItsRev(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	r.define("v", spec{Map: `emit(1)`})
	r.expect("v", 0, `[]`)
	for s := r.db.Snapshot(); readMark(s.Table(Table), "v").Rev != 0; s = r.db.Snapshot() {
		<-s.Newer()
	}
	r.crash()
	r.expect("v", 0, `[]`)
}

// behindOnAFullDisk returns a view that has to publish [1] after [] at _rev 0, once fill has run.
func behindOnAFullDisk(t *testing.T, fill func(*disk)) *rig {
	r := newRig(t, Options{})
	r.define("v", spec{Map: `emit(this.n)`})
	r.expect("v", 0, `[]`)
	r.Close()
	r.set("a", `{"n":1}`)
	fill(r.disk)
	r.restart()
	return r
}

func TestViewsGoOnWhileWritesAreRefused(t *testing.T) {
	r := behindOnAFullDisk(t, func(d *disk) { d.low.Store(true) })
	r.expect("v", 1, `[1]`)
	if result := r.db.Do(t.Context(), db.Request{Ops: []db.Op{setOp("a", `{}`)}}); fault.CodeOf(result.Err) != fault.Unavailable {
		t.Fatalf("a write gives %v", result.Err)
	}
	r.crash()
	if got := r.view("v"); got.Rev <= 1 {
		t.Fatalf("_rev 1 was not stored: %+v", got)
	}
}

func TestARevThatCannotBeStoredIsNotPublished(t *testing.T) {
	t.Parallel()
	r := behindOnAFullDisk(t, func(d *disk) { d.full.Store(true) })
	r.expect("v", 0, "script execution: the next _rev")
	r.disk.full.Store(false)
	testbed.Eventually(t, func() error {
		if got := r.view("v"); got.Rev != 1 || got.outcome() != "[1]" {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})
}

func TestANewViewThatFailsKeepsItsRevThroughACrash(t *testing.T) {
	r := newRig(t, Options{})
	r.define("v", spec{Map: `if (`})
	r.expect("v", -1, "script creation: ")
	r.crash()
	r.expect("v", -1, "script creation: ")
}

func TestAdoptedViewsGoOn(t *testing.T) {
	r := newRig(t, Options{})
	r.set("a", `{}`)
	for id, c := range map[string]struct {
		payload string
		rev     int64
	}{
		"same":    {`{"_rev": 4, "result": [{"b": 2, "a": "\u00fc"}], "length": 1}`, 4},
		"changed": {`{"_rev": 4, "result": [{"a": 2, "b": "ü"}]}`, 5},
		"failed":  {`{"_rev": -1, "error": "script execution: boom"}`, 0},
	} {
		table, record, err := Adopt(id, c.payload)
		if err != nil {
			t.Fatal(err)
		}
		r.do(db.Op{Kind: db.Set, Table: table, ID: id, Payload: []byte(record.Value)})
		r.define(id, spec{Map: `emit({a: 'ü', b: 2})`})
		r.expect(id, c.rev, `[{"a":"ü","b":2}]`)
	}
	if _, _, err := Adopt("v", `{"result":[]}`); err == nil {
		t.Fatal("adopted a view without _rev")
	}
}

func TestQuickChangesLeaveNoDeadRow(t *testing.T) {
	r := newRig(t, Options{})
	r.define("ns", spec{Filter: "t/#", Map: `emit(this.n)`})
	for n := 1; n <= 1000; n++ {
		r.db.Submit(db.Request{Ops: []db.Op{setOp("t/a", fmt.Sprintf(`{"n":%d}`, n))}}, func(db.Result) {})
		r.db.Submit(db.Request{Ops: []db.Op{setOp("t/b", strings.Repeat(`{"n":0}`, n%2))}}, func(db.Result) {})
	}
	r.do()
	if got := r.view("ns").outcome(); got != "[1000]" {
		t.Fatal(got)
	}
}

// logLines collects the text of each console.log.
type logLines struct {
	slog.Handler
	mu    sync.Mutex
	lines []string
}

func (l *logLines) Enabled(context.Context, slog.Level) bool { return true }

func (l *logLines) WithAttrs([]slog.Attr) slog.Handler { return l }

func (l *logLines) Handle(_ context.Context, r slog.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.Attrs(func(a slog.Attr) bool { l.lines = append(l.lines, a.Value.String()); return true })
	return nil
}

func (l *logLines) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := l.lines
	l.lines = nil
	return lines
}

func TestAWriteMapsOnlyItsDocumentAndItsReaders(t *testing.T) {
	log := &logLines{}
	r := newRig(t, Options{Logger: slog.New(log)})
	r.fill(3000, func(i int) string { return fmt.Sprintf(`{"room":"r%d"}`, i/2) })
	r.define("v", spec{Filter: "d/+", Map: `const room = api.getDocument(this.room)
		if (room || this.new) console.log(this._id, {lit: !!room}); emit(this._id)`})
	if s := r.status("v"); !s.Incremental || s.Tier != Goja || s.Lag != 0 {
		t.Fatalf("%+v", s)
	}
	for _, c := range []struct{ id, doc, want string }{
		{"r700", `{}`, `d/1400 {"lit":true}, d/1401 {"lit":true}`},
		{"d/5", `{"new":true}`, `d/5 {"lit":false}`},
		{"other", `{}`, ``},
	} {
		r.set(c.id, c.doc)
		r.view("v")
		if got := strings.Join(log.take(), ", "); got != c.want {
			t.Errorf("a write of %s maps %s", c.id, got)
		}
	}
	r.define("v", spec{Map: `total = 0`})
	if s := r.status("v"); s.Incremental || s.Limitation != "the map sets the global total" {
		t.Fatalf("%+v", s)
	}
}

func TestConsoleIsLimitedAndHidesNoFailure(t *testing.T) {
	log := &logLines{}
	r := newRig(t, Options{Logger: slog.New(log)})
	r.fill(1, func(int) string { return `{}` })
	started := time.Now()
	const chatter = `for (let i = 0; i < 100; i++) console.log('line');`
	for rev := range int64(3) {
		r.define("v", spec{Map: fmt.Sprint(chatter, "emit(", rev, ")")})
		r.expect("v", rev, fmt.Sprint("[", rev, "]"))
	}
	if lines := len(log.take()); lines < 50 || lines > 50+5*int(time.Since(started).Seconds()+1) {
		t.Errorf("%d lines were logged", lines)
	}
	r.define("v", spec{Map: chatter + `throw 'boom'`})
	if r.view("v"); !slices.Contains(log.take(), "script execution: boom") {
		t.Error("the failure was not logged")
	}
}

func TestTheFirstFailingDocumentDecides(t *testing.T) {
	r := newRig(t, Options{})
	r.fill(5000, func(i int) string { return fmt.Sprintf(`{"bad":%t}`, i%2000 == 1999) })
	r.define("v", spec{Map: "emit(1)\nif (this.bad) throw new Error(this._id)", Reduce: "return result.length"})
	if e := r.status("v").Error; e == nil || e.Place() != `map, line 2, column 21, document "d/1999"` {
		t.Fatalf("%+v", e)
	}
	for _, c := range [][3]string{{"d/4500", "", "d/1999"}, {"3", `{"bad":true}`, "3"}, {"d/1999", `{}`, "3"}, {"3", "", "d/3999"}} {
		r.set(c[0], c[1])
		r.expect("v", -1, "script execution: "+c[2])
	}
	r.set("d/3999", "")
	r.expect("v", 0, "4998")
}

func TestALargeResultIsPacedAndEndsRight(t *testing.T) {
	r := newRig(t, Options{})
	padding := strings.Repeat("x", 1000)
	r.fill(2000, func(int) string { return `{"text":"` + padding + `"}` })
	r.define("v", spec{Map: `emit(this.text)`})
	r.view("v")
	started := time.Now()
	for n := range 200 {
		r.set("d/1999", fmt.Sprintf(`{"text":"%d"}`, n))
	}
	if got := r.view("v"); !strings.HasSuffix(got.outcome(), `x","199"]`) || string(got.Length) != "2000" {
		t.Fatalf("it ends in %s", got.outcome()[len(got.Result)-20:])
	}
	if sent, allowed := len(r.history("v")), 2+int(time.Since(started)/transfer(1_900_000)); sent > allowed {
		t.Fatalf("%d publications, where %d are allowed", sent, allowed)
	}
}

func TestRun(t *testing.T) {
	r := newRig(t, Options{ScriptTimeout: time.Hour})
	r.set("a", `{"n":1}`)
	s := r.db.Snapshot()
	r.set("a", `{"n":2}`)
	if result, err := r.Run(t.Context(), s, spec{Map: `emit(this.n)`, Reduce: "_sum"}.payload()); result != "[1]" {
		t.Fatal(result, err)
	}
	_, err := r.Run(t.Context(), s, spec{Map: `emit(this.n.a.b)`}.payload())
	if cause, _ := errors.AsType[*sandbox.Error](err); fault.CodeOf(err) != fault.Script || cause.Document != "a" || !strings.Contains(err.Error(), "line 1") {
		t.Fatal(err)
	}
	if _, err := r.Run(t.Context(), s, []byte(`{}`)); fault.CodeOf(err) != fault.InvalidQuery {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	var spinning sync.WaitGroup
	for range MaxRuns + 2 {
		spinning.Go(func() {
			if _, err := r.Run(ctx, s, spec{Map: `for (;;);`}.payload()); !errors.Is(err, context.DeadlineExceeded) {
				t.Error(err)
			}
		})
	}
	spinning.Wait()
}
