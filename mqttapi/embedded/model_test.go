package embedded

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"
	"pgregory.net/rapid"
)

// A QoS 2 subscriber that follows the protocol gets each message once and in order,
// whenever it loses its connection or its answers, and whatever its window is.
func TestFlakySubscriberGetsEverythingOnce(t *testing.T) {
	r := startRig(t)
	sender := r.connect()
	round := 0
	rapid.Check(t, func(rt *rapid.T) {
		round++
		name := "flaky" + strconv.Itoa(round)
		var c *client
		reconnect := func(rt *rapid.T) {
			if c != nil {
				c.drop()
			}
			window := rapid.Uint16Range(1, 4).Draw(rt, "window")
			c = r.connect(persistent(name), expiring(forever), func(pk *packet) { pk.Properties.ReceiveMaximum = window })
		}
		reconnect(rt)
		c.subscribe(name, 2)

		var sent, got []string
		unreleased := map[uint16]bool{}
		step := func() (answer byte, id uint16) {
			pk, err := c.read()
			must(t, err)
			if pk.FixedHeader.Type == packets.Pubrel {
				delete(unreleased, pk.PacketID)
				return packets.Pubcomp, pk.PacketID
			}
			if !unreleased[pk.PacketID] {
				unreleased[pk.PacketID], got = true, append(got, string(pk.Payload))
			}
			return packets.Pubrec, pk.PacketID
		}
		for _, action := range rapid.SliceOfN(rapid.SampledFrom([]string{"send", "read", "read", "lose"}), 0, 25).Draw(rt, "actions") {
			switch {
			case action == "send" || len(got) == len(sent):
				sent = append(sent, strconv.Itoa(len(sent)))
				sender.publish(name, sent[len(sent)-1], at(2, 1))
				sender.acked(packets.Pubrec, 1)
				sender.ack(packets.Pubrel, 1)
				sender.acked(packets.Pubcomp, 1)
			case action == "read":
				c.ack(step())
			default:
				step()
				reconnect(rt)
			}
		}
		for len(got) < len(sent) || len(unreleased) > 0 {
			c.ack(step())
		}
		c.drop()
		if !slices.Equal(got, sent) {
			rt.Fatalf("got %v of %v", got, sent)
		}
	})
}

// Whatever follows a CONNECT, the connection ends with its input and leaves nothing behind.
func FuzzPackets(f *testing.F) {
	f.Add(true, []byte("\x82\x07\x00\x01\x00\x00\x01#\x02\x35\x07\x00\x01a\x00\x01\x00x\x62\x02\x00\x01\x50\x02\x00\x01\xa2\x06\x00\x01\x00\x00\x01#\xe0\x01\x04"))
	f.Add(false, []byte("\x82\x0f\x00\x01\x00\x0a$share/g/+\x01\x32\x05\x00\x01a\x00\x01\x40\x02\x00\x01\xc0\x00"))
	f.Fuzz(func(t *testing.T, five bool, input []byte) {
		r := newRig(t, func(o *Options) { o.Listen = nil })
		must(t, r.Start(r))
		defer r.halt()
		hello := "\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
		if five {
			hello = "\x10\x0d\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x00"
		}
		conn, _ := net.Pipe()
		r.serve(&link{Conn: scripted{conn, bytes.NewReader(append([]byte(hello), input...))}, socket: conn})
		equal(t, "connections, sessions and filters", r.Clients()+r.server.Clients.Len()+len(r.sessions)+len(r.index.children), 0)
	})
}

type scripted struct {
	net.Conn
	input io.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.input.Read(p) }
func (scripted) Write(p []byte) (int, error)  { return len(p), nil }
