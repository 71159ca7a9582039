package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/durable"
	"mqttdb/internal/testbed"
)

func TestBatchClosesWhenFullAndOnStop(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.Batch, r.Flush = 3, time.Hour
	want := []string{r.set("first", `{}`)}
	r.start()
	r.expect(want...) // what waits at the start is overdue
	for _, body := range numbers(7) {
		want = append(want, r.set("a", body))
	}
	r.await(func(s Status) bool { return s.Archived == 7 && s.Lag == 1 })
	r.group.Stop()
	if r.expect(want...); !slices.Equal(r.got.batches, []int{1, 3, 3, 1}) {
		t.Errorf("the batches are %v", r.got.batches)
	}
}

// counter is a source of records that arrive when a test says so.
type counter struct {
	arrived atomic.Uint64
	more    signal
}

func (c *counter) full() bool { return false }

func (c *counter) backlog(after cursor) (uint64, <-chan struct{}) {
	return c.arrived.Load() - after.Message, c.more
}

func (c *counter) read(from cursor, count int) (batch, error) {
	count = min(count, int(c.arrived.Load()-from.Message))
	return batch{records: slices.Repeat([]sink.Record{{Payload: "1"}}, count), end: cursor{Message: from.Message + uint64(count)}}, nil
}

func (c *counter) add()                 { c.arrived.Add(1); c.more.send(); synctest.Wait() }
func (c *counter) release(cursor) error { return nil }
func (c *counter) stop()                {}
func (c *counter) close() error         { return nil }

// runCounted runs a pipeline with the default times on a fake clock.
func runCounted(t *testing.T, to *recorder, test func(p *pipeline, from *counter, stop func())) {
	synctest.Test(t, func(t *testing.T) {
		from := &counter{more: newSignal()}
		p := &pipeline{Archiver: NewArchiver("a", to), log: newRig(t).opts.Logger, source: from, sink: to}
		running, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- p.run(running) }()
		synctest.Wait()
		test(p, from, func() { cancel(); must(t, <-done) })
	})
}

func TestFlushAndExpiryKeepTheirTimes(t *testing.T) {
	to := &recorder{}
	runCounted(t, to, func(p *pipeline, from *counter, stop func()) {
		defer stop()
		from.add()
		synctest.Sleep(999 * time.Millisecond)
		if from.add(); p.status().Archived != 0 {
			t.Error("the batch closed early")
		}
		if synctest.Sleep(time.Millisecond); p.status().Archived != 2 {
			t.Error("the batch is still open after a second")
		}
		if synctest.Sleep(2 * time.Minute); to.expired != 3 {
			t.Errorf("expired %d times in two minutes", to.expired)
		}
	})
}

func TestRetriesBackOffAndTurnTheState(t *testing.T) {
	var attempts []time.Time
	to := &recorder{retries: 2, beforeWrite: func(context.Context) error {
		attempts = append(attempts, time.Now())
		return errors.New("down")
	}}
	runCounted(t, to, func(p *pipeline, from *counter, stop func()) {
		from.add()
		for _, want := range []string{StateOK, StateRetrying} {
			if synctest.Sleep(time.Second); p.status().State != want {
				t.Errorf("the state is %s, want %s", p.status().State, want)
			}
		}
		synctest.Sleep(10 * time.Minute)
		stop()
		for i := range 10 {
			if pause, limit := attempts[i+1].Sub(attempts[i]), min(time.Second<<i, time.Minute); pause > limit || pause < limit*3/4 {
				t.Errorf("pause %d is %v", i, pause)
			}
		}
		if to.expired < 5 {
			t.Errorf("expired %d times during the outage", to.expired)
		}
	})
}

func TestDrainIsBounded(t *testing.T) {
	to := &recorder{beforeWrite: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}
	runCounted(t, to, func(p *pipeline, from *counter, stop func()) {
		from.add()
		began := time.Now()
		stop()
		if status := p.status(); time.Since(began) != 10*time.Second || status.State != StateStopped || status.Lag != 1 {
			t.Errorf("after %v the status is %s", time.Since(began), status.JSON())
		}
	})
}

func TestDeadLettersAndCountsOutliveARestart(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.start()
	bad := r.set("x", `{"bad":1}`)
	r.set("y", `{"dull":1}`)
	r.expect(r.set("z", `{}`))
	r.restart()
	letters := r.deadLetters()
	if len(letters) != 1 || letters[0].Topic != "$db/doc/x" || string(letters[0].Payload) != bad || letters[0].Reason != "unfit: "+bad || letters[0].Time.IsZero() {
		t.Errorf("the dead letters are %+v", letters)
	}
	if status := r.status(); status.Counts != (Counts{1, 1, 1}) {
		t.Errorf("the status is %s", status.JSON())
	}
	for _, name := range []string{"dead.jsonl", stateFile} {
		if info, err := os.Stat(r.path(name)); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestDeadLettersOutliveTheStateFile(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.Source.Start = StartNow
	for _, body := range numbers(2) {
		r.start()
		r.set("bad", body)
		r.group.Stop()
		must(t, os.Remove(r.path(stateFile)))
	}
	if letters := r.deadLetters(); len(letters) != 2 {
		t.Errorf("the dead letters are %+v", letters)
	}
}

func TestDeadLettersRotate(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	for _, body := range numbers(6) {
		r.start()
		r.set("bad", body)
		r.group.Stop()
		states := stateLog{folder: folder(r.path(""))}
		saved, err := states.load()
		must(t, err)
		saved.DeadSize = deadFileSize
		must(t, states.save(saved))
	}
	files, err := filepath.Glob(r.path("dead*"))
	must(t, err)
	oldest, err := os.ReadFile(r.path("dead.3.jsonl"))
	must(t, err)
	if letters := r.deadLetters(); len(files) != 4 || len(letters) != 1 || !strings.Contains(letters[0].Reason, `"n":5`) || !strings.Contains(string(oldest), `\"n\":2`) {
		t.Errorf("the files are %v, the newest %+v, the oldest %s", files, letters, oldest)
	}
}

func TestStrictStopsAfterTheDeadLetterAndARestartGetsPast(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.Strict = true
	r.set("x", `{"bad":1}`)
	if err := Run(t.Context(), r.config(), r.opts); err == nil || !strings.Contains(err.Error(), "$db/doc/x") || len(r.deadLetters()) != 1 {
		t.Fatalf("Run returned %v", err)
	}
	r.start()
	r.expect(r.set("y", `{}`))
}

func TestOneProcessForAStateDirectory(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.start()
	if _, err := Start(r.config(), r.opts); err == nil || !strings.Contains(err.Error(), r.stateDir+" is in use") {
		t.Fatalf("the second Start returned %v", err)
	}
	r.restart()
}

func TestStateIsTheLastWholeLineOfABoundedFile(t *testing.T) {
	t.Parallel()
	states := stateLog{folder: folder(t.TempDir())}
	for n := range uint64(40) {
		must(t, states.save(state{Cursor: cursor{Rev: n}, Checkpoint: make([]byte, 3000)}))
		if n%30 == 3 { // a crash in the next save
			must(t, durable.Append(states.path(stateFile), []byte(`{"cursor":{"rev":99}}`)))
			states = stateLog{folder: states.folder}
		}
		saved, err := states.load()
		must(t, err)
		if info, err := os.Stat(states.path(stateFile)); err != nil || saved.Cursor.Rev != n || info.Size() > stateFileSize+5000 {
			t.Fatalf("save %d gave %+v in %v, %v", n, saved.Cursor, info, err)
		}
	}
}

func TestDamagedStateIsNamed(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.start()
	r.group.Stop()
	must(t, os.WriteFile(r.path(stateFile), []byte(`{"cursor":`), 0o600))
	if _, err := Start(r.config(), r.opts); err == nil || !strings.Contains(err.Error(), r.path(stateFile)) {
		t.Fatalf("Start returned %v", err)
	}
}

func TestStatusIsAnnounced(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	announced := make(chan Status, 1000)
	r.opts.Announce = func(s Status) { announced <- s }
	r.start()
	r.set("a", `{}`)
	for status := range announced {
		if status.Archived == 1 && status.State == StateOK {
			break
		}
	}
	r.group.Stop()
	close(announced)
	var last Status
	for last = range announced {
		last.LastArchived = time.Time{}
	}
	if want := `{"name":"a","state":"stopped","archived":1,"skipped":0,"dead":0,"lag":0,"lastError":"","connected":false}`; last.JSON() != want {
		t.Errorf("the last status is %s", last.JSON())
	}
}

func TestHeartbeatAndHealthPort(t *testing.T) {
	t.Parallel()
	var beats atomic.Int64
	monitor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		beats.Add(1)
		http.Error(w, "no monitor "+filepath.Base(request.URL.Path), http.StatusNotFound)
	}))
	defer monitor.Close()
	address := testbed.FreeAddr(t)
	_, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	r := ownRig(t)
	r.Heartbeat.URL, r.Heartbeat.Interval, r.Heartbeat.Threshold = monitor.URL+"/ping/s3cret?key=s3cret", time.Millisecond, time.Hour
	r.Heartbeat.HealthPort = uint16(port)
	health := func(wantCode int, wantText string) {
		t.Helper()
		response, err := http.Get("http://" + address)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != wantCode || !strings.Contains(string(body), wantText) {
			t.Errorf("the health port gives %d %s", response.StatusCode, body)
		}
	}

	r.start()
	if health(http.StatusServiceUnavailable, `"archived":0`); beats.Load() != 0 {
		t.Error("a heartbeat before any record")
	}
	if bound := r.group.pipelines[0].healthPort.Addr().String(); bound != address {
		t.Errorf("the health port is bound to %s", bound)
	}
	r.set("a", `{}`)
	r.await(func(Status) bool { return beats.Load() > 1 })
	health(http.StatusOK, `"archived":1`)
	r.got.fail(errors.New("down"))
	r.set("b", `{}`)
	r.await(func(s Status) bool { return s.State == StateRetrying })
	health(http.StatusServiceUnavailable, `"state":"retrying"`)
	if log := r.log.String(); !strings.Contains(log, "HTTP 404") || strings.Contains(log, "s3cret") {
		t.Errorf("the log is %s", log)
	}
}

func TestHealthy(t *testing.T) {
	old := time.Now().Add(-time.Hour)
	for i, c := range []struct {
		threshold time.Duration
		status    Status
		want      bool
	}{
		{0, Status{State: StateOK, Connected: true}, true},
		{0, Status{State: StateOK}, false},
		{0, Status{State: StateStopped, Connected: true}, false},
		{time.Minute, Status{State: StateOK, Connected: true, LastArchived: old}, false},
		{2 * time.Hour, Status{State: StateOK, Connected: true, LastArchived: old}, true},
	} {
		if got := (Heartbeat{Threshold: c.threshold}).healthy(c.status); got != c.want {
			t.Errorf("case %d: healthy is %v", i, got)
		}
	}
}

func TestLogRepeatsALineOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		log := throttle(r.opts.Logger)
		for n := range 3000 {
			log.With("n", n).Warn("same")
			log.Warn(fmt.Sprint("other ", n))
			time.Sleep(time.Millisecond)
		}
		if text := r.log.String(); strings.Count(text, "same") != 3 || strings.Count(text, "\n") != 3*maxLinesPerSecond {
			t.Errorf("the log is %s", text)
		}
	})
}
