package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"mqttdb/internal/testbed"
)

// hoard is a script that fills so many megabytes, and tells the server after each.
func hoard(megabytes int) string {
	return fmt.Sprintf(`const all = [];
		while (all.length < %d) { all.push('x'.repeat(1000).repeat(1000)); api.getDocument('step' + all.length) }`, megabytes)
}

// childMemory returns the bytes that this process's children have for themselves.
func childMemory() (total int64) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			status, _ := os.ReadFile("/proc/" + child + "/status")
			var kibibytes int64
			_, rest, _ := strings.Cut(string(status), "RssAnon:")
			_, _ = fmt.Sscan(rest, &kibibytes) // one that has ended has none
			total += kibibytes << 10
		}
	}
	return total
}

// crampedPool has a small room, but lets one job have the multiple that the race detector takes.
func crampedPool(t *testing.T, workers int) *Pool {
	p := NewPool(workers, 3<<30)
	p.room.size = 64 << 20
	t.Cleanup(p.Close)
	return p
}

func TestLargeJobsTakeTurns(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	peakOf := func(count int) (peak int64) {
		p := crampedPool(t, count)
		defer p.Close()
		var mu sync.Mutex
		source := Source{Get: func(string) (string, bool) {
			mu.Lock()
			defer mu.Unlock()
			peak = max(peak, childMemory())
			return "", false
		}}
		var jobs sync.WaitGroup
		for range count {
			jobs.Go(func() {
				if got := outcome(t, p, reduce(hoard(150)+`return all.length`), source); got != "150" {
					t.Error(got)
				}
			})
		}
		jobs.Wait()
		return peak
	}
	if one, six := peakOf(1), peakOf(6); six > 4*one {
		t.Errorf("one job takes %d MiB, and six take %d MiB", one>>20, six>>20)
	}
}

func TestASmallJobPassesThoseThatWaitForMemory(t *testing.T) {
	p := crampedPool(t, 1)
	p.large <- struct{}{} // as by a runaway that never ends
	ctx, cancel := context.WithCancel(t.Context())
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer cancel()
	budget := NewBudget(time.Hour)
	started := make(chan struct{})
	const ran = time.Second
	start := sync.OnceFunc(func() { close(started); time.Sleep(ran) })
	waiting.Go(func() {
		_, _ = p.Do(ctx, reduce(hoard(100)+`for (;;);`), budget, Source{Get: func(string) (string, bool) { start(); return "", false }})
	})
	<-started
	testbed.Eventually(t, func() error {
		if len(p.quick)+len(p.slow) > 0 {
			return errors.New("the large job still has a lane")
		}
		return nil
	})
	if spent := budget.advance(0); spent >= ran {
		t.Errorf("it has lost %s of its time", spent)
	}
	if got := outcome(t, p, reduce(`return 1`), Source{}); got != "1" {
		t.Fatal(got)
	}
}

func TestASmallJobDoesNotWaitForWhatAnEarlierOneHasLeft(t *testing.T) {
	p := crampedPool(t, 1)
	source := Source{Get: func(string) (string, bool) { return "", false }}
	if got := outcome(t, p, reduce(hoard(150)+`return all.length`), source); got != "150" {
		t.Fatal(got)
	}
	p.large <- struct{}{} // as by a runaway that never ends
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	small := reduce(`for (const end = Date.now() + 200; Date.now() < end;); return 1`) // long enough to be weighed
	if out, err := p.Do(ctx, small, NewBudget(time.Hour), source); err != nil || out.Result.JSON != "1" {
		t.Fatal(out, err)
	}
}
