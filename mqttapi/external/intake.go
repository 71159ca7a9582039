package external

import (
	"context"
	"errors"
	"sync"
	"time"

	"mqttdb/internal/fault"
	"mqttdb/internal/mqttconn"
	"mqttdb/mqttapi/transport"
)

const (
	retryEvery   = time.Second
	maxHeldBytes = 64 << 20
	// maxPassed is how many held commands a later one may pass, as a read does. mosquitto 2.0.11 sends
	// more than its window of 20, and an acknowledgement beyond that lets a new message jump its queue.
	maxPassed = 20
)

// command is one that the broker waits to have acknowledged.
type command struct {
	transport.Command
	delivery mqttconn.Delivery
	receipt  string    // its key, if it may have one
	refused  chan bool // gets the outcome of a retry
	returned bool      // as in its Outcome
}

// receive runs on paho's reader.
func (s *session) receive(d mqttconn.Delivery) {
	isCommand := s.topics.IsCommand(d.Topic())
	if l := s.listing.Load(); l != nil && !isCommand {
		l.add(d)
	}
	// A retained command is a stale copy: it ran when it was published.
	if !isCommand || d.Retained() {
		s.skip(&command{delivery: d})
		return
	}
	s.handling.Lock()
	defer s.handling.Unlock()
	if !s.retry() {
		return
	}
	if d.Qos() == 0 {
		s.handler.Handle(&transport.Command{Topic: d.Topic(), Payload: d.Payload(), Extra: s.office.fence})
		return
	}
	c := &command{Command: transport.Command{Topic: d.Topic(), Payload: d.Payload()}, delivery: d}
	c.Sender = c
	if s.receipts.issue(c) {
		s.skip(c)
		return
	}
	if s.held.count() >= maxPassed {
		s.held.add(c)
		return
	}
	c.Extra[0].Veto = s.veto
	s.handler.Handle(&c.Command)
}

// skip acknowledges a message without running it.
func (s *session) skip(c *command) {
	if c.delivery.Qos() > 0 {
		s.outbox.put(nil, []*command{c})
	}
}

// settle holds the refused commands of this connection, and returns those to acknowledge.
func (s *session) settle(outcomes []transport.Outcome) (done []*command) {
	for _, outcome := range outcomes {
		c, tracked := outcome.Command.Sender.(*command)
		switch {
		case !tracked:
			continue
		case c.Again:
			c.refused <- outcome.Refused
		case outcome.Refused && c.delivery.Conn == s.conn:
			s.held.add(c)
		}
		if !outcome.Refused && c.delivery.Conn == s.conn {
			c.returned = outcome.Returned
			done = append(done, c)
		}
	}
	return done
}

// held is the commands that were refused, oldest first. A broker delivers them again only on
// a new connection, and soon delivers nothing else, so they are tried again from here.
type held struct {
	mu       sync.Mutex
	commands []*command
	bytes    int
	dropped  bool // some did not fit, and are left to the broker
}

func (h *held) add(c *command) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dropped = h.dropped || h.bytes > maxHeldBytes; !h.dropped {
		h.commands, h.bytes = append(h.commands, c), h.bytes+len(c.Topic)+len(c.Payload)
	}
}

func (h *held) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.commands)
}

// veto refuses a write that would overtake a held one, because it is smaller or has come just as
// there was room again. Refusals are held before the next commit begins, so none slips through.
func (h *held) veto() error {
	if c, dropped := h.oldest(); c != nil || dropped {
		return fault.New(fault.Unavailable, "writes are refused: an earlier command that was refused has yet to run")
	}
	return nil
}

// oldest returns nil if none is left.
func (h *held) oldest() (c *command, dropped bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.commands) > 0 {
		c = h.commands[0]
	}
	return c, h.dropped
}

func (h *held) removeOldest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bytes -= len(h.commands[0].Topic) + len(h.commands[0].Payload)
	h.commands[0], h.commands = nil, h.commands[1:]
}

// retry runs the held commands until one is refused again. It comes before each new command,
// so that an old write does not land on top of a newer one. It reports whether to go on.
func (s *session) retry() bool {
	for s.intake.Err() == nil {
		c, dropped := s.held.oldest()
		if c == nil {
			if dropped {
				s.conn.Drop(errors.New("writes are accepted again, and a new connection fetches the refused ones"))
			}
			return !dropped
		}
		c.Again, c.refused, c.Extra[0].Veto = true, make(chan bool, 1), nil
		s.handler.Handle(&c.Command)
		if <-c.refused {
			return true
		}
		s.held.removeOldest()
	}
	return false
}

func (s *session) retryHeld(ctx context.Context) {
	for pause(ctx, retryEvery) {
		s.handling.Lock()
		s.retry()
		s.handling.Unlock()
	}
}

// pause reports whether ctx has lasted for that long.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
