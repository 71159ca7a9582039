package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"
)

const (
	idleBuffer = 512      // mochi's, which a connection has for life
	busyBuffer = 64 << 10 // borrowed while there is much to read or write
)

var buffers = sync.Pool{New: func() any { return new([busyBuffer]byte) }}

// link is one connection, and the net.Conn that mochi sees of it.
type link struct {
	net.Conn          // the stream of packets
	socket   net.Conn // beneath TLS and WebSocket
	inside   bool     // from Broker.Dial
	broker   *Broker
	router   router
	cause    atomic.Pointer[packets.Code] // why we end it
	released chan struct{}                // closed once its session is free for another connection
	writer   sync.WaitGroup
	broken   bool // the writer's own: a write has failed

	// Set by CONNECT.
	client    *mqtt.Client
	session   *session // written under Broker.mu
	resumed   bool
	version   byte
	window    int // how many unacknowledged messages the client takes
	maxPacket int // the largest packet that it takes
	keepAlive time.Duration
	expiry    uint32 // seconds for which the session outlives the connection
	will      *will

	// The reader's own.
	established bool
	inHook      bool
	warned      bool
	busy        bool // the last read filled its buffer
	unread      []byte
	borrowed    *[busyBuffer]byte
	lastByte    byte
}

// serve runs a connection to its end.
func (b *Broker) serve(l *link) {
	l.broker, l.router.broker, l.released = b, b, make(chan struct{})
	if !b.admit(l) {
		_ = l.socket.Close()
		return
	}
	defer b.serving.Done()
	_ = l.Conn.SetDeadline(time.Now().Add(b.limits.connectTime))
	err := l.run()
	l.stop(causeOf(err))
	b.log.Debug("connection ended", "address", l.RemoteAddr().String(), "cause", l.cause.Load().Reason)

	impatience := time.AfterFunc(linger, func() { _ = l.socket.Close() })
	defer impatience.Stop()
	unsent := b.release(l)
	l.hangUp(unsent)
}

func (b *Broker) admit(l *link) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closing.Err() != nil || len(b.links) >= b.limits.connections {
		return false
	}
	b.links[l] = struct{}{}
	if len(b.links) == b.limits.connections {
		b.log.Warn("further connections are refused", "limit", b.limits.connections)
	}
	b.serving.Add(1)
	return true
}

func (l *link) run() (err error) {
	defer func() {
		// mochi's decoder reads past the end of some malformed packets.
		if !l.inHook && recover() != nil {
			err = packets.ErrMalformedPacket
		}
		if l.client != nil {
			l.broker.server.Clients.Delete(l.client.ID)
		}
	}()
	if err := l.checkConnectSize(); err != nil {
		return err
	}
	return l.broker.server.EstablishConnection("", l)
}

func (l *link) checkConnectSize() error {
	l.unread = make([]byte, 5) // the longest fixed header, and less than any CONNECT
	if _, err := io.ReadFull(l.Conn, l.unread); err != nil {
		return err
	}
	size, _, err := packets.DecodeLength(bytes.NewReader(l.unread[1:]))
	if err != nil || size > maxConnectSize {
		return packets.ErrPacketTooLarge
	}
	return nil
}

// causeOf turns the end of reading into a reason code. Only those from 0x80 are sent.
func causeOf(err error) packets.Code {
	if code, ok := errors.AsType[packets.Code](err); ok {
		return code
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return packets.ErrKeepAliveTimeout
	}
	return packets.Code{Reason: fmt.Sprint(err)}
}

func isFailure(code packets.Code) bool { return code.Code >= packets.ErrUnspecifiedError.Code }

// stop makes the reader end. It may be called from anywhere, and the first cause counts.
func (l *link) stop(cause packets.Code) {
	if l.cause.CompareAndSwap(nil, &cause) {
		_ = l.socket.SetReadDeadline(time.Now())
	}
}

func (l *link) stopped() bool { return l.cause.Load() != nil }

// hangUp sends the last packets and closes. It reads on for a moment, since closing a socket
// with unread input resets it, and the peer then loses what it has not read yet.
func (l *link) hangUp(last []byte) {
	defer func() { _ = l.socket.Close() }()
	if cause := *l.cause.Load(); l.established && l.version == 5 && isFailure(cause) {
		last = append(last, packets.Disconnect<<4, 1, cause.Code)
	}
	l.send(last, "")
	if half, ok := l.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = l.socket.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, l.socket)
	}
}

// Read borrows a large buffer when mochi's has been too small, so that a burst takes few
// system calls and an idle connection little memory.
func (l *link) Read(p []byte) (n int, err error) {
	if len(l.unread) == 0 && l.busy {
		l.borrowed = buffers.Get().(*[busyBuffer]byte)
		n, err = l.readSocket(l.borrowed[:])
		l.unread, l.busy = l.borrowed[:n], n == busyBuffer
	} else if len(l.unread) == 0 {
		n, err = l.readSocket(p)
		l.busy = n == idleBuffer
	}
	if len(l.unread) > 0 {
		n, err = copy(p, l.unread), nil // an error comes again
		l.unread = l.unread[n:]
	}
	if len(l.unread) == 0 && l.borrowed != nil {
		buffers.Put(l.borrowed)
		l.unread, l.borrowed = nil, nil
	}
	if n > 0 {
		l.lastByte = p[n-1]
	}
	return n, err
}

func (l *link) readSocket(p []byte) (int, error) {
	if l.keepAlive > 0 {
		_ = l.socket.SetReadDeadline(time.Now().Add(l.keepAlive * 3 / 2))
	}
	if l.stopped() { // only now, as the new deadline may have replaced that of stop
		return 0, net.ErrClosed
	}
	return l.Conn.Read(p)
}

// Write takes mochi's packets: CONNACK goes out at once, later ones through the outbox.
func (l *link) Write(p []byte) (int, error) {
	switch {
	case !l.established:
		_ = l.socket.SetWriteDeadline(time.Now().Add(l.broker.limits.connectTime))
		return l.Conn.Write(p)
	case p[0]>>4 != packets.Disconnect: // hangUp sends that one
		l.session.answer(p)
	}
	return len(p), nil
}

// Close is left to serve, which has more to send.
func (l *link) Close() error { return nil }

// SetDeadline is left to Read: mochi's would also cut off writes, and large packets on slow lines.
func (l *link) SetDeadline(time.Time) error { return nil }
