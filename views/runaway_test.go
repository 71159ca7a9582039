package views

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mqttdb/internal/testbed"
	"mqttdb/js"
)

func TestRunawaysBecomeErrorsAndRecover(t *testing.T) {
	const timeOut, memory = "the run took longer than 1s", "the script needs more than 64 MiB"
	for name, c := range map[string]struct{ script, want string }{
		"loop":       {`for (;;);`, timeOut},
		"loop again": {`for (;;) try { for (;;); } finally { continue }`, timeOut},
		"regexp":     {`/^(?=a)(a+)+$/.test('a'.repeat(60) + '!')`, timeOut},
		"recursion":  {`(function f() { f() })()`, "Maximum call stack"},
		"allocation": {`new Uint8Array(2 ** 30).fill(1)`, memory},
		"growth":     {`const all = []; for (;;) all.push(new Uint8Array(4e6))`, memory},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := Options{Workers: 1, ScriptTimeout: testbed.Patience, ScriptMemory: 64 << 20}
			if c.want == timeOut {
				opts.ScriptTimeout = time.Second
			}
			r := newRig(t, opts)
			r.set("good", `{}`)
			r.set("a", `{"bad":true}`)
			r.define("v", spec{Map: `if (this.bad) { ` + c.script + ` } emit(this._id)`})
			r.expect("v", -1, "script execution: "+c.want)
			if e := r.status("v").Error; e.Script != "map" || c.want == timeOut && e.Document != "a" {
				t.Errorf("it failed in %s", e.Place())
			}
			r.set("a", `{}`)
			testbed.Eventually(t, func() error { // on a slow machine a probe can run out of time
				if got := r.view("v"); got.outcome() != `["good","a"]` || got.Rev != 0 {
					return fmt.Errorf("%+v", got)
				}
				return nil
			})
		})
	}
}

func TestHostileQueries(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{ScriptTimeout: time.Second, ScriptMemory: 64 << 20})
	r.set("a", `{}`)
	queries := map[spec]string{
		{Map: strings.Repeat("[", 500_000)}:                                        "script ",
		{Map: strings.Repeat("1+", 400_000) + "a"}:                                 "script execution: ",
		{Reduce: `for (;;);`}:                                                      "script execution: the run took longer",
		{Reduce: `let a = [1]; for (let i = 0; i < 60; i++) a = [a, a]; return a`}: "script execution: the ",
	}
	ids := map[spec]string{}
	for q := range queries {
		ids[q] = fmt.Sprint(len(ids))
		r.define(ids[q], q)
	}
	for q, want := range queries {
		r.expect(ids[q], -1, want)
	}
}

func TestRowsAndResultsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{ScriptTimeout: testbed.Patience, ScriptMemory: 160 << 20})
	r.set("text", `{"text":"`+strings.Repeat("x", 1<<20)+`"}`)
	r.fill(70, func(int) string { return `{}` })
	r.define("v", spec{Filter: "d/+", Map: `emit(api.getDocument('text').text)`})
	r.expect("v", -1, "script execution: the ")
	r.fill(90, func(int) string { return `{}` })
	r.set("text", `{"text":""}`)
	testbed.Eventually(t, func() error {
		if got := r.view("v"); string(got.Length) != "90" {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})
}

func TestWhatAMapAsksForIsBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{ScriptTimeout: testbed.Patience, ScriptMemory: 16 << 20})
	r.fill(400, func(int) string { return `{}` })
	r.define("v", spec{Map: `for (let i = 0; i < 200; i++) api.getDocument(this._id + '/' + i)`})
	r.expect("v", -1, "script execution: the emitted rows")
}

// So many rows earn the fast tier seconds of steps.
func TestAFastReduceKeepsToTheTimeOutAndCanBeStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{ScriptTimeout: testbed.Patience})
	r.fill(100, func(int) string { return `{}` })
	x, docs := newIndex(r.scripts, parseQuery(`{"map":"for (let i = 0; i < 2000; i++) emit(i)","reduce":"for (;;);"}`)), r.db.Snapshot()
	if err := x.update(t.Context(), js.NewRun(source(docs, nil), time.Hour), docs.Docs()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := x.result(ctx, js.NewRun(source(docs, nil), time.Hour)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if _, err := x.result(t.Context(), js.NewRun(source(docs, nil), time.Millisecond)); err == nil || !strings.Contains(err.Error(), "took longer") {
		t.Error(err)
	}
	if x.program.UsedWorker() {
		t.Error("the reduce went on until it was handed over")
	}
}

// The time-out never comes here, so any wait behind a runaway would be for good.
func TestHealthyViewsDoNotWaitBehindRunaways(t *testing.T) {
	r := newRig(t, Options{Workers: 1, ScriptTimeout: time.Hour})
	r.set("a", `{"n":1}`)
	for i := range 2 {
		r.define(fmt.Sprint("spin", i), spec{Map: `for (;;) {}`})
	}
	r.define("healthy", spec{Map: `emit(new Function('n', 'return n')(this.n))`})
	r.expect("healthy", 0, "[1]")
	r.set("a", `{"n":2}`)
	r.expect("healthy", 1, "[2]")

	r.restart()
	r.expect("healthy", 1, "[2]")
	r.define("spin0", spec{})
	r.define("spin1", spec{Map: `emit(this.n)`})
	r.expect("spin1", 0, "[2]")
}

func TestStoredRunawaysAreShownAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{ScriptTimeout: 500 * time.Millisecond})
	r.set("a", `{}`)
	r.define("deep", spec{Map: `function f(){f()} f()`})
	r.define("spin", spec{Map: `for(;;){}`})
	r.expect("spin", -1, "script execution: the run took longer")
	r.opts.ScriptTimeout = time.Hour
	r.crash()
	if history := r.history("spin"); len(history) != 1 || !strings.Contains(history[0], "took longer") {
		t.Fatalf("published %q", history)
	}
	r.expect("deep", -1, "script execution: Maximum call stack")
	r.define("spin", spec{})
	if r.Close(); r.history("spin")[1] != "" {
		t.Fatalf("published %q", r.history("spin"))
	}
}

func TestABrokenViewRestsMostOfTheTime(t *testing.T) {
	const timeOut = 10 * time.Second
	synctest.Test(t, func(t *testing.T) {
		var b backoff
		var busy, longestPause time.Duration
		start := time.Now()
		for time.Since(start) < time.Hour { // with a write waiting at all times
			longestPause = max(longestPause, time.Until(b.probeAt))
			time.Sleep(time.Until(b.probeAt))
			started, spent := time.Now(), timeOut
			if b.probing(started) {
				spent = probeTime
			}
			time.Sleep(spent)
			b.failed(started, spent)
			busy += spent
		}
		if busy > time.Hour/10 || longestPause > 4*time.Second {
			t.Fatalf("it ran for %s of an hour, and paused for up to %s", busy, longestPause)
		}
	})
}

func TestAKillDuringALongFirstBuildSkipsNoRev(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{ScriptTimeout: time.Hour})
	r.set("a", `{"slow":true}`)
	r.define("v", spec{Map: `while (this.slow); emit(1)`})
	testbed.Eventually(t, func() error {
		if mark := r.db.Snapshot().Table(Table).Get("v"); mark == nil || mark.Value != `{"rev":-1}` {
			return fmt.Errorf("its mark is %v", mark)
		}
		return nil
	})
	r.crash()
	r.set("a", `{}`)
	r.define("v", spec{Map: `emit(1)`})
	r.expect("v", 0, "[1]")
}
