// Package mqttconn is a client's connection to an MQTT broker, on paho.
//
// A Broker says where and how to connect. Each Conn is one network connection with a paho client
// of its own, so nothing sent or acknowledged on it can reach a later one.
package mqttconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"strings"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"mqttdb/internal/tlsconfig"
)

// Options describes a broker and a session on it. Only URL is required.
type Options struct {
	// URL is mqtt://, mqtts://, ws:// or wss://, or a bare host for mqtt://. It may hold a login.
	URL string
	// Username and Password each win over their part of the URL.
	Username, Password string
	TLS                tlsconfig.Options
	ClientID           string // random unless given
	// Persistent asks the broker to keep the session, and queue for it, between connections.
	Persistent bool
	// Will is published by the broker when a connection ends other than by Close.
	Will           *Message
	KeepAlive      time.Duration // default 20 s
	ConnectTimeout time.Duration // default 30 s
	// MinBackoff and MaxBackoff bound the wait between attempts: 1 s and 60 s by default.
	MinBackoff, MaxBackoff time.Duration
	// Dial, if set, leads to a broker in this process. URL then only names it.
	Dial func() (net.Conn, error)
}

// Broker is a checked set of Options.
type Broker struct {
	opts Options
	url  *url.URL // with a port and without the login
	tls  *tls.Config
}

var (
	defaultPorts  = map[string]string{"mqtt": "1883", "mqtts": "8883", "ws": "80", "wss": "443"}
	schemeAliases = map[string]string{"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts"}
)

// New checks the options and reads the certificates. It does not connect.
func New(opts Options) (*Broker, error) {
	address, err := parseURL(opts.URL)
	if err != nil {
		return nil, err
	}
	if opts.TLS != (tlsconfig.Options{}) && (address.Scheme == "mqtt" || address.Scheme == "ws") {
		return nil, errors.New("TLS settings need a broker URL that starts with mqtts:// or wss://")
	}
	config, err := opts.TLS.Config()
	if err != nil {
		return nil, err
	}
	password, _ := address.User.Password()
	opts.Username, opts.Password = cmp.Or(opts.Username, address.User.Username()), cmp.Or(opts.Password, password)
	address.User = nil
	opts.ClientID = cmp.Or(opts.ClientID, fmt.Sprintf("mqttdb%016x", rand.Uint64()))
	opts.KeepAlive = max(cmp.Or(opts.KeepAlive, 20*time.Second), time.Second)
	opts.ConnectTimeout = cmp.Or(opts.ConnectTimeout, 30*time.Second)
	opts.MinBackoff, opts.MaxBackoff = cmp.Or(opts.MinBackoff, time.Second), cmp.Or(opts.MaxBackoff, time.Minute)
	return &Broker{opts: opts, url: address, tls: config}, nil
}

// parseURL never quotes text in an error, as it may hold a password.
func parseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "mqtt://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
		return nil, errors.New("the broker URL is not of the form mqtt://user:password@host:port (percent-encode / ? # and % in a login)")
	}
	address.Scheme = cmp.Or(schemeAliases[address.Scheme], address.Scheme)
	port, known := defaultPorts[address.Scheme]
	if !known {
		return nil, errors.New("the broker URL must start with mqtt://, mqtts://, ws:// or wss://")
	}
	address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port))
	return address, nil
}

// String returns the URL without its login and query, fit for a log.
func (b *Broker) String() string { return b.url.Scheme + "://" + b.url.Host + b.url.EscapedPath() }

// Address returns the host and port.
func (b *Broker) Address() string { return b.url.Host }

func (b *Broker) dial(ctx context.Context) (net.Conn, error) {
	if b.opts.Dial != nil {
		return b.opts.Dial()
	}
	switch b.url.Scheme {
	case "mqtt":
		return new(net.Dialer).DialContext(ctx, "tcp", b.url.Host)
	case "mqtts":
		return (&tls.Dialer{Config: b.tls}).DialContext(ctx, "tcp", b.url.Host)
	default:
		return paho.NewWebsocket(b.url.String(), b.tls, b.opts.ConnectTimeout, nil, nil)
	}
}

// Hooks are the callbacks of Stay. Each may be nil.
type Hooks struct {
	// Before is called before each attempt, and may hold it up until the context of Stay ends.
	Before func()
	// Receive is as for Connect.
	Receive func(Delivery)
	// Serve is called with each new connection, to subscribe and to use it. An error drops the
	// connection; after nil it stays until it is lost or the context of Stay ends.
	Serve func(*Conn) error
	// Lost is told why an attempt failed or a connection ended.
	Lost func(error)
}

// Stay connects, and connects again whenever that fails or ends, until ctx ends.
// It then waits for Serve to return and closes the connection.
func (b *Broker) Stay(ctx context.Context, hooks Hooks) {
	for wait := b.opts.MinBackoff; ; wait = min(2*wait, b.opts.MaxBackoff) {
		if hooks.Before != nil {
			if hooks.Before(); ctx.Err() != nil {
				return
			}
		}
		conn, err := b.Connect(ctx, hooks.Receive)
		if err == nil {
			began := time.Now()
			err = conn.serve(ctx, hooks.Serve)
			if time.Since(began) > wait { // a connection that ends at once keeps backing off
				wait = b.opts.MinBackoff
			}
		}
		if ctx.Err() != nil {
			return
		}
		if hooks.Lost != nil {
			hooks.Lost(err)
		}
		select {
		case <-time.After(wait - rand.N(wait/4+1)):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Conn) serve(ctx context.Context, use func(*Conn) error) error {
	defer c.Close()
	if use != nil {
		if err := use(c); err != nil && ctx.Err() == nil {
			c.Drop(err)
		}
	}
	select {
	case <-c.Done():
	case <-ctx.Done():
	}
	return c.Err()
}
