package embedded

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

// Address is a place to listen.
type Address struct {
	Scheme   string // mqtt, mqtts, ws or wss
	HostPort string
}

var defaultPorts = map[string]string{"mqtt": "1883", "mqtts": "8883", "ws": "80", "wss": "443"}

// ParseAddress reads host:port, or a URL with the scheme mqtt, mqtts, ws or wss.
func ParseAddress(text string) (Address, error) {
	if !strings.Contains(text, "://") {
		text = "mqtt://" + text
	}
	if strings.Contains(text, "@") {
		return Address{}, errors.New("an address to listen on cannot hold a login; that belongs in the users file")
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || defaultPorts[u.Scheme] == "" {
		return Address{}, fmt.Errorf("cannot listen on %s: give host:port, or an mqtt, mqtts, ws or wss URL", text)
	}
	if strings.Trim(u.Hostname(), "0123456789") == "" && u.Hostname() != "" {
		return Address{}, fmt.Errorf("cannot listen on %[1]s: give a host too, as in 127.0.0.1:%[1]s", u.Hostname())
	}
	return Address{u.Scheme, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))}, nil
}

// Secure reports whether the address needs a certificate.
func (a Address) Secure() bool { return a.Scheme == "mqtts" || a.Scheme == "wss" }

func (b *Broker) listen(text string) error {
	address, err := ParseAddress(text)
	if err != nil {
		return err
	}
	if address.Secure() && b.opts.TLS == nil {
		return fmt.Errorf("cannot listen on %s without a certificate", text)
	}
	listener, err := new(net.ListenConfig).Listen(b.closing, "tcp", address.HostPort)
	if err != nil {
		return err
	}
	b.mu.Lock() // a client of an earlier listener may be asking for the status
	b.urls = append(b.urls, address.Scheme+"://"+listener.Addr().String())
	b.mu.Unlock()
	if address.Secure() {
		listener = tls.NewListener(listener, b.opts.TLS)
	}
	b.listeners = append(b.listeners, listener)
	if strings.HasPrefix(address.Scheme, "ws") {
		b.serveWebSockets(listener)
	} else {
		go b.accept(listener)
	}
	return nil
}

func (b *Broker) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of file descriptors, most likely
			b.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(time.Second)
		default:
			go b.serve(&link{Conn: conn, socket: socketOf(conn)})
		}
	}
}

// socketOf looks beneath TLS, whose Close can wait for a peer that does not read.
func socketOf(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}
