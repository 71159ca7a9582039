package mqttconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

// closeTime is for the broker to read the last packets and hang up.
const closeTime = time.Second

var (
	// ErrRefused is wrapped by the error of a connection or subscription to which the broker said no.
	ErrRefused = errors.New("the broker refused")
	errClosed  = errors.New("the connection is closed")
)

// Message is a publication or a will.
type Message struct {
	Topic   string
	Payload string
	QoS     byte
	Retain  bool
}

// Delivery is a message from the broker, with its Topic, Payload, Qos, Retained, Duplicate and
// MessageID. Ack may be called later, from any goroutine. It follows every Publish that has
// returned, and does nothing once Conn has ended.
type Delivery struct {
	paho.Message
	Conn *Conn
}

// Conn is one connection. Its methods may be called from any goroutine, and return once it has ended.
type Conn struct {
	// Resumed says that the broker still had the session, or may have: MQTT 3.1 does not tell,
	// and any failure before CONNACK leads to that version. It is set when Connect returns.
	Resumed bool

	client paho.Client
	ctx    context.Context
	cancel context.CancelCauseFunc

	sending sync.Mutex // keeps requests away from a paho client that is disconnecting

	publishing  sync.Mutex
	unconfirmed []paho.Token               // oldest first
	overdue     []paho.Token               // unconfirmed too, but no longer holding up Publish
	lagging     atomic.Pointer[paho.Token] // busyAt publications before the last

	receiving sync.Mutex
	closed    bool
}

// Connect makes one attempt; ctx bounds only that. The caller must Close the connection.
//
// receive gets the messages one by one and in order, possibly before Connect returns. While it
// blocks, nothing is read, so it must not wait for Subscribe, Publish or Flush, and it must give
// up when the Done of the message's Conn is closed. Keep-alives go on meanwhile.
func (b *Broker) Connect(ctx context.Context, receive func(Delivery)) (*Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, b.opts.ConnectTimeout, fmt.Errorf("no answer within %v", b.opts.ConnectTimeout))
	defer cancel()
	c := &Conn{}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())

	var latest atomic.Pointer[socket] // paho dials a second time to try MQTT 3.1
	options := b.pahoOptions().
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) { c.deliver(receive, m) }).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.Drop(err) }).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) {
			conn, err := b.dial(ctx)
			if err != nil {
				return nil, err
			}
			s := newSocket(c.ctx, conn, b.opts.KeepAlive, c.Busy)
			if earlier := latest.Swap(s); earlier != nil {
				earlier.fail(errClosed)
			}
			return s, nil
		})
	c.client = paho.NewClient(options)

	token := c.client.Connect().(*paho.ConnectToken)
	err := c.wait(ctx, token)
	s := latest.Load()
	if err != nil {
		if errors.Is(err, net.ErrClosed) && s != nil {
			err = context.Cause(s.ctx)
		} else if finished(token) && token.ReturnCode() != packets.Accepted && token.ReturnCode() < packets.ErrNetworkError {
			err = fmt.Errorf("%w: %w", ErrRefused, err)
		}
		c.Drop(err)
		go c.Close() // the attempt may yet succeed
		return nil, fmt.Errorf("connecting to %s: %w", b, err)
	}
	context.AfterFunc(s.ctx, func() { c.Drop(context.Cause(s.ctx)) })
	const mqtt31 = 3
	used := c.client.OptionsReader()
	c.Resumed = token.SessionPresent() || b.opts.Persistent && used.ProtocolVersion() == mqtt31
	return c, nil
}

func (b *Broker) pahoOptions() *paho.ClientOptions {
	options := paho.NewClientOptions().
		SetClientID(b.opts.ClientID).SetCleanSession(!b.opts.Persistent).
		SetUsername(b.opts.Username).SetPassword(b.opts.Password).
		SetKeepAlive(b.opts.KeepAlive).SetPingTimeout(math.MaxInt64). // the socket watches the broker
		SetAutoReconnect(false).SetOrderMatters(true).SetAutoAckDisabled(true).
		SetStore(noStore{}).SetLogger(slog.New(slog.DiscardHandler))
	options.Servers = []*url.URL{b.url}
	if will := b.opts.Will; will != nil {
		options.SetWill(will.Topic, will.Payload, will.QoS, will.Retain)
	}
	return options
}

func (c *Conn) deliver(receive func(Delivery), m paho.Message) {
	c.receiving.Lock()
	defer c.receiving.Unlock()
	if receive != nil && !c.closed {
		receive(Delivery{m, c})
	}
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// Err says why the connection has ended, or is nil.
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// Drop ends the connection at once, so that the broker publishes the will. Err then returns cause.
func (c *Conn) Drop(cause error) { c.cancel(cause) }

// Close sends what is queued, for at most a second, and disconnects without the will.
// No message is received after it returns, so it must not be called from receive.
func (c *Conn) Close() {
	defer time.AfterFunc(closeTime, func() { c.Drop(errClosed) }).Stop()
	c.sending.Lock()
	c.client.Disconnect(uint(2 * closeTime.Milliseconds()))
	c.sending.Unlock()
	c.Drop(errClosed)
	c.receiving.Lock()
	c.closed = true
	c.receiving.Unlock()
}

// noStore keeps no packets, as no paho client lives to send them again.
type noStore struct{}

func (noStore) Open()                             {}
func (noStore) Put(string, packets.ControlPacket) {}
func (noStore) Get(string) packets.ControlPacket  { return nil }
func (noStore) All() []string                     { return nil }
func (noStore) Del(string)                        {}
func (noStore) Close()                            {}
func (noStore) Reset()                            {}
