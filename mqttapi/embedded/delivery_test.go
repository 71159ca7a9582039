package embedded

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/mqttapi/transport"
)

func TestReplayOfAnySizeComesBeforeLiveMessages(t *testing.T) {
	const count = 66_000 // more than there are packet ids
	r := newRig(t)
	r.limits.backlog = 1 << 20
	r.start()
	for i := range count {
		r.documents[fmt.Sprintf("$db/doc/%05d", i)] = "old"
	}
	for qos := range byte(2) {
		c := r.connect().subscribe("$db/doc/#", qos)
		r.say(transport.Message{Topic: "$db/doc/65999", Payload: "new", Retain: true})
		var acks []byte
		for i := range count {
			pk := c.expect(fmt.Sprintf("$db/doc/%05d", i), "old")
			equal(t, "retain flag", pk.FixedHeader.Retain, true)
			equal(t, "QoS", pk.FixedHeader.Qos, qos)
			if acks = appendAck(acks, packets.Puback, pk.PacketID, 0); qos > 0 && i%500 == 0 {
				c.raw(acks...)
				acks = nil
			}
		}
		equal(t, "retain flag", c.expect("$db/doc/65999", "new").FixedHeader.Retain, false)
		c.drop()
	}
}

func TestReplayOfLargeDocumentsIsNoBacklog(t *testing.T) {
	r := newRig(t)
	r.limits.backlog = 1 << 20
	r.start()
	large := strings.Repeat("0123456", maxInflightSize/14+1)
	r.documents = map[string]string{"$db/doc/a": large, "$db/doc/b": large, "$db/doc/c": large}
	c := r.connect().subscribe("$db/doc/#", 1)
	c.publish("plain", "", at(1, 1))
	var ids []uint16
	for acked := false; len(ids) < 2 || !acked; {
		pk, err := c.read()
		must(t, err)
		if pk.FixedHeader.Type == packets.Puback {
			acked = true
			continue
		}
		equal(t, "payload", string(pk.Payload), large)
		ids = append(ids, pk.PacketID)
	}
	r.write("d", "live")
	c.silent()
	c.ack(packets.Puback, ids[1])
	c.ack(packets.Puback, c.expect("$db/doc/c", large).PacketID)
	c.expect("$db/doc/d", "live")
}

func TestSubscriptionOptions(t *testing.T) {
	r := startRig(t)
	r.write("a", "1")
	c := r.connect(v5)
	c.subscribeWith(packets.Subscription{Filter: "$db/doc/+", RetainHandling: 2, Identifier: 300})
	c.silent()
	exact := packets.Subscription{Filter: "$db/doc/a", RetainHandling: 1, RetainAsPublished: true, Identifier: 5, Qos: 2}
	c.subscribeWith(exact)
	pk := c.expect("$db/doc/a", "1")
	equal(t, "identifiers", fmt.Sprint(pk.Properties.SubscriptionIdentifier), "[5]")
	c.subscribeWith(exact)
	c.silent()

	r.write("a", "2")
	pk = c.expect("$db/doc/a", "2")
	equal(t, "identifiers", fmt.Sprint(slices.Sorted(slices.Values(pk.Properties.SubscriptionIdentifier))), "[5 300]")
	equal(t, "retain flag", pk.FixedHeader.Retain, true)
	equal(t, "QoS", pk.FixedHeader.Qos, 1)

	equal(t, "UNSUBACK", c.unsubscribe("$db/doc/a").ReasonCodes[0], 0)
	equal(t, "UNSUBACK", c.unsubscribe("$db/doc/a").ReasonCodes[0], packets.CodeNoSubscriptionExisted.Code)
	r.write("a", "3")
	equal(t, "retain flag", c.expect("$db/doc/a", "3").FixedHeader.Retain, false)

	c.subscribeWith(packets.Subscription{Filter: "chat", NoLocal: true})
	c.tell("chat", "mine")
	r.connect().tell("chat", "theirs")
	c.expect("chat", "theirs")
}

func TestBadFiltersAreRefused(t *testing.T) {
	r := newRig(t)
	r.limits.subscriptions = filterSize("a")
	r.start()
	c := r.connect(v5)
	for _, filter := range []string{"", "a/#/b", "a+", "a/b#", "$share/g", "$share//a", "$share/g/", "$share/+/a", strings.Repeat("/", maxLevels)} {
		equal(t, filter, c.subscribeWith(packets.Subscription{Filter: filter}), packets.ErrTopicFilterInvalid.Code)
	}
	c.subscribe("a", 0).subscribe("a", 1)
	equal(t, "one too many", c.subscribeWith(packets.Subscription{Filter: "b"}), packets.ErrQuotaExceeded.Code)
}

func TestClientsLimitsAreHonoured(t *testing.T) {
	r := startRig(t)
	c := r.connect(v5, func(pk *packet) { pk.Properties.ReceiveMaximum, pk.Properties.MaximumPacketSize = 2, 100 })
	c.subscribe("$db/doc/#", 1)
	fits := strings.Repeat("x", 100-len("..  $db/doc/a..."))
	for _, payload := range []string{fits, fits + "x", "2", "3"} {
		r.write("a", payload)
	}
	first := c.expect("$db/doc/a", fits)
	equal(t, "size", first.FixedHeader.Remaining+2, 100)
	c.expect("$db/doc/a", "2")
	c.silent()
	c.ack(packets.Puback, first.PacketID)
	c.expect("$db/doc/a", "3")
}

func TestPlainMessagesPassThrough(t *testing.T) {
	r := startRig(t)
	sender, c := r.connect(v5), r.connect(v5).subscribe("a/#", 2)
	sender.publish("a", "\xff\x00", at(2, 1), func(pk *packet) {
		pk.Properties = packets.Properties{ContentType: "raw", MessageExpiryInterval: 1000, User: []packets.UserProperty{{Key: "k", Val: "v"}}}
	})
	sender.acked(packets.Pubrec, 1)
	pk := c.expect("a", "\xff\x00")
	equal(t, "properties", fmt.Sprint(pk.Properties.ContentType, pk.Properties.User), "raw[{k v}]")
	equal(t, "expiry is passed on", pk.Properties.MessageExpiryInterval > 900, true)
	c.ack(packets.Pubrec, pk.PacketID)
	c.acked(packets.Pubrel, pk.PacketID)
	c.ack(packets.Pubcomp, pk.PacketID)

	for _, topic := range []string{"a", "a/b", "ab", "$a", "gone"} {
		sender.tell(topic, "kept", retained)
	}
	sender.tell("gone", "", retained)
	late := r.connect().subscribe("a/#", 0)
	late.expect("a", "kept")
	late.expect("a/b", "kept")
	late.subscribe("+", 0).expect("a", "kept")
	late.expect("ab", "kept")
	late.subscribe("a", 0).expect("a", "kept")
	late.silent()
}

func TestOnlyMessagesWithAnExpiryExpire(t *testing.T) {
	t.Parallel()
	r := startRig(t)
	r.connect(persistent("away")).subscribe("#", 1).drop()
	r.awaitClients(0)
	sender := r.connect(v5)
	sender.tell("brief", "1", retained, func(pk *packet) { pk.Properties.MessageExpiryInterval = 1 })
	sender.tell("lasting", "2", retained)
	time.Sleep(time.Second)
	r.connect(persistent("away")).expect("lasting", "2")
	equal(t, "expiry", r.connect(v5).subscribe("#", 0).expect("lasting", "2").Properties.MessageExpiryInterval, 0)
}

func TestRetainedMessagesHaveALimit(t *testing.T) {
	r := newRig(t)
	r.limits.retained = 1000
	r.start()
	c, large := r.connect(v5), strings.Repeat("x", 600)
	equal(t, "first", c.tell("a", large, retained), 0)
	equal(t, "replacement", c.tell("a", large, retained), 0)
	equal(t, "second", c.tell("b", large, retained), packets.ErrQuotaExceeded.Code)
	c.tell("a", "", retained)
	equal(t, "second after clearing", c.tell("b", large, retained), 0)
}

func TestSharedSubscriptionsTakeTurns(t *testing.T) {
	r := startRig(t)
	r.write("a", "not replayed")
	r.connect(persistent("away")).subscribe("$share/g/$db/doc/#", 1).drop()
	r.awaitClients(0)
	members := []*client{r.connect().subscribe("$share/g/$db/doc/#", 0), r.connect().subscribe("$share/g/$db/doc/#", 0)}
	for range 4 {
		r.write("a", "live")
	}
	for _, c := range members {
		c.expect("$db/doc/a", "live")
		c.expect("$db/doc/a", "live")
		c.silent()
	}
}

func TestSlowSubscriberIsCutOffWithoutAGap(t *testing.T) {
	r := newRig(t)
	r.limits.backlog = 1 << 20
	r.start()
	slow, quick := r.connect(persistent("slow")).subscribe("$db/doc/#", 0), r.connect().subscribe("$db/doc/#", 0)
	padding := strings.Repeat("x", 100_000)
	for i := 0; r.Clients() == 2; i++ {
		r.write(strconv.Itoa(i), padding)
		quick.expect("$db/doc/"+strconv.Itoa(i), padding)
	}
	for i := 0; ; i++ {
		pk, err := slow.read()
		if err != nil {
			break
		}
		equal(t, "topic", pk.TopicName, "$db/doc/"+strconv.Itoa(i))
	}
	quick.silent()
	equal(t, "session present", r.connect(persistent("slow")).connack.SessionPresent, false)
}

func TestCloseSendsWhatIsQueued(t *testing.T) {
	r := startRig(t)
	c := r.connect(v5, withWill("will", "x"), func(pk *packet) { pk.Properties.ReceiveMaximum = 1 }).subscribe("$db/#", 1)
	for i := range 20 {
		r.write("a", strconv.Itoa(i))
	}
	closed := make(chan error)
	go func() { closed <- r.Close(context.Background()) }()
	for i := range 20 {
		c.ack(packets.Puback, c.expect("$db/doc/a", strconv.Itoa(i)).PacketID)
	}
	equal(t, "reason", c.ends(), packets.ErrServerShuttingDown.Code)
	must(t, <-closed)
}
