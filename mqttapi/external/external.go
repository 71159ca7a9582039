// Package external serves the database as a client of an outside broker.
//
// Three goroutines meet here: paho's reader hands commands to the database, the commit goroutine
// puts what it has to say into an outbox, and a sender empties that. The sender can come to wait
// for the reader, as the broker's acknowledgements arrive among the commands. So the commit
// goroutine waits for the sender only while that makes progress, which rules out a deadlock.
package external

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/db"
	"mqttdb/internal/mqttconn"
	"mqttdb/mqttapi/transport"
)

// Options are the settings of a Client.
type Options struct {
	// Broker says where and how to connect. The session and the will are the Client's affair.
	// The client id is made from the instance name unless it is given.
	Broker  mqttconn.Options
	Topics  transport.Topics
	DB      *db.DB
	Cluster Cluster // nil on a single node
	Logger  *slog.Logger
}

// Client is a transport.Transport that stays connected to one broker.
type Client struct {
	broker    *mqttconn.Broker
	topics    transport.Topics
	connected string // that topic
	rev       string // and that one
	db        *db.DB
	log       *slog.Logger
	handler   transport.Handler
	cluster   Cluster

	ready    context.Context // ends once the database has its views
	setReady context.CancelFunc
	intake   context.Context // ends with StopIntake
	endInput context.CancelFunc
	stop     context.CancelFunc
	stopped  chan struct{}

	handling sync.Mutex              // held during Handle
	session  atomic.Pointer[session] // the last one that was opened
	opened   chan struct{}           // signals a new one
	sizes    sizes

	// These belong to the goroutine that connects.
	lastLoss   string
	office     office
	lastServed time.Time
}

// New checks the options. It does not connect yet.
func New(opts Options) (*Client, error) {
	c := &Client{
		topics: opts.Topics, connected: opts.Topics.Of(transport.Connected), rev: opts.Topics.Of(transport.Rev),
		cluster: opts.Cluster, office: office{term: context.Background()},
		db: opts.DB, log: opts.Logger, stopped: make(chan struct{}), opened: make(chan struct{}, 1),
	}
	settings := opts.Broker
	// Every broker must take an id of up to 23 letters and digits.
	settings.ClientID = cmp.Or(settings.ClientID, fmt.Sprintf("mqttdb%.6x", sha256.Sum256([]byte(opts.Topics.Name()))))
	settings.Persistent = true
	settings.Will = new(c.status(transport.Gone))
	settings.MinBackoff, settings.MaxBackoff = 100*time.Millisecond, 5*time.Second
	var err error
	if c.broker, err = mqttconn.New(settings); err != nil {
		return nil, err
	}
	c.db.KeepDeletions(0) // until the broker has had them
	c.db.PaceExpiry(c.busy)
	c.ready, c.setReady = context.WithCancel(context.Background())
	c.intake, c.endInput = context.WithCancel(context.Background())
	return c, nil
}

// URLs returns the broker's URL, without any secret.
func (c *Client) URLs() []string { return []string{c.broker.String()} }

// Ready reports whether the broker has been told, on a connection that still stands, that connected is 2.
func (c *Client) Ready() bool {
	s := c.session.Load()
	if s == nil {
		return false
	}
	select {
	case <-s.ended:
		return false
	default:
		return s.agreed.Load()
	}
}

// busy reports whether the broker has yet to take a burst of messages.
func (c *Client) busy() bool {
	s := c.session.Load()
	return s != nil && s.conn.Err() == nil && (s.outbox.size() > 0 || s.conn.Busy())
}

func (c *Client) status(payload string) mqttconn.Message {
	return mqttconn.Message{Topic: c.connected, Payload: payload, QoS: 1, Retain: true}
}

// Start implements transport.Transport.
func (c *Client) Start(handler transport.Handler) error {
	c.handler = handler
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	go func() {
		defer close(c.stopped)
		c.broker.Stay(ctx, mqttconn.Hooks{
			Before:  func() { c.awaitOffice(ctx) },
			Receive: c.receive,
			Serve:   func(conn *mqttconn.Conn) error { return newSession(c, conn).serve(ctx) },
			Lost:    c.lost,
		})
	}()
	return nil
}

// receive holds up the first messages of a connection until its session is open.
func (c *Client) receive(d mqttconn.Delivery) {
	s := c.session.Load()
	for ; s == nil || s.conn != d.Conn; s = c.session.Load() {
		select {
		case <-c.opened:
		case <-d.Conn.Done():
			return
		}
	}
	s.receive(d)
}

func (c *Client) lost(err error) {
	if err.Error() != c.lastLoss && !errors.Is(err, errDeposed) {
		c.lastLoss = err.Error()
		c.log.Warn("no connection to the broker; trying again", "reason", err)
	}
}

// explain adds the likely cause to a failure of the first steps on a connection.
func (c *Client) explain(err error) error {
	if strings.HasPrefix(c.topics.Name(), "$") {
		return fmt.Errorf("%w; some brokers refuse topics that begin with $: choose a --name without it, or grant access to %s", err, c.topics.Of("#"))
	}
	return fmt.Errorf("%w; grant access to %s, or choose another --name", err, c.topics.Of("#"))
}

// Publish implements transport.Transport. Without a connection it keeps nothing,
// since the next one starts by bringing the broker up to date.
func (c *Client) Publish(messages []transport.Message, outcomes []transport.Outcome) {
	if c.ready.Err() == nil && slices.Contains(messages, transport.Message{Topic: c.connected, Payload: transport.Ready, Retain: true}) {
		c.setReady()
	}
	if s := c.session.Load(); s != nil {
		s.outbox.add(c.intake, messages, s.settle(outcomes))
	}
}

// StopIntake implements transport.Transport. What the broker delivers from now on is not
// acknowledged, so it comes again at the next start.
func (c *Client) StopIntake() {
	c.endInput()
	c.handling.Lock()
	defer c.handling.Unlock()
}

// Close implements transport.Transport. Whatever does not reach the broker is published at the
// next start, so that is no error.
func (c *Client) Close(ctx context.Context) error {
	if s := c.session.Load(); s != nil {
		s.finish(ctx)
	}
	c.stop()
	<-c.stopped
	return nil
}
