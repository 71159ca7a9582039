package embedded

import (
	"iter"
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"
	"github.com/tidwall/btree"

	"mqttdb/internal/wildcard"
)

var errRetainedFull = packets.Code{Code: packets.ErrQuotaExceeded.Code, Reason: "there is no room for more retained messages"}

// retainedSet holds clients' retained messages, under Broker.routes. The database's own are not copied here.
type retainedSet struct {
	byTopic btree.Map[string, retainedMessage]
	size    int
	swept   time.Time
}

type retainedMessage struct {
	*message
	record uint64
}

// retain stores m, or clears its topic. It reports false if there is no room.
func (b *Broker) retain(m *message) bool {
	if m.Payload != "" && !b.hasRoomToRetain(m) {
		return false
	}
	record := b.serial.Add(1)
	if m.Payload != "" {
		b.store.put(retainedKind, record, m) // first, so that a kill finds at least one of the two
	}
	b.replaceRetained(m.Topic, retainedMessage{m, record})
	return true
}

func (b *Broker) replaceRetained(topic string, next retainedMessage) {
	set := &b.retained
	if old, ok := set.byTopic.Delete(topic); ok {
		set.size -= old.size()
		b.store.delete(retainedKind, old.record)
	}
	if next.message != nil && next.Payload != "" {
		set.byTopic.Set(topic, next)
		set.size += next.size()
	}
}

func (b *Broker) hasRoomToRetain(m *message) bool {
	set := &b.retained
	if time.Since(set.swept) > time.Minute {
		b.sweepRetained()
	}
	growth := m.size()
	if old, ok := set.byTopic.Get(m.Topic); ok {
		growth -= old.size()
	}
	return set.size+growth <= b.limits.retained
}

// sweepRetained frees the room of expired messages. They are never sent, swept or not.
func (b *Broker) sweepRetained() {
	b.retained.swept = time.Now()
	b.retained.byTopic.Copy().Scan(func(topic string, m retainedMessage) bool {
		if m.expired() {
			b.replaceRetained(topic, retainedMessage{})
		}
		return true
	})
}

// matching returns the messages as they are now. It needs the write lock, but its result none.
func (set *retainedSet) matching(filter string) iter.Seq[*message] {
	snapshot, prefix := set.byTopic.Copy(), wildcard.Prefix(filter)
	exact := prefix == filter
	return func(yield func(*message) bool) {
		snapshot.Ascend(prefix, func(topic string, m retainedMessage) bool {
			return strings.HasPrefix(topic, prefix) && (!wildcard.Match(filter, topic) || yield(m.message)) && !exact
		})
	}
}
