package embedded

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/mqttapi/transport"
)

func TestAcknowledgementsWaitForTheOutcomeAndKeepTheirOrder(t *testing.T) {
	bothVersions(t, func(t *testing.T, version func(*packet)) {
		r := startRig(t)
		c, watcher := r.connect(version), r.connect().subscribe("$db/set/#", 0).subscribe("plain", 0)
		c.publish("$db/set/a", "1", at(1, 1))
		c.publish("plain", "2", at(1, 2))
		c.publish("$db/set/b", "3", at(1, 3))
		a, b := r.command("$db/set/a", "1"), r.command("$db/set/b", "3")
		watcher.expect("$db/set/a", "1")
		watcher.expect("plain", "2")
		watcher.expect("$db/set/b", "3")
		c.silent()

		r.settle(a, false)
		c.acked(packets.Puback, 1)
		c.acked(packets.Puback, 2)
		c.silent()
		r.settle(b, false)
		c.acked(packets.Puback, 3)
	})
}

func TestRefusedCommandIsNoSuccessAndReadsGoOn(t *testing.T) {
	bothVersions(t, func(t *testing.T, version func(*packet)) {
		r := startRig(t)
		c := r.connect(version)
		for qos, kind := range map[byte]byte{1: packets.Puback, 2: packets.Pubrec} {
			c.publish("$db/set/a", "{}", at(qos, 1))
			c.publish("$db/get/doc/a", "", at(1, 2))
			r.settle(r.command("$db/set/a", "{}"), true)
			r.settle(r.command("$db/get/doc/a", ""), false)
			if c.version == 5 {
				equal(t, "reason", c.acked(kind, 1), errRefused.Code)
			}
			equal(t, "reason", c.acked(packets.Puback, 2), 0)

			c.publish("$db/set/a", "{}", at(qos, 1))
			r.settle(r.command("$db/set/a", "{}"), false)
			equal(t, "reason", c.acked(kind, 1), 0)
			c.ack(packets.Pubrel, 1)
			c.acked(packets.Pubcomp, 1)
		}
	})
}

func TestQoS2CommandRunsOnceAcrossConnections(t *testing.T) {
	r := startRig(t)
	c := r.connect(persistent("meter"))
	c.publish("$db/prop/n", "inc", at(2, 7))
	first := r.command("$db/prop/n", "inc")

	c = r.connect(persistent("meter"))
	c.publish("$db/prop/n", "inc", at(2, 7))
	c.silent()
	r.settle(first, false)
	c.acked(packets.Pubrec, 7)
	c.publish("$db/prop/n", "inc", at(2, 7))
	c.acked(packets.Pubrec, 7)
	c.ack(packets.Pubrel, 7)
	c.acked(packets.Pubcomp, 7)
	r.noCommand()

	c.publish("$db/prop/n", "next", at(2, 7))
	r.command("$db/prop/n", "next")
}

func TestRetainedCommandRunsOnce(t *testing.T) {
	r := startRig(t)
	r.connect().publish("$db/set/a", "{}", retained)
	r.command("$db/set/a", "{}")
	c := r.connect().subscribe("$db/#", 0)
	equal(t, "retain flag", c.expect("$db/set/a", "{}").FixedHeader.Retain, true)
	r.noCommand()
}

func TestClientsCannotPublishOnOwnTopics(t *testing.T) {
	r := startRig(t)
	watcher := r.connect().subscribe("$db/#", 0)
	equal(t, "MQTT 3 code", r.connect().tell("$db/doc/a", "forged", retained), 0)
	c := r.connect(v5, withWill("$db/connected", "0"))
	alias := func(pk *packet) { pk.Properties.TopicAlias, pk.Properties.TopicAliasFlag = 3, true }
	equal(t, "code", c.tell("$db/rev", "9", alias), packets.ErrNotAuthorized.Code)
	equal(t, "code by alias", c.tell("", "9", alias), packets.ErrNotAuthorized.Code)
	c.drop()
	r.awaitClients(2)
	watcher.subscribe("$db/+/#", 0).silent()
}

func TestWillOnACommandTopicIsACommand(t *testing.T) {
	r := startRig(t)
	r.connect(withWill("$db/set/a", "")).drop()
	r.command("$db/set/a", "")

	r.connect(v5, withWill("$db/set/b", "asked for")).raw(packets.Disconnect<<4, 1, packets.CodeDisconnectWillMessage.Code)
	r.command("$db/set/b", "asked for")

	r.connect(persistent("c"), withWill("$db/set/c", "offline"))
	r.connect(persistent("c")).publish("$db/set/c", "online")
	r.command("$db/set/c", "offline")
	r.command("$db/set/c", "online")

	r.connect(withWill("$db/set/d", "never")).raw(packets.Disconnect<<4, 0)
	r.awaitClients(1)
	r.noCommand()
}

func TestDelayedWill(t *testing.T) {
	t.Parallel()
	r := startRig(t)
	delayed := func(id string, delay, expiry uint32) *client {
		return r.connect(persistent(id), expiring(expiry), withWill("$db/set/"+id, "gone"),
			func(pk *packet) { pk.Connect.WillProperties.WillDelayInterval = delay })
	}
	delayed("returns", 3600, 3600).drop()
	r.awaitClients(0)
	r.connect(persistent("returns"), expiring(0)).drop()
	r.awaitClients(0)
	r.noCommand()

	delayed("waits", 1, 3600).drop()
	r.command("$db/set/waits", "gone")
	delayed("expires", 3600, 1).drop()
	r.command("$db/set/expires", "gone")
	equal(t, "session present", r.connect(persistent("expires"), v5).connack.SessionPresent, false)
}

func TestReplyGoesToItsSenderAlone(t *testing.T) {
	r := startRig(t)
	other := r.connect().subscribe("$db/res/#", 0).subscribe("#", 0)
	c := r.connect(v5).subscribe("$db/#", 0).subscribe("mine", 0)
	for asked, want := range map[string]string{"": "$db/res/x", "mine": "mine", "$db/doc/a": "$db/res/x", "$db/set/a": "$db/res/x"} {
		c.publish("$db/req/x", "?", func(pk *packet) { pk.Properties.ResponseTopic, pk.Properties.CorrelationData = asked, []byte{0, 1} })
		r.say(transport.Message{Topic: "$db/res/x", Payload: "!", To: r.command("$db/req/x", "?")})
		c.expect("$db/req/x", "?")
		equal(t, "correlation data", string(c.expect(want, "!").Properties.CorrelationData), "\x00\x01")
	}
	other.silent()
}

func TestPacketLimits(t *testing.T) {
	r := startRig(t, func(o *Options) { o.MaxPayload = 1 << 20 })
	c := r.connect(v5)
	equal(t, "announced size", int(c.connack.Properties.MaximumPacketSize), r.limits.packet)
	over := strings.Repeat("x", 1<<20+1<<18)
	c.publish("$db/set/a", over)
	r.command("$db/set/a", over)

	// Only the headers are sent: the refusal must not wait for the rest.
	c.raw(binary.AppendUvarint([]byte{packets.Publish << 4}, 200<<20)...)
	equal(t, "reason", c.ends(), packets.ErrPacketTooLarge.Code)
	r = newRig(t)
	r.limits.connectTime = 1 << 50
	r.start()
	stranger := dial(t, r.addr)
	stranger.raw(append(binary.AppendUvarint([]byte{packets.Connect << 4}, 1<<20), 0, 4)...)
	stranger.ends()
}

func TestMalformedPacketsEndOnlyTheirConnection(t *testing.T) {
	r := startRig(t)
	for name, data := range map[string][]byte{
		"SUBSCRIBE without options": {0x82, 6, 0, 1, 0, 0, 1, 'a'},
		"wildcard in a topic":       {0x30, 4, 0, 1, '#', 0},
		"unknown alias":             {0x30, 6, 0, 0, 3, packets.PropTopicAlias, 0, 9},
		"QoS 3":                     {0x36, 0},
		"invalid UTF-8":             {0x30, 4, 0, 1, 0xff, 0},
	} {
		c := r.connect(v5)
		c.raw(data...)
		if reason := c.ends(); reason < packets.ErrUnspecifiedError.Code {
			t.Errorf("%s: reason %#x", name, reason)
		}
	}
	r.connect().silent()
}

func TestCommandsAfterStopIntakeAreNotAcknowledged(t *testing.T) {
	r := startRig(t)
	c := r.connect()
	r.StopIntake()
	c.publish("$db/set/a", "{}", at(1, 1))
	c.tell("plain", "")
	r.noCommand()
}
