package embedded

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"mqttdb/access"
)

type sessionRecord struct {
	sessionKey
	Login  string `json:",omitempty"` // access.User.Stamp
	Expiry uint32
	Since  time.Time `json:",omitzero"` // zero while connected
}

type subscriptionRecord struct {
	Session uint64
	terms
	Owed bool
}

type receiptRecord struct {
	Session  uint64
	PacketID uint16
}

type deliveryRecord struct {
	Session, Message uint64
	delivery
}

func (s *session) save(expiry uint32, since time.Time) {
	s.store.put(sessionKind, s.number, sessionRecord{s.key, s.user.Load().Stamp(), expiry, since})
}

func (s *session) saveSubscription(sub *subscription) {
	s.store.put(subscriptionKind, sub.number, subscriptionRecord{s.number, sub.terms, sub.owed})
}

func (s *session) saveDelivery(d *delivery) {
	if s.store == nil {
		return
	}
	if d.number == 0 {
		d.number = s.broker.serial.Add(1)
		s.store.hold(d.message, d.number)
	}
	if d.PacketID != 0 && d.Sent == 0 {
		d.Sent = s.broker.serial.Add(1)
	}
	s.store.put(deliveryKind, d.number, deliveryRecord{s.number, d.message.number, *d})
}

func (s *session) deleteDelivery(d *delivery) {
	if d.number != 0 {
		s.store.delete(deliveryKind, d.number)
		s.store.drop(d.message)
	}
}

// restore opens the store and takes up its sessions and retained messages.
func (b *Broker) restore() (err error) {
	if b.opts.Dir == "" {
		return nil
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if damage := recover(); damage != nil { // which is how bbolt reports a bad page
			err = fmt.Errorf("%v", damage)
		}
		if err != nil {
			b.store.freeze()
			err = fmt.Errorf("cannot read %s: %w (without that file, only clients' sessions and retained messages are lost, no document)",
				storePath(b.opts.Dir), err)
		}
	}()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.routes.Lock()
	defer b.routes.Unlock()
	if b.store, err = openStore(b.opts.Dir, b.log); err != nil {
		return err
	}
	r := restorer{b, map[uint64]*session{}, map[uint64]*message{}}
	if err := b.store.load(r.visit); err != nil {
		return err
	}
	r.finish()
	return nil
}

type restorer struct {
	*Broker
	numbered map[uint64]*session
	messages map[uint64]*message
}

func (r restorer) visit(kind kind, number uint64, value []byte) error {
	r.serial.Store(max(r.serial.Load(), number))
	var wanted bool
	var err error
	switch kind {
	case retainedKind:
		wanted, err = decode(number, value, r.retainedMessage)
	case sessionKind:
		wanted, err = decode(number, value, r.session)
	case subscriptionKind:
		wanted, err = decode(number, value, r.subscription)
	case receiptKind:
		wanted, err = decode(number, value, r.receipt)
	case messageKind:
		wanted, err = decode(number, value, r.message)
	case deliveryKind:
		wanted, err = decode(number, value, r.delivery)
	}
	if err == nil && !wanted {
		r.store.delete(kind, number)
	}
	return err
}

func decode[T any](number uint64, value []byte, use func(uint64, *T) bool) (wanted bool, err error) {
	record := new(T)
	if err := json.Unmarshal(value, record); err != nil {
		return false, err
	}
	return use(number, record), nil
}

func (r restorer) retainedMessage(number uint64, m *message) bool {
	r.replaceRetained(m.Topic, retainedMessage{m, number})
	return true
}

func (r restorer) session(number uint64, record *sessionRecord) bool {
	var user *access.User
	known := record.User == "" && (record.Inside || r.opts.Users == nil)
	if record.User != "" && r.opts.Users != nil {
		user, known = r.opts.Users.Resume(record.User, record.Login)
	}
	if record.Since.IsZero() {
		record.Since = time.Now()
	}
	expired := record.Expiry != forever && time.Since(record.Since) >= seconds(record.Expiry)
	if !known || expired || r.sessions[record.sessionKey] != nil {
		return false
	}
	s := r.newSession(record.sessionKey, number, true)
	s.user.Store(user)
	r.numbered[number] = s
	r.park(s, record.Expiry, record.Since)
	return true
}

func (r restorer) subscription(number uint64, record *subscriptionRecord) bool {
	s := r.numbered[record.Session]
	if s != nil {
		s.addSubscription(record.terms, number, record.Owed)
	}
	return s != nil
}

func (r restorer) receipt(number uint64, record *receiptRecord) bool {
	s := r.numbered[record.Session]
	if s != nil {
		s.awaitRelease(&receipt{number: number, id: record.PacketID, qos: 2, settled: true})
	}
	return s != nil
}

func (r restorer) message(number uint64, m *message) bool {
	m.number, r.messages[number] = number, m
	return true
}

func (r restorer) delivery(number uint64, record *deliveryRecord) bool {
	s, d := r.numbered[record.Session], record.delivery
	d.number, d.message = number, r.messages[record.Message]
	if s == nil || d.message == nil {
		return false
	}
	r.serial.Store(max(r.serial.Load(), d.Sent))
	d.message.holders++
	if d.PacketID == 0 {
		s.push(queued{delivery: d})
	} else {
		s.takeOff(d)
	}
	return true
}

func (r restorer) finish() {
	for _, s := range r.numbered {
		slices.SortFunc(s.inflight, func(a, b delivery) int { return cmp.Compare(a.Sent, b.Sent) })
		if n := len(s.inflight); n > 0 {
			s.lastID = s.inflight[n-1].PacketID
		}
	}
	for number, m := range r.messages {
		if m.holders == 0 {
			r.store.delete(messageKind, number)
		}
	}
}
