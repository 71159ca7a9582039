package embedded

import "github.com/mochi-mqtt/server/v2/packets"

// wake starts the writer, under s.mu. It runs only while there is something to send,
// so an idle connection has none.
func (s *session) wake() {
	if s.link == nil || s.writing || s.held || len(s.answers)+len(s.acks)+s.queue.len()+s.resend == 0 {
		return
	}
	s.writing = true
	s.link.writer.Add(1)
	go s.write(s.link)
}

func (s *session) write(l *link) {
	defer l.writer.Done()
	buffer := buffers.Get().(*[busyBuffer]byte)
	defer buffers.Put(buffer)
	for {
		out, dry, mustSave := s.next(l, buffer[:0])
		if mustSave {
			s.store.sync() // or a kill could make either side take the step twice
		}
		if len(out) > 0 {
			if _, err := l.Conn.Write(out); err != nil {
				// Reading goes on: a client that sent its last messages and closed at once is heard out.
				l.broken = true
			}
		}
		if dry != nil {
			dry.refill()
		} else if len(out) == 0 {
			return
		}
	}
}

// next encodes what can be sent now, and names a replay that needs refilling. With neither, the writer is done.
func (s *session) next(l *link, out []byte) (_ []byte, dry *replay, mustSave bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == l && !s.held && !l.broken {
		out = append(out, s.answers...)
		out, dry = s.appendQueue(s.appendResent(out))
		out = append(out, s.acks...)
		mustSave = s.mustSave
		s.answers, s.acks, s.mustSave = nil, nil, false
	}
	s.writing = len(out) > 0 || dry != nil
	return out, dry, mustSave
}

// batchSize leaves room in the buffer for one more message of a usual size.
const batchSize = busyBuffer - 8<<10

func (s *session) appendResent(out []byte) []byte {
	for s.resend > 0 && len(out) < batchSize && len(s.inflight)-s.resend < s.link.window {
		at := len(s.inflight) - s.resend
		switch d := &s.inflight[at]; {
		case d.Released:
			out = appendAck(out, packets.Pubrel, d.PacketID, 0)
		case s.sendable(d):
			out = d.appendPublish(out, s.link.version, true)
		default:
			s.land(at)
			continue
		}
		s.resend--
		s.mustSave = s.mustSave || s.inflight[at].QoS == 2
	}
	return out
}

func (s *session) appendQueue(out []byte) (_ []byte, dry *replay) {
	for s.resend == 0 && s.queue.len() > 0 && len(out) < batchSize {
		q := s.queue.first()
		r := q.replay
		switch {
		case r == nil:
			if !s.windowOpen(q.QoS) {
				return out, nil
			}
			out = s.appendDelivery(out, s.queue.pop().delivery)
		case len(r.ready) > 0:
			d := r.delivery(r.ready[0])
			if !s.windowOpen(d.QoS) {
				return out, nil
			}
			r.ready = r.ready[1:]
			s.backlog += d.message.size()
			out = s.appendDelivery(out, d)
		case r.done:
			s.queue.pop()
			s.backlog -= replayOverhead
			s.replayed(r.subscription)
		default:
			return out, r
		}
	}
	return out, nil
}

// windowOpen reports whether the client takes another message. Ids are given in turn, so the
// only one that the next can collide with is the oldest.
func (s *session) windowOpen(qos byte) bool {
	return qos == 0 || len(s.inflight) == 0 || len(s.inflight) < s.link.window && s.inflight[0].PacketID != s.nextID()
}

func (s *session) nextID() uint16 { return max(s.lastID+1, 1) }

func (s *session) appendDelivery(out []byte, d delivery) []byte {
	if d.message.expired() || !s.sendable(&d) {
		s.forget(&d)
		return out
	}
	if d.QoS == 0 {
		s.forget(&d)
	} else {
		s.lastID = s.nextID()
		d.PacketID = s.lastID
		s.saveDelivery(&d)
		s.inflight = append(s.inflight, d)
		s.mustSave = s.mustSave || d.QoS == 2
	}
	return d.appendPublish(out, s.link.version, false)
}

// sendable checks the rights again, which may have changed while d waited, and the client's largest packet.
func (s *session) sendable(d *delivery) bool {
	return s.mayReceive(d.message) && d.packetSize(s.link.version) <= s.link.maxPacket
}
