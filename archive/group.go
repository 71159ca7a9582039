package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/gofrs/flock"

	"mqttdb/archive/sink"
	"mqttdb/db"
	"mqttdb/internal/mqttconn"
)

const defaultName = "$db"

// Options are the surroundings of a set of archivers.
type Options struct {
	Logger *slog.Logger
	// Name is that of the database, "$db" by default.
	Name string
	// DB is the database, if the archivers run inside its server. It needs a StateDir.
	DB *db.DB
	// Home leads to the database's broker, for a connection that names none.
	Home mqttconn.Options
	// Announce, if set, is called with the status of each archiver at the start and after it has changed.
	// Otherwise the status is published on Home.
	Announce func(Status)
}

// Group is a set of running archivers.
type Group struct {
	pipelines []*pipeline
	lock      *flock.Flock

	stopWork, stopWatching context.CancelFunc
	working, watching      sync.WaitGroup
	failures               []error
}

// Start opens the archivers and runs them until Stop. It does not wait for a broker or a sink.
// Call it before the database takes requests or trims its log.
func Start(config Config, opts Options) (*Group, error) {
	opts.Name, opts.Logger = cmp.Or(opts.Name, defaultName), cmp.Or(opts.Logger, slog.Default())
	home, err := config.home(opts)
	if err := cmp.Or(config.Validate(), err); err != nil {
		return nil, err
	}
	g := &Group{stopWork: func() {}, stopWatching: func() {}}
	if len(config.Archivers) == 0 {
		return g, nil
	}
	if err := g.open(config, opts); err != nil {
		for _, p := range g.pipelines {
			p.abandon()
		}
		g.unlock()
		return nil, err
	}

	var running, watching context.Context
	running, g.stopWork = context.WithCancel(context.Background())
	watching, g.stopWatching = context.WithCancel(context.Background())
	g.failures = make([]error, len(g.pipelines))
	for i, p := range g.pipelines {
		g.working.Go(func() {
			if err := p.run(running); err != nil {
				g.failures[i] = fmt.Errorf("archiver %q: %w", p.Name, err)
			}
		})
		if p.Heartbeat.URL != "" {
			g.watching.Go(func() { p.beat(watching) })
		}
		if p.healthPort != nil {
			g.watching.Go(func() { p.serveHealth(watching) })
		}
	}
	if opts.Announce != nil {
		g.watching.Go(func() { g.announce(watching, opts.Announce) })
	} else if home != nil {
		g.watching.Go(func() { g.announceOn(watching, home, opts) })
	}
	return g, nil
}

// home returns the database's broker. There need be none if no archiver falls back on it.
func (c Config) home(opts Options) (*mqttconn.Broker, error) {
	if opts.Home.URL != "" {
		opts.Home.ClientID = newClientID()
		return mqttconn.New(opts.Home)
	}
	for i, a := range c.Archivers {
		if a.Source.Broker == "" && (opts.DB == nil || !database(opts.Name).serves(a.Source)) {
			return nil, c.errorAt(i, false, sink.BadKey("source.broker", "must be set, as no --url is given"))
		}
		if a.Publish != nil && a.Publish.Broker == "" {
			return nil, c.errorAt(i, false, sink.BadKey("publish.broker", "must be set, as no --url is given"))
		}
	}
	return nil, nil
}

func (g *Group) open(config Config, opts Options) (err error) {
	if config.StateDir != "" {
		if g.lock, err = lock(config.StateDir); err != nil {
			return err
		}
	}
	for _, a := range config.Archivers {
		p, err := open(a, config.StateDir, opts)
		if err != nil {
			return fmt.Errorf("archiver %q: %w", a.Name, err)
		}
		g.pipelines = append(g.pipelines, p)
	}
	return nil
}

func (g *Group) unlock() {
	if g.lock != nil {
		_ = g.lock.Close() // the end of the process releases it too
	}
}

// Statuses returns the status of each archiver, in the order of the configuration.
func (g *Group) Statuses() []Status {
	statuses := make([]Status, len(g.pipelines))
	for i, p := range g.pipelines {
		statuses[i] = p.status()
	}
	return statuses
}

// Stop drains the archivers and announces them as stopped. What is left waits on disk.
func (g *Group) Stop() {
	g.stopWork()
	g.working.Wait()
	g.stopWatching()
	g.watching.Wait()
	g.unlock()
}

// Run runs the archivers until ctx ends. If all of them stop before that, it returns their errors.
func Run(ctx context.Context, config Config, opts Options) error {
	g, err := Start(config, opts)
	if err != nil {
		return err
	}
	defer g.Stop()
	defer context.AfterFunc(ctx, g.stopWork)()
	g.working.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return errors.Join(g.failures...)
}
