package embedded

import (
	"encoding/binary"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/internal/wildcard"
)

// subscription is one filter of a session.
type subscription struct {
	terms
	session *session
	number  uint64
	place   int // in its group, under Broker.routes

	// Under session.mu.
	owed    bool // its retained messages have not all been sent
	removed bool
}

// terms are what the client asked for.
type terms struct {
	Filter            string
	Identifier        blob `json:",omitempty"` // as an encoded property
	QoS               byte
	NoLocal           bool
	RetainAsPublished bool
}

// Values of MQTT 5's retain handling.
const (
	replayAlways = iota
	replayIfNew
)

func (l *link) subscribe(pk *packets.Packet) packets.Code {
	if code := pk.SubscribeValidate(); isFailure(code) {
		return code
	}
	l.session.hold() // SUBACK goes first, but only once the subscriptions work
	codes := make([]byte, len(pk.Filters))
	for i, asked := range pk.Filters {
		code := l.subscribeTo(asked)
		if isFailure(code) && l.version < 5 {
			code = packets.ErrUnspecifiedError
		}
		codes[i] = code.Code
	}
	return l.confirm(packets.Suback, pk.PacketID, codes)
}

func (l *link) confirm(kind byte, id uint16, codes []byte) packets.Code {
	if l.client.WritePacket(packets.Packet{FixedHeader: packets.FixedHeader{Type: kind}, PacketID: id, ReasonCodes: codes}) != nil {
		return packets.ErrPacketTooLarge
	}
	return packets.CodeSuccess
}

func (l *link) subscribeTo(asked packets.Subscription) packets.Code {
	b, s := l.broker, l.session
	share, _ := splitShare(asked.Filter)
	if !validFilter(asked.Filter) || share != "" && asked.NoLocal {
		return packets.ErrTopicFilterInvalid
	}
	b.routes.RLock()
	isNew, size := s.subscriptions[asked.Filter] == nil, s.subscriptionsSize
	b.routes.RUnlock()
	if isNew && size+filterSize(asked.Filter) > b.limits.subscriptions {
		return packets.ErrQuotaExceeded
	}
	t := terms{Filter: strings.Clone(asked.Filter), QoS: asked.Qos, NoLocal: asked.NoLocal, RetainAsPublished: asked.RetainAsPublished}
	if asked.Identifier > 0 {
		t.Identifier = blob(binary.AppendUvarint([]byte{packets.PropSubscriptionIdentifier}, uint64(asked.Identifier)))
	}
	if share == "" && (asked.RetainHandling == replayAlways || asked.RetainHandling == replayIfNew && isNew) {
		s.subscribeAndReplay(t)
	} else {
		b.routes.Lock()
		s.addSubscription(t, b.serial.Add(1), false)
		b.routes.Unlock()
	}
	return packets.QosCodes[asked.Qos]
}

func validFilter(filter string) bool {
	share, rest := splitShare(filter)
	if rest == "" || share == "" && rest != filter || strings.ContainsAny(share, "+#") {
		return false
	}
	return filter != "$share" && wildcard.Valid(rest) && strings.Count(rest, "/") < maxLevels
}

func filterSize(filter string) int { return len(filter) + (1+strings.Count(filter, "/"))*levelOverhead }

// addSubscription replaces one with the same filter, under Broker.routes.
func (s *session) addSubscription(t terms, number uint64, owed bool) *subscription {
	if old := s.subscriptions[t.Filter]; old != nil {
		s.broker.removeSubscription(old)
	}
	if s.subscriptions == nil {
		s.subscriptions = map[string]*subscription{}
	}
	sub := &subscription{terms: t, session: s, number: number, owed: owed}
	s.subscriptions[t.Filter] = sub
	s.subscriptionsSize += filterSize(t.Filter)
	s.broker.index.add(sub)
	s.saveSubscription(sub)
	return sub
}

func (b *Broker) removeSubscription(sub *subscription) {
	s := sub.session
	b.index.remove(sub)
	delete(s.subscriptions, sub.Filter)
	s.subscriptionsSize -= filterSize(sub.Filter)
	s.mu.Lock()
	defer s.mu.Unlock()
	sub.removed = true
	s.store.delete(subscriptionKind, sub.number)
}

func (l *link) unsubscribe(pk *packets.Packet) packets.Code {
	if code := pk.UnsubscribeValidate(); isFailure(code) {
		return code
	}
	codes := make([]byte, len(pk.Filters))
	l.broker.routes.Lock()
	for i, asked := range pk.Filters {
		if sub := l.session.subscriptions[asked.Filter]; sub != nil {
			l.broker.removeSubscription(sub)
		} else {
			codes[i] = packets.CodeNoSubscriptionExisted.Code
		}
	}
	l.broker.routes.Unlock()
	return l.confirm(packets.Unsuback, pk.PacketID, codes)
}
