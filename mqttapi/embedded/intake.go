package embedded

import (
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/mqttapi/transport"
)

// command is the Sender of its transport.Command.
type command struct {
	transport.Command
	session *session
	receipt *receipt            // nil at QoS 0
	extras  *packets.Properties // may say how to address a reply
}

// errRefused answers a command that may succeed later. PUBACK has no code for "unavailable".
var errRefused = packets.Code{Code: packets.ErrImplementationSpecificError.Code, Reason: "the database takes no commands now"}

func outcomeCode(refused bool) packets.Code {
	if refused {
		return errRefused
	}
	return packets.CodeSuccess
}

func (l *link) receivePublish(pk *packets.Packet) packets.Code {
	if code := pk.PublishValidate(maxAliases); isFailure(code) {
		return code
	}
	p := publication{topic: pk.TopicName, payload: pk.Payload, qos: pk.FixedHeader.Qos, retain: pk.FixedHeader.Retain}
	if l.version == 5 {
		p.extras = extrasOf(&pk.Properties)
		if alias := pk.Properties.TopicAlias; alias > 0 {
			p.topic = l.client.State.TopicAliases.Inbound.Set(alias, strings.Clone(p.topic))
		}
		if p.topic == "" || strings.ContainsAny(pk.Properties.ResponseTopic, "+#") {
			return packets.ErrProtocolViolationInvalidTopic
		}
	}
	var rc *receipt
	if p.qos > 0 {
		if rc = l.session.expect(pk.PacketID, p.qos); rc == nil {
			return packets.CodeSuccess
		}
	}
	if code := l.router.accept(l.session, &p, rc); isFailure(code) && !l.warned {
		l.warned = true // once for each connection, or a client could flood the log
		l.broker.log.Warn("refused a message", "client", l.session.key.Client, "topic", p.topic, "cause", code.Reason)
	}
	return packets.CodeSuccess
}

// accept passes a client's message to its subscribers and, if it is a command, to the handler.
// It sees to it that rc, which may be nil, is settled.
func (r *router) accept(from *session, p *publication, rc *receipt) packets.Code {
	opts, user := &r.broker.opts, from.user.Load()
	code := packets.ErrNotAuthorized
	switch {
	case opts.IsCommand(p.topic):
		if r.command(from, p, rc) {
			return packets.CodeSuccess
		}
		code = errRefused
	case !opts.IsOwn(p.topic) && !strings.HasPrefix(p.topic, "$SYS/") && user.Publishes(p.topic):
		code = r.relay(from, p, plainTopic)
	}
	if rc != nil {
		from.settle(rc, code)
		from.flush()
	}
	return code
}

// command reports whether the handler took p.
func (r *router) command(from *session, p *publication, rc *receipt) bool {
	b := r.broker
	b.intake.RLock()
	defer b.intake.RUnlock()
	if b.intakeStopped {
		return false
	}
	c := &command{session: from, receipt: rc, extras: p.extras}
	c.Command = transport.Command{Topic: p.topic, Payload: p.payload, User: from.user.Load(), Sender: c}
	if (p.retain || r.heard(p.topic)) && (c.User.IsAdmin() || b.opts.MaySend(c.User, p.topic)) {
		_ = r.relay(from, p, databaseTopic) // the command runs even if there is no room to retain it
	}
	b.handler.Handle(&c.Command)
	return true
}

// heard spares most commands, which have no subscriber, a second check of their sender's rights.
func (r *router) heard(topic string) bool {
	r.broker.routes.RLock()
	defer r.broker.routes.RUnlock()
	return r.find(topic)
}

// relay does what any broker does with a message.
func (r *router) relay(from *session, p *publication, audience audience) packets.Code {
	b := r.broker
	defer r.flush()
	if !p.retain {
		b.routes.RLock()
		defer b.routes.RUnlock()
		if r.find(p.topic) {
			r.route(p.message(audience), from, nil)
		}
		return packets.CodeSuccess
	}
	m := p.message(audience)
	b.routes.Lock()
	defer b.routes.Unlock()
	if !b.retain(m) {
		return errRetainedFull
	}
	if r.find(p.topic) {
		r.route(m, from, nil)
	}
	return packets.CodeSuccess
}
