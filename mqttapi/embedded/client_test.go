package embedded

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/internal/testbed"
)

// client sends and reads single packets, and acknowledges nothing by itself.
type client struct {
	t       testing.TB
	conn    net.Conn
	in      *bufio.Reader
	version byte
	connack *packets.Packet
}

type packet = packets.Packet

func v5(pk *packet) { pk.ProtocolVersion = 5 }

func persistent(id string) func(*packet) {
	return func(pk *packet) { pk.Connect.ClientIdentifier, pk.Connect.Clean = id, false }
}

func expiring(after uint32) func(*packet) {
	return func(pk *packet) {
		pk.ProtocolVersion, pk.Properties.SessionExpiryInterval, pk.Properties.SessionExpiryIntervalFlag = 5, after, true
	}
}

func withWill(topic, payload string) func(*packet) {
	return func(pk *packet) {
		pk.Connect.WillFlag, pk.Connect.WillTopic, pk.Connect.WillPayload = true, topic, []byte(payload)
	}
}

func (f *usersFile) as(name string) func(*packet) {
	return func(pk *packet) {
		c := &pk.Connect
		c.UsernameFlag, c.Username, c.PasswordFlag, c.Password = true, []byte(name), true, []byte(f.password)
	}
}

func (r *rig) connect(changes ...func(*packet)) *client {
	r.t.Helper()
	c := r.tryConnect(changes...)
	equal(r.t, "CONNACK", c.connack.ReasonCode, 0)
	return c
}

func (r *rig) tryConnect(changes ...func(*packet)) *client {
	r.t.Helper()
	return dial(r.t, r.addr).hello(changes...)
}

func dial(t testing.TB, addr string) *client {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	return newClient(t, conn)
}

func newClient(t testing.TB, conn net.Conn) *client {
	t.Cleanup(func() { _ = conn.Close() })
	return &client{t: t, conn: conn, in: bufio.NewReader(conn)}
}

func (c *client) hello(changes ...func(*packet)) *client {
	c.t.Helper()
	pk := &packet{ProtocolVersion: 4, Connect: packets.ConnectParams{ProtocolName: []byte("MQTT"), Clean: true, ClientIdentifier: rand.Text()}}
	for _, change := range changes {
		change(pk)
	}
	c.version = pk.ProtocolVersion
	c.send(packets.Connect, pk, pk.ConnectEncode)
	c.connack = c.next(packets.Connack)
	return c
}

func (c *client) send(kind byte, pk *packet, encode func(*bytes.Buffer) error) {
	c.t.Helper()
	var out bytes.Buffer
	pk.FixedHeader.Type, pk.ProtocolVersion, pk.Mods.AllowResponseInfo = kind, c.version, true
	must(c.t, encode(&out))
	c.raw(out.Bytes()...)
}

func (c *client) raw(data ...byte) {
	c.t.Helper()
	_, err := c.conn.Write(data)
	must(c.t, err)
}

func (c *client) drop() { _ = c.conn.Close() }

func at(qos byte, id uint16) func(*packet) {
	return func(pk *packet) { pk.FixedHeader.Qos, pk.PacketID = qos, id }
}

func retained(pk *packet) { pk.FixedHeader.Retain = true }

func (c *client) publish(topic, payload string, changes ...func(*packet)) {
	c.t.Helper()
	pk := &packet{TopicName: topic, Payload: []byte(payload)}
	for _, change := range changes {
		change(pk)
	}
	c.send(packets.Publish, pk, pk.PublishEncode)
}

// tell publishes at QoS 1 and returns the code of the PUBACK.
func (c *client) tell(topic, payload string, changes ...func(*packet)) byte {
	c.t.Helper()
	c.publish(topic, payload, append(changes, at(1, 999))...)
	return c.acked(packets.Puback, 999)
}

func (c *client) subscribe(filter string, qos byte) *client {
	c.t.Helper()
	equal(c.t, "SUBACK", c.subscribeWith(packets.Subscription{Filter: filter, Qos: qos}), qos)
	return c
}

func (c *client) subscribeWith(sub packets.Subscription) byte {
	c.t.Helper()
	pk := &packet{FixedHeader: packets.FixedHeader{Qos: 1}, PacketID: 1, Filters: packets.Subscriptions{sub}}
	pk.Properties.SubscriptionIdentifier = []int{sub.Identifier}
	c.send(packets.Subscribe, pk, pk.SubscribeEncode)
	return c.next(packets.Suback).ReasonCodes[0]
}

func (c *client) unsubscribe(filter string) *packet {
	c.t.Helper()
	pk := &packet{FixedHeader: packets.FixedHeader{Qos: 1}, PacketID: 1, Filters: packets.Subscriptions{{Filter: filter}}}
	c.send(packets.Unsubscribe, pk, pk.UnsubscribeEncode)
	return c.next(packets.Unsuback)
}

func (c *client) ack(kind byte, id uint16) { c.raw(appendAck(nil, kind, id, 0)...) }

func (c *client) acked(kind byte, id uint16) (code byte) {
	c.t.Helper()
	pk := c.next(kind)
	equal(c.t, "packet id", pk.PacketID, id)
	return pk.ReasonCode
}

func (c *client) expect(topic, payload string) *packet {
	c.t.Helper()
	pk := c.next(packets.Publish)
	equal(c.t, "message", pk.TopicName+" "+string(pk.Payload), topic+" "+payload)
	return pk
}

// silent fails if anything is on its way. PINGRESP overtakes the queue, but only that of its own write.
func (c *client) silent() {
	c.t.Helper()
	for range 4 {
		c.raw(packets.Pingreq<<4, 0)
		c.next(packets.Pingresp)
	}
}

// ends reads to the end of the connection, and returns the reason of an MQTT 5 DISCONNECT.
func (c *client) ends() (reason byte) {
	c.t.Helper()
	for {
		pk, err := c.read()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.t.Fatal("still connected")
		} else if err != nil {
			c.drop()
			return reason
		}
		reason = pk.ReasonCode
	}
}

func (c *client) next(kind byte) *packet {
	c.t.Helper()
	pk, err := c.read()
	must(c.t, err)
	if pk.FixedHeader.Type != kind {
		c.t.Fatalf("got %s %s %.50s, want %s", packets.PacketNames[pk.FixedHeader.Type], pk.TopicName, pk.Payload, packets.PacketNames[kind])
	}
	return pk
}

func (c *client) read() (*packet, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(testbed.Patience))
	first, err := c.in.ReadByte()
	if err != nil {
		return nil, err
	}
	pk := &packet{ProtocolVersion: c.version}
	must(c.t, pk.FixedHeader.Decode(first))
	if pk.FixedHeader.Remaining, _, err = packets.DecodeLength(c.in); err != nil {
		return nil, err
	}
	body := make([]byte, pk.FixedHeader.Remaining)
	if _, err := io.ReadFull(c.in, body); err != nil {
		return nil, err
	}
	switch pk.FixedHeader.Type {
	case packets.Connack:
		err = pk.ConnackDecode(body)
	case packets.Publish:
		err = pk.PublishDecode(body)
	case packets.Puback, packets.Pubrec, packets.Pubrel, packets.Pubcomp:
		err = pk.PubackDecode(body)
	case packets.Suback:
		err = pk.SubackDecode(body)
	case packets.Unsuback:
		err = pk.UnsubackDecode(body)
	case packets.Disconnect:
		pk.ReasonCode = body[0]
	}
	must(c.t, err)
	return pk, nil
}

func bothVersions(t *testing.T, test func(t *testing.T, version func(*packet))) {
	t.Run("3.1.1", func(t *testing.T) { test(t, func(*packet) {}) })
	t.Run("5", func(t *testing.T) { test(t, v5) })
}
