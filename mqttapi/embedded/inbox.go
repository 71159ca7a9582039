package embedded

import (
	"github.com/mochi-mqtt/server/v2/packets"
)

// inbox acknowledges a client's messages in the order of their arrival, although a plain
// message is done with at once and a command only after its commit.
type inbox struct {
	receipts   fifo[*receipt]
	unreleased map[uint16]*receipt // at QoS 2, until PUBREL
}

// receipt is the acknowledgement that a message is owed.
type receipt struct {
	number  uint64 // of its record, if it has one
	id      uint16
	qos     byte
	code    byte
	settled bool
}

// expect puts a message in line for its acknowledgement. It returns nil for a QoS 2 message
// that has come before, which gets the first one's answer.
func (s *session) expect(id uint16, qos byte) *receipt {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.unreleased[id]; first != nil && qos == 2 {
		s.receipts.push(first)
		s.sendReceipts()
		s.wake()
		return nil
	}
	rc := &receipt{id: id, qos: qos}
	s.receipts.push(rc)
	if qos == 2 {
		s.awaitRelease(rc)
	}
	return rc
}

func (s *session) awaitRelease(rc *receipt) {
	if s.unreleased == nil {
		s.unreleased = map[uint16]*receipt{}
	}
	s.unreleased[rc.id] = rc
}

// settle gives a receipt its answer. The caller flushes.
func (s *session) settle(rc *receipt, code packets.Code) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rc.settled, rc.code = true, code.Code
	switch {
	case rc.qos < 2 || s.unreleased[rc.id] != rc:
	case isFailure(code):
		delete(s.unreleased, rc.id)
	case s.store != nil:
		rc.number = s.broker.serial.Add(1)
		s.store.put(receiptKind, rc.number, receiptRecord{s.number, rc.id})
	}
	s.sendReceipts()
}

func (s *session) sendReceipts() {
	for s.receipts.len() > 0 && (*s.receipts.first()).settled {
		rc := s.receipts.pop()
		code := rc.code
		if code != 0 && s.link.version < 5 {
			// MQTT 3 cannot say no. What may succeed later stays with its sender, unacknowledged.
			if code != packets.ErrNotAuthorized.Code {
				continue
			}
			code = 0
		}
		if rc.qos == 2 {
			s.ack(packets.Pubrec, rc.id, code)
		} else {
			s.ack(packets.Puback, rc.id, code)
		}
	}
}

// released takes a PUBREL.
func (s *session) released(id uint16) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rc := s.unreleased[id]; rc != nil {
		s.store.delete(receiptKind, rc.number)
		delete(s.unreleased, id)
	}
	s.ack(packets.Pubcomp, id, 0)
	s.wake()
}

func (s *session) clearInbox() {
	for _, rc := range s.unreleased {
		s.store.delete(receiptKind, rc.number)
	}
	s.inbox = inbox{}
}
