package embedded

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/access"
	"mqttdb/mqttapi/transport"
)

// router queues messages for their subscribers, and wakes each one's writer once, at flush.
// It belongs to one goroutine.
type router struct {
	broker  *Broker
	groups  []*group
	matches []*subscription
	touched []*session
}

// publish routes a message of the database, under Broker.routes.
func (r *router) publish(m *transport.Message) {
	if m.To == nil {
		if r.find(m.Topic) {
			r.route(new(databaseMessage(m)), nil, nil)
		}
		return
	}
	if c, ok := m.To.Sender.(*command); ok {
		if reply := r.broker.reply(c, m); r.find(reply.Topic) {
			r.route(reply, nil, c.session)
		}
	}
}

func databaseMessage(m *transport.Message) message {
	return message{Topic: m.Topic, Payload: blob(m.Payload), QoS: 1, Retain: m.Retain, Audience: databaseTopic}
}

// reply addresses m as the command asked, if its sender may use that topic itself.
func (b *Broker) reply(c *command, m *transport.Message) *message {
	reply := &message{Topic: m.Topic, Payload: blob(m.Payload), QoS: 1, Audience: senderOnly}
	if c.extras == nil {
		return reply
	}
	reply.Properties = encodeProperties(&packets.Properties{CorrelationData: c.extras.CorrelationData})
	topic, user := c.extras.ResponseTopic, c.session.user.Load()
	if topic != "" && !b.opts.IsOwn(topic) && !b.opts.IsCommand(topic) && user.Publishes(topic) && user.Subscribes(topic) {
		reply.Topic = strings.Clone(topic)
	}
	return reply
}

// find looks up the subscriptions for route, and reports whether there are any.
func (r *router) find(topic string) bool {
	r.groups = r.broker.index.match(r.groups[:0], topic)
	return len(r.groups) > 0
}

// route queues m for what find has found: once for each session, and once for each shared group.
// from is the sender, if a client. With to, nobody else gets it.
func (r *router) route(m *message, from, to *session) {
	wants := func(sub *subscription) bool {
		s := sub.session
		return (to == nil || s == to) && (!sub.NoLocal || s != from)
	}
	r.matches = r.matches[:0]
	for _, g := range r.groups {
		if g.share != "" {
			able := func(sub *subscription) bool { return wants(sub) && r.broker.mayReceive(sub.session.user.Load(), m) }
			if sub := g.choose(able); sub != nil {
				r.deliver(m, sub)
			}
			continue
		}
		for _, sub := range g.members {
			if wants(sub) {
				r.matches = append(r.matches, sub)
			}
		}
	}
	if len(r.groups) > 1 {
		slices.SortFunc(r.matches, func(a, b *subscription) int { return cmp.Compare(a.session.number, b.session.number) })
	}
	for rest := r.matches; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].session == rest[0].session {
			n++
		}
		r.deliver(m, rest[:n]...)
		rest = rest[n:]
	}
	clear(r.matches)
	clear(r.groups)
}

// choose takes the members of a shared group in turn, and prefers those that are connected.
func (g *group) choose(wants func(*subscription) bool) (away *subscription) {
	size := uint32(len(g.members))
	first := g.turn.Add(1) % size
	for i := range size {
		sub := g.members[(first+i)%size]
		if !wants(sub) {
			continue
		}
		if sub.session.connected() {
			g.turn.Add(i)
			return sub
		}
		away = cmp.Or(away, sub)
	}
	return away
}

// deliver queues m once for the overlapping subscriptions of one session.
func (r *router) deliver(m *message, subs ...*subscription) {
	s := subs[0].session
	d := delivery{message: m, allowed: s.user.Load()}
	if !r.broker.mayReceive(d.allowed, m) {
		return
	}
	for _, sub := range subs {
		d.QoS = max(d.QoS, min(m.QoS, sub.QoS))
		d.Retain = d.Retain || m.Retain && sub.RetainAsPublished
		d.Identifiers += sub.Identifier
	}
	if s.enqueue(d) {
		r.touch(s)
	}
}

func (r *router) touch(s *session) {
	if n := len(r.touched); n == 0 || r.touched[n-1] != s {
		r.touched = append(r.touched, s)
	}
}

func (r *router) flush() {
	for _, s := range r.touched {
		s.flush()
	}
	clear(r.touched)
	r.touched = r.touched[:0]
}

func (b *Broker) mayReceive(user *access.User, m *message) bool {
	switch {
	case user.IsAdmin() || m.Audience == senderOnly:
		return true
	case m.Audience == databaseTopic:
		return b.opts.MayReceive(user, m.Topic)
	}
	return user.Subscribes(m.Topic)
}
