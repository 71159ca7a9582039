package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/access"
)

// newServer configures mochi. Its Serve is never called: that loop copies every client each second.
func newServer(limits limits) *mqtt.Server {
	capabilities := mqtt.NewDefaultServerCapabilities()
	capabilities.MaximumPacketSize = uint32(limits.packet)
	capabilities.MaximumClientWritesPending = 0
	capabilities.ReceiveMaximum = math.MaxUint16 // a fast sender is slowed by TCP instead
	capabilities.TopicAliasMaximum = maxAliases
	return mqtt.New(&mqtt.Options{
		Capabilities:            capabilities,
		ClientNetReadBufferSize: idleBuffer,
		Logger:                  slog.New(slog.DiscardHandler), // it logs whole packets, passwords included
	})
}

// hook passes mochi's events to the link that they belong to.
type hook struct{ mqtt.HookBase }

func linkOf(client *mqtt.Client) *link { return client.Net.Conn.(*link) }

func (*hook) ID() string { return "mqttdb" }

func (*hook) Provides(event byte) bool {
	return slices.Contains([]byte{
		mqtt.OnPacketRead, mqtt.OnConnect, mqtt.OnConnectAuthenticate, mqtt.OnPacketEncode, mqtt.OnSessionEstablished,
	}, event)
}

func (*hook) OnPacketRead(client *mqtt.Client, pk packets.Packet) (packets.Packet, error) {
	l := linkOf(client)
	l.inHook = true
	if code := l.receive(&pk); isFailure(code) {
		l.stop(code)
	}
	l.inHook = false
	if l.stopped() {
		return pk, packets.ErrRejectPacket
	}
	return pk, nil
}

func (*hook) OnConnect(client *mqtt.Client, pk packets.Packet) error {
	l := linkOf(client)
	l.inHook = true
	code := l.connect(client, &pk)
	l.inHook = false
	if isFailure(code) {
		return errors.Join(code, l.broker.server.SendConnack(client, code, false, nil))
	}
	return nil
}

// OnConnectAuthenticate agrees with OnConnect, which can also say why it refuses.
func (*hook) OnConnectAuthenticate(*mqtt.Client, packets.Packet) bool { return true }

func (*hook) OnPacketEncode(client *mqtt.Client, pk packets.Packet) packets.Packet {
	if pk.FixedHeader.Type == packets.Connack && pk.ReasonCode == packets.CodeSuccess.Code {
		l := linkOf(client)
		pk.SessionPresent = l.resumed
		pk.Properties.MaximumPacketSize = uint32(l.broker.limits.packet)
		pk.Properties.TopicAliasMaximum = maxAliases
	}
	if pk.FixedHeader.Type == packets.Connack && pk.ProtocolVersion < 5 && pk.ReasonCode >= packets.ErrUnspecifiedError.Code {
		pk.ReasonCode = packets.Err3ClientIdentifierNotValid.Code // mochi would send a code of MQTT 5
	}
	return pk
}

func (*hook) OnSessionEstablished(client *mqtt.Client, _ packets.Packet) {
	l := linkOf(client)
	l.established = true
	_ = l.socket.SetDeadline(time.Time{})
	l.inHook = true
	l.session.attach(l)
	l.replayOwed()
	l.inHook = false
}

// receive deals with a packet, or leaves it to mochi.
func (l *link) receive(pk *packets.Packet) packets.Code {
	if l.stopped() {
		return packets.CodeSuccess
	}
	if !l.established {
		return l.prepareConnect(pk)
	}
	code := packets.CodeSuccess
	switch pk.FixedHeader.Type {
	case packets.Publish:
		code = l.receivePublish(pk)
	case packets.Puback, packets.Pubrec, packets.Pubcomp:
		l.session.acknowledged(pk.FixedHeader.Type, pk.PacketID, pk.ReasonCode)
	case packets.Pubrel:
		l.session.released(pk.PacketID)
	case packets.Subscribe:
		code = l.subscribe(pk)
	case packets.Unsubscribe:
		code = l.unsubscribe(pk)
	case packets.Disconnect:
		return l.disconnect(pk)
	default:
		return code
	}
	// A hook cannot withhold a packet, but mochi ignores a PUBACK that it did not ask for.
	pk.FixedHeader.Type = packets.Puback
	return code
}

// prepareConnect hides from mochi what it would wrongly refuse: an empty password, and an
// empty will, which is how a client deletes its document when it goes.
func (l *link) prepareConnect(pk *packets.Packet) packets.Code {
	c := &pk.Connect
	c.PasswordFlag = len(c.Password) > 0
	if !c.WillFlag {
		return packets.CodeSuccess
	}
	if c.WillQos > 2 || c.WillTopic == "" || strings.ContainsAny(c.WillTopic, "+#") {
		return packets.ErrProtocolViolationInvalidTopic
	}
	l.will = &will{
		publication: publication{c.WillTopic, c.WillPayload, c.WillQos, c.WillRetain, extrasOf(&c.WillProperties)},
		delay:       c.WillProperties.WillDelayInterval,
	}
	c.WillFlag, c.WillRetain = false, false
	return packets.CodeSuccess
}

func (l *link) connect(client *mqtt.Client, pk *packets.Packet) packets.Code {
	if pk.Properties.AuthenticationMethod != "" {
		return packets.ErrBadAuthenticationMethod
	}
	user, code := l.login(&pk.Connect)
	if isFailure(code) {
		return code
	}
	l.client, l.version = client, pk.ProtocolVersion
	l.window = min(int(cmp.Or(pk.Properties.ReceiveMaximum, math.MaxUint16)), maxInflight)
	l.maxPacket = int(min(cmp.Or(pk.Properties.MaximumPacketSize, math.MaxUint32), maxMQTTPacket))
	l.keepAlive = time.Duration(pk.Connect.Keepalive) * time.Second
	l.expiry = pk.Properties.SessionExpiryInterval
	if l.version < 5 && !pk.Connect.Clean {
		l.expiry = forever
	}
	key := sessionKey{Client: strings.Clone(client.ID), Inside: l.inside}
	if user != nil {
		key.User = user.Name
	}
	// To mochi each connection is a stranger, since its take-over races with its own clean-up.
	client.ID, client.State.Keepalive = fmt.Sprintf("%p", l), 0
	return l.broker.claim(l, key, user, pk.Connect.Clean)
}

func (l *link) login(c *packets.ConnectParams) (*access.User, packets.Code) {
	b := l.broker
	if b.opts.Users == nil || l.inside {
		return nil, packets.CodeSuccess
	}
	user, err := b.opts.Users.Login(b.closing, string(c.Username), string(c.Password), l.RemoteAddr().String())
	switch {
	case errors.Is(err, access.ErrLogin):
		return nil, packets.ErrBadUsernameOrPassword
	case err != nil:
		return nil, packets.ErrServerUnavailable
	}
	return user, packets.CodeSuccess
}

func (l *link) disconnect(pk *packets.Packet) packets.Code {
	if l.version == 5 && pk.FixedHeader.Remaining == 1 {
		pk.ReasonCode = l.lastByte // mochi decodes a reason only if properties follow
	}
	if pk.Properties.SessionExpiryIntervalFlag {
		if l.expiry == 0 && pk.Properties.SessionExpiryInterval > 0 {
			return packets.ErrProtocolViolationZeroNonZeroExpiry
		}
		l.expiry = pk.Properties.SessionExpiryInterval
	}
	if pk.ReasonCode == packets.CodeDisconnect.Code {
		l.will = nil
	}
	l.stop(packets.CodeDisconnect)
	return packets.CodeSuccess
}
