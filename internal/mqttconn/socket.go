package mqttconn

import (
	"bufio"
	"context"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const bufferSize = 64 << 10

// socket is the net.Conn that paho gets. It gathers small reads and writes into few system calls.
//
// It also keeps failures to itself: they end its context, while paho sees a quiet peer until it is
// told to disconnect. A paho client that has noticed a loss blocks a racing Publish for 30 seconds.
type socket struct {
	net.Conn
	ctx  context.Context
	fail context.CancelCauseFunc
	in   *bufio.Reader

	mu      sync.Mutex
	drained sync.Cond
	out     []byte
	wake    chan struct{}
}

func newSocket(parent context.Context, conn net.Conn, keepAlive time.Duration, busy func() bool) *socket {
	s := &socket{Conn: conn, wake: make(chan struct{}, 1)}
	s.ctx, s.fail = context.WithCancelCause(parent)
	s.in = bufio.NewReaderSize(&reader{conn: conn, patience: 2 * keepAlive, busy: busy, acknowledge: quickAck(conn)}, bufferSize)
	s.drained.L = &s.mu
	context.AfterFunc(s.ctx, func() {
		_ = conn.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drained.Broadcast()
	})
	go s.send(keepAlive / 2)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	if err != nil {
		s.fail(err)
		return n, net.ErrClosed
	}
	return n, nil
}

// Write queues one whole packet, and blocks while the queue is full.
func (s *socket) Write(packet []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.out) >= bufferSize && s.ctx.Err() == nil {
		s.drained.Wait()
	}
	if s.ctx.Err() != nil {
		return len(packet), nil
	}
	if len(s.out) == 0 {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
	s.out = append(s.out, packet...)
	return len(packet), nil
}

// Close leaves the socket open for what is still queued. The end of its context closes it.
func (s *socket) Close() error { return nil }

// SetDeadline does nothing: Connect has a time limit of its own.
func (s *socket) SetDeadline(time.Time) error { return nil }

// send writes whatever has gathered. It also pings, since paho stops doing so while an answer is unread.
func (s *socket) send(pingEvery time.Duration) {
	ping := time.NewTicker(pingEvery)
	defer ping.Stop()
	var batch []byte
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ping.C:
			batch = append(batch[:0], packets.Pingreq<<4, 0)
		case <-s.wake:
			runtime.Gosched() // lets a busy publisher add more
			s.mu.Lock()
			batch, s.out = s.out, batch[:0]
			s.drained.Broadcast()
			s.mu.Unlock()
		}
		if _, err := s.Conn.Write(batch); err != nil {
			s.fail(err)
		}
		if cap(batch) > 4*bufferSize {
			batch = nil
		}
	}
}
