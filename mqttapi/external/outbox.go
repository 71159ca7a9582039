package external

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/mqttapi/transport"
)

const (
	// Above slowBytes the database waits for the sender, as long as that gets anything sent.
	slowBytes = 4 << 20
	patience  = 250 * time.Millisecond
	// Above fullBytes the messages are given up, and the broker is brought up to date from the store.
	fullBytes = 64 << 20

	messageOverhead = 64
)

// outbox holds what one connection has yet to send. It takes messages only while it is open.
type outbox struct {
	filled chan struct{} // there may be something to take
	taken  chan struct{}
	sent   atomic.Int64 // counted by the sender, as a sign of life

	stalledAt int64 // the value of sent at which add has stopped waiting; add's own

	mu    sync.Mutex
	batch batch
	bytes int
	open  bool
}

// batch is messages, and the commands to acknowledge after them.
type batch struct {
	messages []transport.Message
	done     []*command
}

func newOutbox() *outbox {
	return &outbox{filled: make(chan struct{}, 1), taken: make(chan struct{}, 1), stalledAt: -1}
}

func (o *outbox) setOpen(open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open, o.batch.messages, o.bytes = open, nil, 0
}

func (o *outbox) size() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.bytes
}

// add queues a batch, and holds up its caller while the sender is busy but behind, until ctx ends.
// Calls do not overlap.
func (o *outbox) add(ctx context.Context, messages []transport.Message, done []*command) {
	for o.size() > slowBytes && o.sent.Load() != o.stalledAt && ctx.Err() == nil {
		before := o.sent.Load()
		select {
		case <-o.taken:
		case <-time.After(patience):
			o.stalledAt = before
		}
	}
	if o.size() > fullBytes {
		o.setOpen(false)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.batch.done = append(o.batch.done, done...)
	if o.open {
		for _, m := range messages {
			if isWithdrawn(m) {
				continue
			}
			m.To = nil // the broker decides who hears a reply
			o.batch.messages = append(o.batch.messages, m)
			o.bytes += len(m.Topic) + len(m.Payload) + messageOverhead
		}
	}
	signal(o.filled)
}

// take returns all that waits, and goes on in the memory of spare. If the outbox is
// not open, messages have been left out.
func (o *outbox) take(spare batch) (taken batch, open bool) {
	clear(spare.messages)
	clear(spare.done)
	o.mu.Lock()
	defer o.mu.Unlock()
	taken, o.batch, o.bytes = o.batch, batch{spare.messages[:0], spare.done[:0]}, 0
	signal(o.taken)
	return taken, o.open
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
