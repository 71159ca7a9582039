package mqttconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

const (
	maxUnconfirmed = 4096 // publications that the broker has not yet acknowledged
	busyAt         = 64   // of them make a burst
	refusedCode    = 0x80 // in a SUBACK

	// Once its queue for a client is full, mosquitto drops any packet, acknowledgements included.
	// So a question without an answer is asked again, after these times and then ever longer ones.
	askAgain       = 500 * time.Millisecond
	subscribeAgain = 5 * time.Second // longer, as it repeats the retained messages

	unusedFilter = "mqttdb/unused"
)

var errNoAnswer = errors.New("no answer")

// Subscribe returns once the broker has granted every filter, or else ErrRefused.
func (c *Conn) Subscribe(ctx context.Context, qos byte, filters ...string) error {
	wanted := make(map[string]byte, len(filters))
	for _, filter := range filters {
		wanted[filter] = qos
	}
	token, err := c.ask(ctx, subscribeAgain, func() paho.Token { return c.client.SubscribeMultiple(wanted, nil) })
	if err != nil {
		return err
	}
	for _, filter := range filters {
		if token.(*paho.SubscribeToken).Result()[filter] >= refusedCode {
			return fmt.Errorf("%w the subscription to %s", ErrRefused, filter)
		}
	}
	return nil
}

// Unsubscribe returns once the broker has dropped the filters.
func (c *Conn) Unsubscribe(ctx context.Context, filters ...string) error {
	_, err := c.ask(ctx, askAgain, func() paho.Token { return c.client.Unsubscribe(filters...) })
	return err
}

// RoundTrip returns once the broker has read all that was sent before.
func (c *Conn) RoundTrip(ctx context.Context) error { return c.Unsubscribe(ctx, unusedFilter) }

func (c *Conn) ask(ctx context.Context, patience time.Duration, send func() paho.Token) (paho.Token, error) {
	for ; ; patience *= 2 {
		c.sending.Lock()
		token := send()
		c.sending.Unlock()
		if err := c.waitAtMost(ctx, token, patience); !errors.Is(err, errNoAnswer) {
			return token, err
		}
	}
}

// Publish queues m, and blocks while the broker is far behind. After an error, what was published
// since the last Flush may or may not have arrived; nothing is sent again on a later connection.
func (c *Conn) Publish(ctx context.Context, m Message) error {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	if err := c.makeRoom(ctx); err != nil {
		return err
	}
	c.sending.Lock()
	token := c.client.Publish(m.Topic, m.QoS, m.Retain, m.Payload)
	c.sending.Unlock()
	if err := token.Error(); err != nil || m.QoS == 0 {
		return err
	}
	c.unconfirmed = append(c.unconfirmed, token)
	if n := len(c.unconfirmed); n > busyAt {
		c.lagging.Store(&c.unconfirmed[n-busyAt])
	}
	return nil
}

func (c *Conn) makeRoom(ctx context.Context) error {
	for len(c.unconfirmed) > 0 && finished(c.unconfirmed[0]) {
		if err := c.unconfirmed[0].Error(); err != nil {
			return err
		}
		c.unconfirmed = c.unconfirmed[1:]
	}
	if len(c.unconfirmed) < maxUnconfirmed {
		return cmp.Or(c.Err(), context.Cause(ctx))
	}
	if err := c.waitAtMost(ctx, c.unconfirmed[0], askAgain); !errors.Is(err, errNoAnswer) {
		return err
	}
	if err := c.RoundTrip(ctx); err != nil {
		return err
	}
	confirmed := func(token paho.Token) bool { return finished(token) && token.Error() == nil }
	c.overdue, c.unconfirmed = slices.DeleteFunc(append(c.overdue, c.unconfirmed...), confirmed), nil
	return nil
}

// Busy reports whether the broker is working through a burst of ours.
func (c *Conn) Busy() bool {
	token := c.lagging.Load()
	return token != nil && !finished(*token)
}

// Flush returns once the broker has acknowledged everything published so far with a QoS above 0.
func (c *Conn) Flush(ctx context.Context) error {
	c.publishing.Lock()
	tokens := slices.Concat(c.overdue, c.unconfirmed)
	c.publishing.Unlock()
	for _, token := range tokens {
		if err := c.wait(ctx, token); err != nil {
			return err
		}
	}
	return nil
}

func finished(token paho.Token) bool {
	select {
	case <-token.Done():
		return true
	default:
		return false
	}
}

func (c *Conn) wait(ctx context.Context, token paho.Token) error {
	if !finished(token) {
		select {
		case <-token.Done():
		case <-c.Done():
			return c.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return token.Error()
}

func (c *Conn) waitAtMost(ctx context.Context, token paho.Token, patience time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errNoAnswer)
	defer cancel()
	return c.wait(ctx, token)
}
