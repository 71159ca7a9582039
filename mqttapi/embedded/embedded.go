// Package embedded is the MQTT broker inside the server.
//
// mochi-mqtt runs each connection: it frames, decodes and validates packets, and answers CONNECT,
// PINGREQ and DISCONNECT. Its delivery of messages is not used, because it drops them when a queue
// is full, resends them out of order, and keeps both directions in one space of packet ids. A hook
// takes publications and subscriptions instead, and gives each session one ordered outbox.
//
// Locks are taken in this order: Broker.mu, Broker.routes, session.mu, store.mu. None is held
// during a call of the Handler or a write to a socket.
package embedded

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/access"
	"mqttdb/mqttapi/transport"
)

// Options configure a Broker.
type Options struct {
	// Listen holds host:port pairs, or mqtt, mqtts, ws and wss URLs.
	Listen []string
	// TLS serves the mqtts and wss addresses.
	TLS *tls.Config
	// Origins are the web pages, besides those on our own host, that may connect by WebSocket.
	Origins access.Origins
	// Users must log in. With nil, everybody may do everything.
	Users *access.Users
	// Dir keeps persistent sessions and clients' retained messages. With "", they end with the process.
	Dir string
	// MaxPayload is the size of the largest document, 16 MiB by default. Somewhat larger
	// packets are let in, so that the handler can say what is wrong with them.
	MaxPayload int

	// IsCommand reports whether messages on a topic go to the handler.
	IsCommand func(topic string) bool
	// IsOwn reports whether only the database may publish on a topic.
	IsOwn func(topic string) bool
	// MayReceive reports whether a user, who is no administrator, may see a command or an own topic.
	MayReceive func(user *access.User, topic string) bool
	// MaySend reports whether a command of such a user is also retained and shown to subscribers.
	// The handler gets it either way.
	MaySend func(user *access.User, topic string) bool

	Logger *slog.Logger
}

// Broker is a transport.Transport that serves MQTT 3.1, 3.1.1 and 5 itself.
type Broker struct {
	opts    Options
	limits  limits
	log     *slog.Logger
	server  *mqtt.Server
	handler transport.Handler
	store   *store        // nil without Options.Dir
	serial  atomic.Uint64 // numbers sessions and everything that is stored

	unready      error
	listeners    []io.Closer
	urls         []string
	stopWatching func()
	closing      context.Context
	beginClosing context.CancelFunc
	serving      sync.WaitGroup // connections

	mu       sync.Mutex
	links    map[*link]struct{}
	sessions map[sessionKey]*session

	routes   sync.RWMutex
	index    node
	retained retainedSet

	intake        sync.RWMutex // read-locked during Handle
	intakeStopped bool

	publisher router // Publish's own
}

var _ transport.Transport = (*Broker)(nil)

// New restores the sessions, so that they miss nothing that is published before Start.
// If that fails, Start says so.
func New(opts Options) *Broker {
	b := &Broker{
		opts:         opts,
		limits:       newLimits(opts.MaxPayload),
		log:          opts.Logger,
		stopWatching: func() {},
		links:        map[*link]struct{}{},
		sessions:     map[sessionKey]*session{},
	}
	if b.log == nil {
		b.log = slog.New(slog.DiscardHandler)
	}
	b.closing, b.beginClosing = context.WithCancel(context.Background())
	b.server = newServer(b.limits)
	b.publisher.broker = b
	b.unready = cmp.Or(b.server.AddHook(&hook{}, nil), b.restore())
	if opts.Users != nil {
		b.stopWatching = opts.Users.Watch(b.refreshUsers)
	}
	return b
}

// Start listens. After an error the broker is closed.
func (b *Broker) Start(handler transport.Handler) error {
	b.handler = handler
	err := b.unready
	for i := 0; err == nil && i < len(b.opts.Listen); i++ {
		err = b.listen(b.opts.Listen[i])
	}
	if err != nil {
		return errors.Join(err, b.Close(context.Background()))
	}
	return nil
}

// URLs returns where a started broker listens, with the ports that it really got.
func (b *Broker) URLs() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.urls
}

// Clients returns the number of open connections.
func (b *Broker) Clients() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.links)
}

// Dial connects a client inside this process to a started broker. It needs no login and has every right.
func (b *Broker) Dial() (net.Conn, error) {
	if b.closing.Err() != nil {
		return nil, net.ErrClosed
	}
	client, server := net.Pipe()
	go b.serve(&link{Conn: server, socket: server, inside: true})
	return client, nil
}

// Publish queues the messages for their subscribers and acknowledges the commands. It never waits for a client.
func (b *Broker) Publish(messages []transport.Message, outcomes []transport.Outcome) {
	r := &b.publisher
	b.routes.RLock()
	for i := range messages {
		r.publish(&messages[i])
	}
	b.routes.RUnlock()
	for _, outcome := range outcomes {
		if c, ok := outcome.Command.Sender.(*command); ok && c.receipt != nil {
			c.session.settle(c.receipt, outcomeCode(outcome.Refused))
			r.touch(c.session)
		}
	}
	r.flush()
}

// StopIntake refuses all later commands.
func (b *Broker) StopIntake() {
	b.intake.Lock()
	defer b.intake.Unlock()
	b.intakeStopped = true
}

// Close stops listening, sends what is queued until ctx ends, disconnects and saves the sessions.
func (b *Broker) Close(ctx context.Context) error {
	b.stopWatching()
	b.mu.Lock()
	b.beginClosing()
	b.mu.Unlock()
	b.StopIntake()
	for _, listener := range b.listeners {
		_ = listener.Close()
	}
	for b.dismissServed(ctx.Err() != nil) {
		time.Sleep(2 * time.Millisecond)
	}
	b.serving.Wait()
	b.mu.Lock()
	for _, s := range b.sessions {
		s.stopTimers()
	}
	b.mu.Unlock()
	return b.store.close()
}

// dismissServed ends the connections that have been sent everything, or all, and reports whether others remain.
func (b *Broker) dismissServed(all bool) (remain bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.links {
		if all || l.session == nil || l.session.served(l) {
			l.stop(packets.ErrServerShuttingDown)
		} else {
			remain = true
		}
	}
	return remain
}
