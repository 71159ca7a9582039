package external

import (
	"context"

	"mqttdb/internal/bytesize"
	"mqttdb/internal/mqttconn"
)

// smallMessage is a size that every broker takes.
const smallMessage = 4 << 10

// sizes finds out how large a message the broker takes. MQTT 3.1.1 does not tell: the broker
// hangs up, and would do so on every connection, each of which starts with the same message.
//
// So after a lost connection, a message larger than any that has arrived since goes alone, as
// a trial. When two trials have ended their connections, messages of that size are left out.
// It belongs to the sender.
type sizes struct {
	largest int    // of all that were sent
	doubted int    // largest, as it was when the last connection ended
	taken   int    // the largest that passed a trial
	failed  int    // the last that did not, or 0
	limit   int    // the smallest that is left out, or 0
	blamed  bool   // a trial has ended this connection
	leftOut string // the topic that was logged last
}

// publish sends m, unless the broker would hang up on it.
func (s *session) publish(ctx context.Context, m mqttconn.Message) error {
	z, size := &s.sizes, len(m.Topic)+len(m.Payload)
	z.largest = max(z.largest, size)
	switch {
	case size <= max(smallMessage, z.taken) || z.taken >= z.doubted:
		return s.conn.Publish(ctx, m)
	case z.limit == 0 || size < z.limit:
		return s.try(ctx, m, size)
	case m.Topic != z.leftOut:
		z.leftOut = m.Topic
		s.log.Error("a message is left out, as the broker hangs up on that size; raise the broker's limit and restart it",
			"topic", m.Topic, "size", bytesize.Size(size))
	}
	return nil
}

func (s *session) try(ctx context.Context, m mqttconn.Message, size int) error {
	if err := s.conn.RoundTrip(ctx); err != nil {
		return err
	}
	err := s.conn.Publish(ctx, m)
	if err == nil {
		err = s.conn.RoundTrip(ctx)
	}
	s.sizes.tried(size, err == nil)
	return err
}

func (z *sizes) tried(size int, passed bool) {
	if passed {
		if z.taken = size; size >= z.failed {
			z.failed = 0
		}
		return
	}
	if z.failed != 0 {
		z.limit = max(size, z.failed)
	}
	z.failed, z.blamed = size, true
}

// connectionEnded forgets the limit unless a trial was the cause, since the broker may have a new one.
func (z *sizes) connectionEnded() {
	if !z.blamed {
		*z = sizes{largest: z.largest}
	}
	z.doubted, z.blamed = z.largest, false
}
