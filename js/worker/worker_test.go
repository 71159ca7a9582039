package worker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mqttdb/internal/testbed"
	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	os.Exit(m.Run())
}

func reduce(body string) Job {
	return Job{Task: Reduce, Query: sandbox.Query{Reduce: body, Use: fast.Reduced}, MaxResult: 1000}
}

func newPool(t *testing.T) *Pool {
	p := NewPool(1, 128<<20)
	t.Cleanup(p.Close)
	return p
}

func outcome(t *testing.T, p *Pool, job Job, source Source) string {
	t.Helper()
	out, err := p.Do(t.Context(), job, NewBudget(testbed.Patience), source)
	if err != nil {
		t.Fatal(err)
	}
	if out.Error != nil {
		return out.Error.Message
	}
	return out.Result.JSON
}

func TestDocumentsComeInPagesAndOnDemand(t *testing.T) {
	docs := make(sandbox.Documents, 40) // more than a worker keeps
	for i := range docs {
		docs[i] = sandbox.Doc{ID: fmt.Sprint(i), Text: fmt.Sprintf(`{"n":%d,"text":"%s"}`, i, strings.Repeat("x", 500_000))}
	}
	job := reduce(`let n = 0; api.forEachDocument(id => { n += api.getDocument(id).n }); return [result.length, n, api.getDocument('no')]`)
	job.Task, job.Query.Map, job.Docs = Whole, `emit(1)`, docs[:7]
	if got := outcome(t, newPool(t), job, Source{Get: docs.Document, All: slices.Values(docs)}); got != "[7,780,null]" {
		t.Fatal(got)
	}
}

func TestAWorkerHasTheTimeZoneAndNoEnvironment(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	t.Setenv("TZ", "Asia/Tokyo")
	zone, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		zone = time.UTC
	}
	p := newPool(t)
	if got := outcome(t, p, reduce(`return new Date(0).getHours()`), Source{}); got != fmt.Sprint(time.Unix(0, 0).In(zone).Hour()) {
		t.Fatal(got)
	}
	if environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.idle[0].cmd.Process.Pid)); err != nil || len(environment) > 0 {
		t.Fatalf("%q, %v", environment, err)
	}
}

func TestAHugeResultIsAnError(t *testing.T) {
	if got := outcome(t, newPool(t), reduce(`return 'x'.repeat(2000)`), Source{}); !strings.HasPrefix(got, "the result is larger") {
		t.Fatal(got)
	}
}

func TestAPanicIsNotTakenForLackOfMemory(t *testing.T) {
	p := &process{cmd: &exec.Cmd{}, stderr: firstWords("panic: runtime error: nil pointer dereference\n[signal SIGSEGV: segmentation violation")}
	if e := p.death(); e.Kind != sandbox.Crash {
		t.Fatal(e)
	}
}

func TestAKilledWorkerIsReplaced(t *testing.T) {
	p := newPool(t)
	outcome(t, p, reduce(`return 1`), Source{})
	_ = p.idle[0].cmd.Process.Signal(syscall.SIGTERM) // which it ignores
	outcome(t, p, reduce(`return 1`), Source{})
	p.idle[0].kill()
	if got := outcome(t, p, reduce(`return 2`), Source{}); got != "2" {
		t.Fatal(got)
	}
}

func TestABusyWorkerEndsWhenTheServerIsGone(t *testing.T) {
	w, err := start(t.Context(), 128<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer w.end()
	// The death of the server closes its end of the pipe.
	hangUp := func(string) { _ = w.stdin.Close() }
	if _, err := w.talk(reduce(`console.log(); for (;;);`), time.Hour, Source{Log: hangUp}, func(int64) {}); err == nil {
		t.Fatal("the job has ended by itself")
	}
}

func TestAShortJobPassesAFullSlowLane(t *testing.T) {
	p := newPool(t)
	p.slow = make(lane, 1)
	ctx, cancel := context.WithCancel(t.Context())
	var spinning, started sync.WaitGroup
	defer spinning.Wait()
	defer cancel()
	for range 3 {
		started.Add(1)
		running := sync.OnceFunc(started.Done)
		spinning.Go(func() {
			// Without the server's answer it stays busy, as a spinning script would, but burns no core.
			get := func(string) (string, bool) { running(); time.Sleep(2 * patience); return "", false }
			_, _ = p.Do(ctx, reduce(`for (let i = 0; ; i++) api.getDocument(i)`), NewBudget(time.Hour), Source{Get: get})
		})
	}
	started.Wait()
	if got := outcome(t, p, reduce(`return 1`), Source{}); got != "1" {
		t.Fatal(got)
	}
}
