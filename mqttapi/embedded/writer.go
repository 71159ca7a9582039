package embedded

import "github.com/mochi-mqtt/server/v2/packets"

// batch is what the writer does next, without a lock.
type batch struct {
	packets  []byte
	tail     blob    // the last packet's payload, if it is too large to copy for each subscriber
	dry      *replay // needs refilling
	mustSave bool
}

const largePayload = 16 << 10

func (b *batch) full() bool { return len(b.packets) > busyBuffer-largePayload-1<<10 || b.tail != "" }

func (b *batch) empty() bool { return len(b.packets) == 0 && b.dry == nil }

func (b *batch) add(d *delivery, version byte, again bool) {
	b.packets = d.appendHeader(b.packets, version, again)
	b.mustSave = b.mustSave || d.QoS == 2
	if payload := d.message.Payload; len(payload) > largePayload {
		b.tail = payload
	} else {
		b.packets = append(b.packets, payload...)
	}
}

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
	for b := s.next(l, buffer[:0]); !b.empty(); b = s.next(l, buffer[:0]) {
		if b.mustSave {
			s.store.sync() // or a kill could make either side take a step of QoS 2 twice
		}
		l.send(b.packets, b.tail)
		if b.dry != nil {
			b.dry.refill()
		}
	}
}

// send passes tail through the room that is left in data. After a failure reading goes on,
// so that a client that sent its last messages and closed at once is heard out.
func (l *link) send(data []byte, tail blob) {
	for len(data)+len(tail) > 0 && !l.broken {
		n := min(len(tail), cap(data)-len(data))
		data, tail = append(data, tail[:n]...), tail[n:]
		_, err := l.Conn.Write(data)
		data, l.broken = data[:0], err != nil
	}
}

// next gathers what can be sent now. If that is nothing, the writer is done.
func (s *session) next(l *link, buffer []byte) batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	var b batch
	if s.link == l && !s.held && !l.broken {
		b = batch{packets: append(buffer, s.answers...), mustSave: s.mustSave}
		s.addResent(&b)
		s.addQueued(&b)
		if s.answers = nil; b.tail == "" {
			b.packets = append(b.packets, s.acks...)
		} else {
			s.answers = s.acks
		}
		s.acks, s.mustSave = nil, false
	}
	s.writing = !b.empty()
	return b
}

func (s *session) addResent(b *batch) {
	for s.resend > 0 && !b.full() && len(s.inflight)-s.resend < s.link.window {
		at := len(s.inflight) - s.resend
		switch d := &s.inflight[at]; {
		case d.Released:
			b.packets, b.mustSave = appendAck(b.packets, packets.Pubrel, d.PacketID, 0), true
			s.resend--
		case s.sendable(d):
			b.add(d, s.link.version, true)
			s.resend--
		default:
			s.land(at)
		}
	}
}

func (s *session) addQueued(b *batch) {
	for s.resend == 0 && s.queue.len() > 0 && !b.full() {
		q := s.queue.first()
		switch r := q.replay; {
		case r == nil:
			if !s.launch(b, q.delivery) {
				return
			}
			s.dequeue()
		case len(r.ready) > 0:
			if !s.launch(b, r.delivery(r.ready[0])) {
				return
			}
			r.ready = r.ready[1:]
		case r.done:
			s.dequeue()
			s.replayed(r.subscription)
		default:
			b.dry = r
			return
		}
	}
}

// launch sends d, or reports false if it has to wait for an acknowledgement.
func (s *session) launch(b *batch, d delivery) bool {
	if d.message.expired() || !s.sendable(&d) {
		s.deleteDelivery(&d)
		return true
	}
	if d.QoS > 0 {
		// Ids are given in turn, so the only one that the next can collide with is the oldest.
		d.PacketID = max(s.lastID+1, 1)
		if n := len(s.inflight); n >= s.link.window || n > 0 && (s.inflight[0].PacketID == d.PacketID || s.inflightSize >= maxInflightSize) {
			return false
		}
		s.lastID = d.PacketID
		s.saveDelivery(&d)
		s.takeOff(d)
	}
	b.add(&d, s.link.version, false)
	return true
}

// sendable checks the rights, unless they are still those that let d into the queue, and the client's largest packet.
func (s *session) sendable(d *delivery) bool {
	user := s.user.Load()
	return (user == d.allowed || s.broker.mayReceive(user, d.message)) && d.packetSize(s.link.version) <= s.link.maxPacket
}
