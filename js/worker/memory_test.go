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

func TestRunawaysShareOneRoom(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	const runaways, memory = 8, 128 << 20
	p := NewPool(runaways, memory)
	t.Cleanup(p.Close)
	var mu sync.Mutex
	var peak int64
	source := Source{Get: func(string) (string, bool) {
		mu.Lock()
		defer mu.Unlock()
		peak = max(peak, childMemory())
		return "", false
	}}
	var jobs sync.WaitGroup
	for range runaways {
		jobs.Go(func() {
			if got := outcome(t, p, reduce(hoard(1000)), source); !strings.Contains(got, "needs more than 128 MiB") {
				t.Error(got)
			}
		})
	}
	jobs.Go(func() {
		if got := outcome(t, p, reduce(hoard(70)+`return all.length`), source); got != "70" {
			t.Errorf("a good script that needs much: %s", got)
		}
	})
	jobs.Wait()
	p.Close()
	together := peak
	peak = 0
	outcome(t, newPool(t), reduce(hoard(1000)), source)
	t.Logf("the workers took %d MiB, and one alone %d MiB", together>>20, peak>>20)
	// The race detector takes a multiple, so the measure is what one runaway takes alone.
	if together > 4*peak {
		t.Error("that is too much")
	}
}

func TestASmallJobPassesThoseThatWaitForMemory(t *testing.T) {
	p := newPool(t)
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
