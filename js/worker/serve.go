package worker

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"mqttdb/js/sandbox"
)

// ServeIfWorker does not return if this process was started as a worker.
func ServeIfWorker() {
	if len(os.Args) != 4 || os.Args[1] != argument {
		return
	}
	memory, err := strconv.ParseInt(os.Args[2], 10, 64)
	if err == nil {
		err = confine(memory)
	}
	if zone := os.Args[3]; err == nil && zone != noZone {
		err = os.Setenv("TZ", zone)
	}
	if err != nil {
		die(err)
	}
	// Ctrl-C and service managers signal the workers too, but the server needs them until it has stopped.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	debug.SetMemoryLimit(memory / 4 * 3)
	debug.SetGCPercent(300)
	w := &worker{memory: memory, orders: make(chan order), out: gob.NewEncoder(os.Stdout), scripts: map[sandbox.Query]*sandbox.Script{}}
	go w.listen()
	w.serve()
}

// noZone stands for a TZ that is not set, which differs from an empty one.
const noZone = "-"

func die(cause any) {
	fmt.Fprintln(os.Stderr, cause)
	os.Exit(1)
}

// worker is the inside of a worker process.
type worker struct {
	memory  int64
	orders  chan order
	scripts map[sandbox.Query]*sandbox.Script
	mapping atomic.Pointer[string] // the id of the document in hand

	sending sync.Mutex
	out     *gob.Encoder
}

// listen also ends the process when the server is gone, whatever a script is doing.
func (w *worker) listen() {
	in := gob.NewDecoder(os.Stdin)
	for {
		var o order
		if err := in.Decode(&o); err != nil {
			die(err)
		}
		w.orders <- o
	}
}

func (w *worker) send(r report) {
	w.sending.Lock()
	defer w.sending.Unlock()
	if err := w.out.Encode(r); err != nil {
		die(err)
	}
}

func (w *worker) ask(kind reportKind, text string) order {
	w.send(report{Kind: kind, Text: text})
	return <-w.orders
}

func (w *worker) serve() {
	const restTime = 2 * time.Second
	w.send(report{Kind: ready})
	rest := time.AfterFunc(restTime, debug.FreeOSMemory)
	for o := range w.orders {
		rest.Stop()
		stop := w.watch()
		outcome := w.run(o)
		stop()
		w.send(report{Kind: done, Outcome: &outcome})
		rest.Reset(restTime)
	}
}

// watch checks and reports the memory while a job runs. It also tells the server of a document that takes
// long, for a worker that is killed or runs out of memory has no last word.
func (w *worker) watch() (stop func()) {
	stopped := make(chan struct{})
	go func() {
		ticks := time.NewTicker(10 * time.Millisecond)
		defer ticks.Stop()
		var before, told *string
		var reported int64
		for {
			select {
			case <-stopped:
				return
			case <-ticks.C:
			}
			switch now := w.mapping.Load(); {
			case told != nil && now != told:
				w.send(report{Kind: stuckAt})
				told = nil
			case told == nil && now != nil && now == before:
				w.send(report{Kind: stuckAt, Text: *now})
				told = now
			default:
				before = now
			}
			used, held := measureMemory()
			if used > w.memory {
				die(outOfMemory)
			}
			if held>>20 != reported>>20 {
				w.send(report{Kind: holds, Bytes: held})
				reported = held
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

// measureMemory returns the bytes in use, and those with what is free but not yet given back to the system.
func measureMemory() (used, held int64) {
	const heap = "/memory/classes/heap/"
	samples := []metrics.Sample{{Name: heap + "objects:bytes"}, {Name: heap + "stacks:bytes"}, {Name: heap + "unused:bytes"}, {Name: heap + "free:bytes"}}
	metrics.Read(samples)
	used = int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	return used, used + int64(samples[2].Value.Uint64()+samples[3].Value.Uint64())
}
