package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"mqttdb/archive/sink"
)

const (
	expireInterval = time.Minute
	saveInterval   = 250 * time.Millisecond
)

// pipeline is a running archiver. For each batch it writes the sink, publishes, writes the dead
// letters and only then saves the cursor, so a crash at any step repeats the batch and loses nothing.
type pipeline struct {
	job
	source     source
	sink       sink.Sink
	forwarder  *forwarder
	healthPort net.Listener

	states stateLog
	state  state
	saved  time.Time
	ahead  *screened // the batch after the one that is being written
	// waitingSince is no later than the arrival of any record that waits. It is zero while none does.
	waitingSince time.Time
	expiry       *time.Ticker
}

// open prepares an archiver and opens its source. Whatever can wait for the sink is left to run.
func open(a Archiver, stateDir string, opts Options) (_ *pipeline, err error) {
	p := &pipeline{Archiver: a, log: throttle(opts.Logger.With("archiver", a.Name))}
	if stateDir != "" {
		p.folder = folder(filepath.Join(stateDir, a.Name))
	}
	p.states.folder = p.folder
	saved, err := p.states.load()
	if err != nil {
		return nil, err
	}
	p.state = saved
	if kind := fmt.Sprintf("%T", a.Sink); kind != p.state.SinkKind {
		p.state.SinkKind, p.state.Checkpoint = kind, nil
	}
	p.state.ClientID = cmp.Or(p.state.ClientID, newClientID())
	p.Source.ClientID = cmp.Or(p.Source.ClientID, p.state.ClientID)
	own := opts.DB != nil && database(opts.Name).serves(a.Source)
	p.progress.status = Status{Name: a.Name, Connected: own}
	if p.sink, err = a.Sink.New(sink.Env{Name: a.Name, StateDir: string(p.folder), Logger: p.log}); err != nil {
		return nil, err
	}
	if p.forwarder, err = p.newForwarder(opts); err != nil {
		return nil, err
	}
	if p.healthPort, err = a.Heartbeat.listen(); err != nil {
		return nil, fmt.Errorf("opening the health port: %w", err)
	}
	if own {
		p.source, p.state.Cursor, err = p.openChangeLog(opts)
	}
	// Saving only what is new lets the server start on a full disk.
	if p.progress.advance(p.state); err == nil && (p.state.Cursor != saved.Cursor || saved.ClientID == "") {
		err = p.save(p.state)
	}
	if err == nil && !own {
		p.source, err = p.openMQTT(opts)
	}
	if err != nil {
		p.abandon()
		return nil, err
	}
	return p, nil
}

func (p *pipeline) openMQTT(opts Options) (source, error) {
	from, err := p.newSubscriber(opts)
	if err != nil {
		return nil, err
	}
	if p.folder != "" {
		return openSpooled(from, p.state.Cursor)
	}
	p.Flush = 0 // the broker sends no more while it waits for acknowledgements
	from.connect()
	return direct{from}, nil
}

// abandon closes a pipeline that will not run.
func (p *pipeline) abandon() {
	if p.healthPort != nil {
		_ = p.healthPort.Close()
	}
	if p.source != nil {
		_ = p.source.close()
	}
}

// newClientID keeps to the 23 letters and digits that every broker must take.
func newClientID() string { return "mqttdb" + rand.Text()[:17] }

func (p *pipeline) status() Status {
	status, at := p.progress.read()
	status.Lag, _ = p.source.backlog(at)
	return status
}

// run archives until running ends, and then what is left for as long as Drain allows.
// Its error is what made the archiver stop before that.
func (p *pipeline) run(running context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(running))
	defer cancel()
	defer context.AfterFunc(running, func() {
		select {
		case <-time.After(p.Drain):
			cancel()
		case <-ctx.Done():
		}
	})()

	err := p.work(running, ctx)
	if errors.Is(err, errStopped) {
		err = nil
	} else if err != nil {
		p.log.Error("stopped", "error", err)
	}
	p.forwarder.close()
	if err := errors.Join(p.source.close(), p.sink.Close()); err != nil {
		p.log.Warn("closing failed", "error", err)
	}
	p.progress.stop(err)
	return err
}

func (p *pipeline) work(running, ctx context.Context) error {
	if err := p.retry(running, writing, p.openSink); err != nil {
		return err
	}
	if err := p.commit(running, p.state); err != nil {
		return err
	}
	p.expiry = time.NewTicker(expireInterval)
	defer p.expiry.Stop()
	p.expire()

	p.waitingSince = time.Now().Add(-p.Flush)
	for p.await(running) {
		if err := p.step(running, ctx); err != nil {
			return err
		}
	}
	p.source.stop()
	for ctx.Err() == nil {
		if waiting, _ := p.source.backlog(p.state.Cursor); waiting == 0 {
			break
		}
		if err := p.step(running, ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) openSink() error {
	checkpoint, err := p.sink.Open(p.state.Checkpoint)
	if err == nil {
		p.state.Checkpoint = checkpoint
	}
	return err
}

// await reports true when a batch is full or due, and false once running has ended.
func (p *pipeline) await(running context.Context) bool {
	var flush <-chan time.Time
	for running.Err() == nil {
		p.expireIfDue()
		waiting, more := p.source.backlog(p.state.Cursor)
		switch {
		case waiting == 0:
			p.waitingSince = time.Time{}
		case waiting >= uint64(p.Batch) || p.source.full():
			return true
		case flush == nil:
			p.waitingSince = cmp.Or(p.waitingSince, time.Now())
			flush = time.After(time.Until(p.waitingSince.Add(p.Flush)))
		}
		select {
		case <-flush:
			return true
		case <-more:
		case <-p.expiry.C:
			p.expire()
		case <-running.Done():
		}
	}
	return false
}

func (p *pipeline) expireIfDue() {
	select {
	case <-p.expiry.C:
		p.expire()
	default:
	}
}

func (p *pipeline) expire() {
	if err := p.sink.Expire(time.Now()); err != nil {
		p.log.Warn("old files could not be removed", "error", err)
	}
}
