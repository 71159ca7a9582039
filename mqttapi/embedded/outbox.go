package embedded

import (
	"slices"

	"github.com/mochi-mqtt/server/v2/packets"
)

var errTooFarBehind = packets.Code{Code: packets.ErrQuotaExceeded.Code, Reason: "it fell too far behind"}

// outbox holds what a session is yet to be sent, or to acknowledge.
type outbox struct {
	queue    fifo[queued]
	inflight []delivery // oldest first
	resend   int        // how many of the last in flight this connection has not been sent
	lastID   uint16

	backlog, inflightSize int // bytes in queue and inflight

	answers []byte // SUBACK and the like, which go before messages
	acks    []byte // which go after the messages that are ready

	held     bool // a SUBSCRIBE is under way
	touched  bool // a router will flush
	writing  bool
	mustSave bool // what is about to be sent is a step of QoS 2
}

// queued is a delivery, or a replay that all later ones wait for.
type queued struct {
	delivery
	replay *replay
}

func (q *queued) size() int {
	if q.replay != nil {
		return replayOverhead
	}
	return q.message.size()
}

func (s *session) push(q queued) {
	s.backlog += q.size()
	s.queue.push(q)
}

func (s *session) dequeue() queued {
	q := s.queue.pop()
	s.backlog -= q.size()
	return q
}

// enqueue reports whether the caller has to flush.
func (s *session) enqueue(d delivery) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.QoS == 0 && s.link == nil || !s.hasRoom(d.message.size()) {
		return false
	}
	if d.QoS > 0 {
		s.saveDelivery(&d)
	}
	s.push(queued{delivery: d})
	first := !s.touched
	s.touched = true
	return first
}

// hasRoom ends the session if it has none: no message is ever skipped.
func (s *session) hasRoom(size int) bool {
	if s.backlog+len(s.answers)+len(s.acks)+size > s.broker.limits.backlog {
		s.abandon(errTooFarBehind)
	}
	return !s.lost.Load()
}

func (s *session) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touched = false
	s.wake()
}

// answer sends a packet ahead of the queue.
func (s *session) answer(packet []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasRoom(len(packet)) {
		s.answers = append(s.answers, packet...)
	}
	s.held = false
	s.wake()
}

// hold sends nothing until the next answer.
func (s *session) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = true
}

func (s *session) ack(kind byte, id uint16, code byte) {
	if s.hasRoom(0) {
		s.acks = appendAck(s.acks, kind, id, code)
		s.mustSave = s.mustSave || kind != packets.Puback
	}
}

// acknowledged takes a client's PUBACK, PUBREC or PUBCOMP.
func (s *session) acknowledged(kind byte, id uint16, code byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wake()
	at := slices.IndexFunc(s.inflight, func(d delivery) bool { return d.PacketID == id })
	if kind == packets.Pubrec && code < packets.ErrUnspecifiedError.Code {
		if at >= 0 {
			s.inflight[at].Released = true
			s.saveDelivery(&s.inflight[at])
		}
		s.ack(packets.Pubrel, id, 0)
	} else if at >= 0 {
		s.land(at)
	}
}

func (s *session) takeOff(d delivery) {
	s.inflight = append(s.inflight, d)
	s.inflightSize += d.message.size()
}

// land takes a delivery out of flight.
func (s *session) land(at int) {
	s.inflightSize -= s.inflight[at].message.size()
	s.deleteDelivery(&s.inflight[at])
	if at >= len(s.inflight)-s.resend {
		s.resend--
	}
	copy(s.inflight[1:], s.inflight[:at]) // it is nearly always the first
	s.inflight[0] = delivery{}
	if s.inflight = s.inflight[1:]; len(s.inflight) == 0 {
		s.inflight = nil
	}
}

func (s *session) connected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link != nil
}

// served reports whether l has been sent everything and has acknowledged it, or never will be.
func (s *session) served(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link != l || s.queue.len()+len(s.inflight) == 0 && !s.writing
}

func (s *session) attach(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link, s.resend = l, len(s.inflight)
	s.wake()
}

// detach keeps what the next connection is owed, and returns the answers that only l can use.
func (s *session) detach(l *link) []byte {
	s.mu.Lock()
	s.link, s.receipts = nil, fifo[*receipt]{}
	s.mu.Unlock()
	l.writer.Wait()

	s.mu.Lock()
	unsent, mustSave := slices.Concat(s.answers, s.acks), s.mustSave
	s.answers, s.acks, s.held, s.mustSave = nil, nil, false, false
	var replays []*replay
	for range s.queue.len() {
		if q := s.dequeue(); q.replay != nil { // it begins again next time, rather than hold on to an old state
			replays = append(replays, q.replay)
		} else if q.QoS > 0 {
			s.push(q)
		}
	}
	s.mu.Unlock()
	for _, r := range replays {
		r.close()
	}
	if mustSave {
		s.store.sync()
	}
	return unsent
}

func (s *session) clearOutbox() {
	for _, q := range s.queue.all() {
		s.deleteDelivery(&q.delivery)
	}
	for _, d := range s.inflight {
		s.deleteDelivery(&d)
	}
	s.outbox = outbox{}
}
