package external

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/internal/mqttconn"
	"mqttdb/mqttapi/transport"
)

// maxSlashes is the most that mosquitto takes in a topic. It drops a client that sends more.
const maxSlashes = 200

var errStopping = errors.New("the database is stopping")

// session is one connection to the broker.
type session struct {
	*Client
	conn     *mqttconn.Conn
	office   office
	outbox   *outbox
	receipts receipts
	held     held
	veto     func() error            // of held, bound once
	listing  atomic.Pointer[listing] // set while the broker's retained messages are read

	state, said string // connected, as the database has it and as the broker does; the sender's own

	agreed    atomic.Bool // the broker is up to date but for the outbox
	sentRev   atomic.Uint64
	finishing chan struct{}
	ended     chan struct{}
}

func newSession(c *Client, conn *mqttconn.Conn) *session {
	s := &session{
		Client: c, conn: conn, office: c.office, outbox: newOutbox(),
		receipts:  receipts{db: c.db, epoch: c.office.epoch, due: make(chan struct{}, 1)},
		finishing: make(chan struct{}), ended: make(chan struct{}),
	}
	s.veto = s.held.veto
	return s
}

// serve is the sender. It returns nil only after finish, once all has been sent.
func (s *session) serve(ctx context.Context) (err error) {
	var helpers sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			s.conn.Drop(err)
		}
		cancel()
		helpers.Wait()
		s.outbox.setOpen(false)
		s.sizes.connectionEnded()
		s.lastServed = time.Now()
		close(s.ended)
	}()
	defer context.AfterFunc(s.office.term, func() { s.conn.Drop(errDeposed) })()

	if err := s.begin(ctx); err != nil {
		return err
	}
	state := s.openOutbox()
	signal(s.opened)
	helpers.Go(func() { s.retireReceipts(ctx) })
	helpers.Go(func() { s.retryHeld(ctx) })
	helpers.Go(func() { s.releaseDeletions(ctx) })
	if err := s.conn.Subscribe(ctx, 1, s.topics.CommandFilters()...); err != nil {
		return s.explain(err)
	}
	for {
		if err := s.reconcile(ctx, state); err != nil {
			return err
		}
		if behind, err := s.forward(ctx); !behind {
			return err
		}
		s.log.Warn("the broker has fallen far behind: skipping to the newest state, without the waiting replies")
		s.agreed.Store(false)
		if err := s.say(ctx, transport.NotReady); err != nil {
			return err
		}
		state = s.openOutbox()
	}
}

// begin prepares for commands. Until then the reader may be held up, so it cannot wait for the broker.
func (s *session) begin(ctx context.Context) error {
	if err := s.say(ctx, transport.NotReady); err != nil {
		return s.explain(err)
	}
	select {
	case <-s.ready.Done():
	case <-s.conn.Done():
		return s.explain(s.conn.Err())
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	return s.receipts.load(ctx, s.conn.Resumed)
}

// forward empties the outbox until the session finishes, fails, or has fallen behind.
// The first time that it has done so, the broker agrees with the store.
func (s *session) forward(ctx context.Context) (behind bool, err error) {
	var next batch
	for last := false; ; {
		var open bool
		next, open = s.outbox.take(next)
		if err := s.sendBatch(ctx, next); err != nil || !open {
			return err == nil, err
		}
		if last {
			return false, s.sayGoodbye(ctx)
		}
		if !s.agreed.Swap(true) {
			s.lastLoss = ""
			s.log.Info("connected, and the broker is up to date", "broker", s.broker)
		}
		if s.state != transport.Gone {
			if err := s.say(ctx, s.state); err != nil {
				return false, err
			}
		}
		select {
		case <-s.outbox.filled:
		case <-s.finishing:
			last = true
		case <-s.conn.Done():
			return false, s.conn.Err()
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// sendBatch acknowledges last if it may, so that a read whose answer is lost comes again.
func (s *session) sendBatch(ctx context.Context, b batch) error {
	if slices.ContainsFunc(b.done, func(c *command) bool { return c.returned }) {
		s.acknowledge(b.done)
		b.done = nil
	}
	for _, m := range b.messages {
		if err := s.send(ctx, m); err != nil {
			return err
		}
	}
	s.acknowledge(b.done)
	return nil
}

func (s *session) acknowledge(commands []*command) {
	for _, c := range commands {
		c.delivery.Ack()
	}
	s.receipts.acknowledged(commands)
}

func (s *session) send(ctx context.Context, m transport.Message) error {
	if m.Topic == s.rev { // all that it vouches for has gone before it
		rev, _ := strconv.ParseUint(m.Payload, 10, 64)
		s.sentRev.Store(rev)
	}
	s.outbox.sent.Add(1)
	switch {
	case m.Topic == s.connected: // it waits until the broker is up to date
		s.state = m.Payload
		return nil
	case len(m.Topic) > maxSlashes && strings.Count(m.Topic, "/") > maxSlashes:
		s.log.Warn("a topic with too many levels for a broker is left out", "topic", m.Topic[:maxSlashes])
		return nil
	}
	return s.publish(ctx, mqttconn.Message{Topic: m.Topic, Payload: m.Payload, QoS: 1, Retain: m.Retain})
}

// say publishes connected, unless the broker has that state from us already.
func (s *session) say(ctx context.Context, state string) error {
	if state == s.said {
		return nil
	}
	s.said = state
	return s.conn.Publish(ctx, s.status(state))
}

func (s *session) sayGoodbye(ctx context.Context) error {
	if err := s.say(ctx, transport.Gone); err != nil {
		return err
	}
	return s.receipts.retire(ctx, s.conn)
}

// finish lets the sender empty the outbox, if there is hope of that before ctx ends.
// Otherwise it drops the connection, and the will says that the database is gone.
func (s *session) finish(ctx context.Context) {
	close(s.finishing)
	if s.agreed.Load() {
		select {
		case <-s.ended:
			return
		case <-ctx.Done():
		}
	}
	s.conn.Drop(errStopping)
}
