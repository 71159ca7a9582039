// Package client sends requests to a database over MQTT, and matches the replies.
//
// A request is sent again after a lost connection or a restart of the server. So it must be a read,
// a write that does no harm twice, or be marked with Once.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/internal/mqttconn"
	"mqttdb/mqttapi/transport"
)

// ErrNoAnswer is wrapped by the error of a request that got no reply.
var ErrNoAnswer = errors.New("no server answers")

var errStopped = errors.New("the broker is there, but the database has stopped")

// Options say where the database is.
type Options struct {
	Broker  mqttconn.Options
	Name    string
	Timeout time.Duration // for one reply, also across a lost connection; 30 s by default
	// Notify, if set, is told why the way to the server is lost, and is told nil once it is back.
	Notify func(error)
}

// Client is a connection that comes back by itself. Its methods may be called from any goroutine.
type Client struct {
	opts    Options
	broker  *mqttconn.Broker
	topics  transport.Topics
	path    string
	stop    context.CancelFunc
	running sync.WaitGroup

	link    atomic.Pointer[link]
	state   atomic.Value  // the payload of the connected topic
	revised chan struct{} // the rev topic has a new one
	lost    atomic.Bool   // what Notify was last told
	tokens  atomic.Uint64
	waiting sync.Map // the reply channel of each Call, by token
}

// link is the way to the server for a stretch of time. What was sent on it may be lost once it has ended.
type link struct {
	conn  *mqttconn.Conn // nil if there is no way,
	cause error          // and then why not, if that is known
	ended chan struct{}
}

// Dial returns once the database has answered.
func Dial(ctx context.Context, opts Options) (_ *Client, err error) {
	opts.Timeout = cmp.Or(opts.Timeout, 30*time.Second)
	// Finding that nobody is there should be quick, unless the user asks for much patience.
	opts.Broker.ConnectTimeout = max(min(opts.Timeout, 5*time.Second), opts.Timeout/6)
	opts.Broker.MinBackoff, opts.Broker.MaxBackoff = 100*time.Millisecond, 2*time.Second
	c := &Client{opts: opts, path: "cli/" + rand.Text(), revised: make(chan struct{}, 1)}
	if c.topics, err = transport.NewTopics(opts.Name); err != nil {
		return nil, fmt.Errorf("--name: %w", err)
	}
	if c.broker, err = mqttconn.New(opts.Broker); err != nil {
		return nil, err
	}
	c.link.Store(&link{ended: make(chan struct{})})
	var life context.Context
	life, c.stop = context.WithCancel(context.Background())
	c.running.Go(func() {
		c.broker.Stay(life, mqttconn.Hooks{
			Receive: c.receive,
			Serve:   func(conn *mqttconn.Conn) error { return c.subscribe(life, conn) },
			Lost:    func(err error) { c.relink(nil, err) },
		})
	})
	if err := c.probe(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close disconnects.
func (c *Client) Close() {
	c.stop()
	c.running.Wait()
}

func (c *Client) subscribe(ctx context.Context, conn *mqttconn.Conn) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.opts.Broker.ConnectTimeout, errors.New("the broker does not confirm a subscription"))
	defer cancel()
	if err := conn.Subscribe(ctx, 1, c.topics.Join(transport.Res, c.path)); err != nil {
		return err
	}
	c.relink(conn, nil)
	// These two only save time, so a broker may refuse them.
	_ = conn.Subscribe(ctx, 0, c.topics.Of(transport.Connected), c.topics.Of(transport.Rev))
	return nil
}

func (c *Client) relink(conn *mqttconn.Conn, cause error) {
	close(c.link.Swap(&link{conn, cause, make(chan struct{})}).ended)
}

func (c *Client) receive(d mqttconn.Delivery) {
	d.Ack()
	switch kind, _ := c.topics.Split(d.Topic()); kind {
	case transport.Res:
		reply := parseReply(string(d.Payload()))
		if replies, found := c.waiting.LoadAndDelete(reply.Get("token").Uint()); found {
			select {
			case replies.(chan Reply) <- reply:
			default:
			}
		}
	case transport.Rev:
		select {
		case c.revised <- struct{}{}:
		default:
		}
	case transport.Connected:
		c.state.Store(string(d.Payload()))
		if string(d.Payload()) == transport.Gone {
			c.relink(nil, errStopped)
		} else if !d.Retained() {
			c.relink(d.Conn, nil)
		}
	}
}

// probe waits for the reply to an empty batch. Without it a write could be left in a broker's
// queue, and run whenever its database next starts.
func (c *Client) probe(ctx context.Context) error {
	call := c.newCall(Batch())
	defer c.waiting.Delete(call.token)
	tick := time.Tick(100 * time.Millisecond)
	call.send(ctx, 0)
	for sent := time.Now(); call.link.cause == nil; {
		select {
		case <-call.replies:
			return nil
		case <-call.link.ended:
			call.send(ctx, 0)
			sent = time.Now()
		case <-tick:
			if cause := c.overdue(time.Since(sent)); cause != nil && call.link.conn != nil {
				return c.failure(cause)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.failure(call.link.cause)
}

// overdue says why the probe has waited long enough, if it has. That depends on what the connected topic promises.
func (c *Client) overdue(waited time.Duration) error {
	switch state, patience := c.state.Load(), c.opts.Broker.ConnectTimeout; {
	case state == nil && waited > patience/3:
		return fmt.Errorf("the broker is there, but no database named %s; start one, or check --name", c.opts.Name)
	case state == transport.NotReady && waited > c.opts.Timeout:
		return fmt.Errorf("%s is still starting after %v (--timeout)", c.opts.Name, c.opts.Timeout)
	case state != transport.NotReady && waited > patience:
		return fmt.Errorf("the broker knows of %s, but it does not reply; it may be down, "+
			"or the broker may keep this login from its req/ and res/ topics", c.opts.Name)
	}
	return nil
}

func (c *Client) failure(cause error) error {
	if errors.Is(cause, mqttconn.ErrRefused) {
		return fmt.Errorf("%w; check --username and --password", cause)
	}
	return fmt.Errorf("%w at %s: %w", ErrNoAnswer, c.broker, cause)
}
