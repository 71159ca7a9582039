// Package soak writes to a real server through every interface while it does that server harm,
// and then holds the store, the views, the retained topics and the archives to a plain model.
//
// Every write is unlike any other. The JSON Lines archive therefore shows which ones ran, and in what
// order. The model, which shares no code with the server, says what each must have come to.
package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"mqttdb/internal/child"
)

// auditEvery is in lives of the server. Later writes would cover up a stale topic or view.
const auditEvery = 15

// Options describe a run.
type Options struct {
	Binary   string
	External bool   // on a mosquitto, not on the embedded broker
	Seed     uint64 // of the writes and the faults; how they interleave is up to the machine
	Kills    int
	Limit    time.Duration // after which the kills end anyway
	Patience time.Duration // for the server to catch up; by default enough for an archiver's longest back-off
}

type soak struct {
	rig
	traffic   traffic
	random    *rand.Rand
	startTime time.Duration // the last one
	kills     int
	counts    map[string]int
}

// Run prints what it has done, and returns the first broken promise.
func Run(ctx context.Context, out io.Writer, opts Options) (err error) {
	if opts.Binary, err = exec.LookPath(opts.Binary); err != nil {
		return err
	}
	if opts.Binary, err = filepath.Abs(opts.Binary); err != nil {
		return err
	}
	opts.Patience = cmp.Or(opts.Patience, 2*child.Patience)
	s := &soak{Options: opts, random: rand.New(rand.NewPCG(opts.Seed, 0)), counts: map[string]int{}}
	if s.journal, err = os.CreateTemp("", "soak*.log"); err != nil {
		return err
	}
	if err = s.build(); err == nil {
		err = s.run(ctx)
	}
	s.close()
	if !s.mounted {
		fmt.Fprintln(out, "mounting a tmpfs is not allowed here, so the disk was not filled")
	}
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Fprintf(out, "%8d %s\n", s.counts[name], name)
	}
	if err = errors.Join(err, s.journal.Close()); err != nil {
		return fmt.Errorf("seed %d, after %d kills: %w\nthe faults and the server's log are in %s", s.Seed, s.kills, err, s.journal.Name())
	}
	fmt.Fprintf(out, "seed %d, %d kills: nothing is lost or doubled, and everything agrees\n", s.Seed, s.kills)
	return os.Remove(s.journal.Name())
}

func (s *soak) run(ctx context.Context) (err error) {
	if s.startTime, err = s.start(); err != nil {
		return err
	}
	if err := s.defineViews(); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s.traffic.heard = map[version]bool{}
	s.traffic.fail = func(err error) {
		if err != nil {
			fail(err)
		}
	}
	s.traffic.newEra()
	go (&watcher{traffic: &s.traffic, newest: map[string]publishedView{}}).run(ctx, s.toMQTT.Addr)
	if err := s.underTraffic(ctx); err != nil {
		return err
	}
	return cmp.Or(s.conclude(), context.Cause(ctx))
}

// underTraffic kills the server again and again, and leaves it dead.
func (s *soak) underTraffic(ctx context.Context) error {
	writers, hangUp := s.traffic.writers(&s.rig)
	defer hangUp()
	var running sync.WaitGroup
	defer running.Wait()
	writing, stop := context.WithCancel(ctx)
	defer stop()
	for _, w := range writers {
		running.Go(func() { w.run(writing) })
	}
	err := s.end()
	deadline := time.Now().Add(s.Limit)
	for life := 1; err == nil && s.kills < s.Kills && time.Now().Before(deadline); life++ {
		err = cmp.Or(s.excuse(s.live(life%auditEvery == 0)), context.Cause(ctx))
	}
	return err
}

// audit rests the writers until all agrees.
func (s *soak) audit() error {
	s.traffic.newEra()
	s.traffic.gate.Lock()
	defer s.traffic.gate.Unlock()
	s.counts["audits"]++
	return cmp.Or(s.restoreSinks(), s.eventually(func() error {
		_, _, err := s.agree()
		return err
	}))
}

// conclude starts the server after the last kill, and checks all that has happened.
func (s *soak) conclude() error {
	if err := s.restoreSinks(); err != nil {
		return err
	}
	if _, err := s.start(); err != nil {
		return err
	}
	if err := cmp.Or(s.audit(), s.eventually(s.archiversCaughtUp), s.checkTiers(), s.kill("at rest")); err != nil {
		return err
	}
	// With nothing left to run, all must agree as soon as the server is ready.
	if _, err := s.start(); err != nil {
		return err
	}
	stored, rev, err := s.agree()
	if err != nil {
		return fmt.Errorf("right after a start: %w", err)
	}
	history, err := s.history()
	if err != nil {
		return err
	} else if len(history) != rev {
		return fmt.Errorf("the history ends at rev %d, and the database at %d", len(history), rev)
	}
	docs, err := s.traffic.replay(history)
	if err != nil {
		return err
	}
	s.counts["changes"], s.counts["commands of the client"] = rev, int(s.traffic.commands.Load())
	for _, w := range s.traffic.writes {
		s.counts["writes "+string(w.outcome)]++
	}
	return cmp.Or(same("the stored documents", stored, docs), s.checkArchives(history))
}
