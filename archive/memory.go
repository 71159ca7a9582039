package archive

import (
	"bytes"
	"encoding/gob"

	"github.com/cespare/xxhash/v2"

	"mqttdb/archive/spool"
)

const (
	// rememberedTopics is how many of the latest topics are known at least.
	// A replay on a forgotten one is archived.
	rememberedTopics = 200_000
	// rememberedPackets is more than brokers leave unacknowledged. Twice that is still far from the
	// 65,535 after which their packet ids come round again.
	rememberedPackets = 8192
)

// memory is what an MQTT source knows of earlier messages. It lives on in the notes of the spool.
type memory struct {
	Time     int64  // of the last message
	Payloads recent // the hash of the last payload, by the hash of its topic
	Packets  recent // the hash of a QoS 2 message, by its packet id
	Count    int    // of packets with an id, since Packets last aged

	retained string
}

// recent is a map that forgets what has not been set since it aged twice.
type recent struct{ New, Old map[uint64]uint64 }

func (r *recent) set(key, value uint64) {
	if r.New == nil {
		r.New = map[uint64]uint64{}
	}
	r.New[key] = value
}

func (r *recent) has(key, value uint64) bool {
	known, ok := r.New[key]
	if !ok {
		known, ok = r.Old[key]
	}
	return ok && known == value
}

func (r *recent) age() { r.New, r.Old = nil, r.New }

func packetHash(e *spool.Entry) uint64 {
	return xxhash.Sum64String(e.Topic)*31 + xxhash.Sum64String(e.Payload)
}

// admit reports whether e is news, and if so gives it its time and remembers it.
// A document is replayed also without the retained flag: for each get, and when its server starts.
func (m *memory) admit(e *spool.Entry, isDocument bool) bool {
	switch {
	case e.QoS == 2 && e.Dup && m.Packets.has(e.Seq, packetHash(e)):
		return false
	case e.Retained && m.retained == RetainedSkip:
		return false
	case (e.Retained || isDocument) && m.retained == RetainedChanged &&
		m.Payloads.has(xxhash.Sum64String(e.Topic), xxhash.Sum64String(e.Payload)):
		return false
	}
	e.Time = max(e.Time, m.Time+1)
	m.Remember(e)
	return true
}

// Remember implements spool.Memory.
func (m *memory) Remember(e *spool.Entry) {
	m.Time = e.Time
	if m.retained == RetainedChanged {
		if len(m.Payloads.New) == rememberedTopics {
			m.Payloads.age()
		}
		m.Payloads.set(xxhash.Sum64String(e.Topic), xxhash.Sum64String(e.Payload))
	}
	if e.QoS > 0 {
		if m.Count = (m.Count + 1) % rememberedPackets; m.Count == 0 {
			m.Packets.age()
		}
	}
	if e.QoS == 2 {
		m.Packets.set(e.Seq, packetHash(e))
	}
}

// Restore implements spool.Memory.
func (m *memory) Restore(note []byte) error {
	if len(note) == 0 {
		return nil
	}
	return gob.NewDecoder(bytes.NewReader(note)).Decode(m)
}

func (m *memory) note() ([]byte, error) {
	var note bytes.Buffer
	err := gob.NewEncoder(&note).Encode(m)
	return note.Bytes(), err
}
