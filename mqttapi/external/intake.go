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
	delivery  mqttconn.Delivery
	receipt   string    // its key, if it may have one
	refused   chan bool // gets the outcome of a retry
	returned  bool      // as in its Outcome
	withdrawn bool      // a copy of it is held
}

// receive runs on paho's reader.
func (s *session) receive(d mqttconn.Delivery) {
	isCommand := s.topics.IsCommand(d.Topic())
	if l := s.listing.Load(); l != nil && !isCommand {
		l.add(d)
	}
	// A retained command is a stale copy: it ran when it was published.
	runs := isCommand && !d.Retained()
	if !runs && d.Qos() == 0 {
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
	c := &command{Topic: d.Topic(), Payload: d.Payload(), delivery: d}
	if runs && !s.receipts.issue(c) {
		c.Extra[0].Veto = s.veto
	} else {
		c.Command = transport.Command{} // it does nothing, but is acknowledged in its turn
	}
	c.Sender = c
	s.handler.Handle(&c.Command)
}

// settle holds the refused commands of this connection, and returns those to acknowledge.
func (s *session) settle(outcomes []transport.Outcome) (done []*command) {
	for _, outcome := range outcomes {
		c, tracked := outcome.Command.Sender.(*command)
		if !tracked {
			continue
		}
		switch c.returned = outcome.Returned; {
		case c.delivery.Conn != s.conn:
		case !outcome.Refused && (c.Again || s.held.mayBePassed()):
			done = append(done, c)
		case !c.Again: // it was refused, or the veto has let it change nothing
			s.held.add(c.withdraw())
		}
		if c.Again {
			c.refused <- outcome.Refused
		}
	}
	return done
}

// withdraw takes back any reply to c, and returns the copy that is to run in its place.
func (c *command) withdraw() *command {
	again := *c
	again.Sender, c.withdrawn = &again, true
	return &again
}

// isWithdrawn reports whether m replies to a command that will run again.
func isWithdrawn(m transport.Message) bool {
	if m.To == nil {
		return false
	}
	c, tracked := m.To.Sender.(*command)
	return tracked && c.withdrawn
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

// mayBePassed reports whether a later command may be acknowledged.
func (h *held) mayBePassed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.commands) < maxPassed && !h.dropped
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
		if c.Again, c.refused = true, make(chan bool, 1); c.Extra != nil {
			c.Extra[0].Veto = nil
		}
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
