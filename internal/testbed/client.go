package testbed

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

// Message is a publication that a Client received.
type Message struct {
	Topic, Payload string
	Retained       bool
}

// Client is an MQTT 3.1.1 client that keeps all it receives. It does not reconnect.
type Client struct {
	Paho mqtt.Client // for what the methods do not cover

	t       testing.TB
	arrived chan struct{}

	mu       sync.Mutex
	messages []Message
	read     map[string]int // for each topic, where Await goes on in messages
}

// Connect returns a client of the broker at addr ("host:port" or a URL) that lasts until the
// end of the test. The options can add a login, a will or TLS.
func Connect(t testing.TB, addr string, options ...func(*mqtt.ClientOptions)) *Client {
	t.Helper()
	c := &Client{t: t, arrived: make(chan struct{}, 1), read: map[string]int{}}
	o := mqtt.NewClientOptions().AddBroker(addr).SetClientID("test-" + rand.Text()[:12]).
		SetProtocolVersion(4).SetAutoReconnect(false).SetKeepAlive(2 * Patience).SetDefaultPublishHandler(c.receive)
	for _, option := range options {
		option(o)
	}
	c.Paho = mqtt.NewClient(o)
	c.wait("connect to "+addr, c.Paho.Connect())
	t.Cleanup(c.Close)
	return c
}

// Close disconnects.
func (c *Client) Close() { c.Paho.Disconnect(1000) }

// Subscribe subscribes at QoS 1 and returns c.
func (c *Client) Subscribe(filters ...string) *Client {
	c.t.Helper()
	for _, filter := range filters {
		c.wait("subscribe to "+filter, c.Paho.Subscribe(filter, 1, nil))
	}
	return c
}

// Publish sends at QoS 1 and waits for the acknowledgement.
func (c *Client) Publish(topic, payload string) {
	c.t.Helper()
	c.wait("publish to "+topic, c.Send(topic, payload))
}

// PublishRetained is Publish with the retain flag.
func (c *Client) PublishRetained(topic, payload string) {
	c.t.Helper()
	c.wait("publish to "+topic, c.Paho.Publish(topic, 1, true, payload))
}

// Send sends at QoS 1 without waiting.
func (c *Client) Send(topic, payload string) mqtt.Token {
	return c.Paho.Publish(topic, 1, false, payload)
}

// Messages returns all that has arrived so far, in order.
func (c *Client) Messages() []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.messages)
}

// Latest returns the last payload of each topic so far. An empty payload removes its topic.
func (c *Client) Latest() map[string]string {
	latest := map[string]string{}
	for _, m := range c.Messages() {
		if latest[m.Topic] = m.Payload; m.Payload == "" {
			delete(latest, m.Topic)
		}
	}
	return latest
}

// Next waits for the next unread message on a topic. Each topic is read on its own.
func (c *Client) Next(topic string) Message {
	c.t.Helper()
	return c.await(topic, "a message", func(Message) bool { return true })
}

// Expect reads a topic until it gives exactly this payload.
func (c *Client) Expect(topic, payload string) Message {
	c.t.Helper()
	return c.await(topic, fmt.Sprintf("%.500q", payload), func(m Message) bool { return m.Payload == payload })
}

// Await reads a topic until a message matches.
func (c *Client) Await(topic string, match func(Message) bool) Message {
	c.t.Helper()
	return c.await(topic, "a matching message", match)
}

// Sync waits for a message of its own to come back, and so for what the broker had queued before.
func (c *Client) Sync() {
	c.t.Helper()
	topic := "testbed/" + rand.Text()
	c.Subscribe(topic).Publish(topic, "")
	c.Next(topic)
}

// Retained returns, by topic, the retained messages that a new subscriber to filter gets.
func Retained(t testing.TB, addr, filter string) map[string]string {
	t.Helper()
	c := Connect(t, addr).Subscribe(filter)
	defer c.Close()
	c.Sync()
	retained := map[string]string{}
	for _, m := range c.Messages() {
		if m.Retained {
			retained[m.Topic] = m.Payload
		}
	}
	return retained
}

func (c *Client) await(topic, want string, match func(Message) bool) Message {
	c.t.Helper()
	last := "nothing"
	for deadline := time.After(Patience); ; {
		for m, ok := c.unread(topic); ok; m, ok = c.unread(topic) {
			if match(m) {
				return m
			}
			last = fmt.Sprintf("%.500q", m.Payload)
		}
		select {
		case <-c.arrived:
		case <-deadline:
			c.t.Fatalf("%s: want %s, last got %s (connected: %t)", topic, want, last, c.Paho.IsConnectionOpen())
		}
	}
}

func (c *Client) unread(topic string) (Message, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := c.read[topic]; i < len(c.messages); i++ {
		if c.messages[i].Topic == topic {
			c.read[topic] = i + 1
			return c.messages[i], true
		}
	}
	c.read[topic] = len(c.messages)
	return Message{}, false
}

func (c *Client) receive(_ mqtt.Client, m mqtt.Message) {
	c.mu.Lock()
	c.messages = append(c.messages, Message{m.Topic(), string(m.Payload()), m.Retained()})
	c.mu.Unlock()
	select {
	case c.arrived <- struct{}{}:
	default:
	}
}

func (c *Client) wait(action string, token mqtt.Token) {
	c.t.Helper()
	if !token.WaitTimeout(Patience) {
		c.t.Fatalf("%s: no answer", action)
	}
	if err := token.Error(); err != nil {
		c.t.Fatalf("%s: %v", action, err)
	}
}
