package embedded

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/access"
)

// audience says which rule decides who may receive a message.
type audience byte

const (
	plainTopic    audience = iota // the user's subscribe rules
	databaseTopic                 // Options.MayReceive
	senderOnly                    // a reply, which is queued for nobody else
)

// message is shared by all its deliveries. The exported fields are stored, and never change.
type message struct {
	Topic      string
	Payload    blob
	Properties blob  `json:",omitempty"` // encoded MQTT 5 properties that are the same for each subscriber
	Expires    int64 `json:",omitempty"` // in Unix milliseconds
	QoS        byte
	Retain     bool
	Audience   audience

	// Under store.mu.
	holders int32
	number  uint64
}

// blob is a string that need not be text.
type blob string

func (b blob) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(b)), nil
}

func (b *blob) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	*b = blob(data)
	return err
}

func (m *message) size() int {
	return len(m.Topic) + len(m.Payload) + len(m.Properties) + messageOverhead
}

func (m *message) expired() bool { return m.Expires != 0 && m.Expires <= time.Now().UnixMilli() }

// publication is a message as a client sent it.
type publication struct {
	topic   string
	payload []byte
	qos     byte
	retain  bool
	extras  *packets.Properties // nil if there are none to pass on
}

// extrasOf copies the MQTT 5 properties that travel with a message. Pointing into the packet
// would move all of it to the heap, for every message.
func extrasOf(in *packets.Properties) *packets.Properties {
	if !in.PayloadFormatFlag && in.MessageExpiryInterval == 0 &&
		len(in.ContentType)+len(in.ResponseTopic)+len(in.CorrelationData)+len(in.User) == 0 {
		return nil
	}
	return &packets.Properties{
		PayloadFormat: in.PayloadFormat, PayloadFormatFlag: in.PayloadFormatFlag, MessageExpiryInterval: in.MessageExpiryInterval,
		ContentType: in.ContentType, ResponseTopic: in.ResponseTopic, CorrelationData: in.CorrelationData, User: in.User,
	}
}

func (p *publication) message(audience audience) *message {
	// A decoded topic shares the packet's memory.
	m := &message{Topic: strings.Clone(p.topic), Payload: blob(p.payload), QoS: p.qos, Retain: p.retain, Audience: audience}
	if p.extras != nil {
		fixed := *p.extras
		if fixed.MessageExpiryInterval > 0 { // it counts down, so it is encoded last
			m.Expires, fixed.MessageExpiryInterval = time.Now().Add(seconds(fixed.MessageExpiryInterval)).UnixMilli(), 0
		}
		m.Properties = encodeProperties(&fixed)
	}
	return m
}

// encodeProperties leaves off the length in front, so that more can be appended.
func encodeProperties(p *packets.Properties) blob {
	var out bytes.Buffer
	p.Encode(packets.Publish, packets.Mods{AllowResponseInfo: true}, &out, 0)
	_, _, _ = packets.DecodeLength(&out)
	return blob(out.String())
}

// delivery is a message on its way to one session. The exported fields are stored.
type delivery struct {
	message *message
	number  uint64       // of its record, if it has one
	allowed *access.User // the rights that it has been checked against

	Identifiers blob   `json:",omitempty"` // encoded subscription identifiers
	Sent        uint64 `json:",omitempty"` // orders the stored ones that are in flight
	PacketID    uint16 `json:",omitempty"` // once it has been sent
	QoS         byte
	Retain      bool
	Released    bool `json:",omitempty"` // PUBREC has come, so PUBREL is what is left to send
}

// lengths returns the remaining length of the PUBLISH packet, and that of its properties.
func (d *delivery) lengths(version byte) (remaining, properties int) {
	m := d.message
	remaining = 2 + len(m.Topic) + len(m.Payload)
	if d.QoS > 0 {
		remaining += 2
	}
	if version < 5 {
		return remaining, 0
	}
	properties = len(m.Properties) + len(d.Identifiers)
	if m.Expires != 0 {
		properties += 5
	}
	return remaining + varintSize(properties) + properties, properties
}

func (d *delivery) packetSize(version byte) int {
	remaining, _ := d.lengths(version)
	return 1 + varintSize(remaining) + remaining
}

func varintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// appendHeader encodes the PUBLISH packet up to its payload. mochi's encoder would allocate, and copy that.
func (d *delivery) appendHeader(out []byte, version byte, again bool) []byte {
	m := d.message
	header := packets.Publish<<4 | d.QoS<<1
	if again {
		header |= 8
	}
	if d.Retain {
		header |= 1
	}
	remaining, properties := d.lengths(version)
	out = binary.AppendUvarint(append(out, header), uint64(remaining))
	out = append(binary.BigEndian.AppendUint16(out, uint16(len(m.Topic))), m.Topic...)
	if d.QoS > 0 {
		out = binary.BigEndian.AppendUint16(out, d.PacketID)
	}
	if version == 5 {
		out = binary.AppendUvarint(out, uint64(properties))
		out = append(append(out, m.Properties...), d.Identifiers...)
		if m.Expires != 0 {
			left := max(1, (m.Expires-time.Now().UnixMilli()+999)/1000)
			out = binary.BigEndian.AppendUint32(append(out, packets.PropMessageExpiryInterval), uint32(left))
		}
	}
	return out
}

// appendAck encodes PUBACK, PUBREC, PUBREL or PUBCOMP. Only MQTT 5 has a code other than 0.
func appendAck(out []byte, kind byte, id uint16, code byte) []byte {
	header := kind << 4
	if kind == packets.Pubrel {
		header |= 2
	}
	if code == 0 {
		return binary.BigEndian.AppendUint16(append(out, header, 2), id)
	}
	return append(binary.BigEndian.AppendUint16(append(out, header, 3), id), code)
}
