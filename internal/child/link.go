package child

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link is a TCP path to a server that a test can break.
type Link struct {
	Addr string // where clients connect
	// Up is the direction towards the server, and Down the other.
	Up, Down Direction

	listener net.Listener

	mu  sync.Mutex
	ctx context.Context // of the current connections
	cut context.CancelFunc
}

// Direction is one way of a Link.
type Direction struct {
	Paused atomic.Bool  // bytes wait until this is cleared, and are lost if the link is cut first
	Bytes  atomic.Int64 // taken in so far
}

// StartLink passes connections on to addr until Close.
func StartLink(addr string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{Addr: listener.Addr().String(), listener: listener}
	l.ctx, l.cut = context.WithCancel(context.Background())
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.join(client, addr)
		}
	}()
	return l, nil
}

// Close ends the link and its connections.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Cut()
}

// Cut ends the current connections. New ones get through, in both directions.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
	l.ctx, l.cut = context.WithCancel(context.Background())
	l.Up.Paused.Store(false)
	l.Down.Paused.Store(false)
}

func (l *Link) join(client net.Conn, addr string) {
	server, err := net.Dial("tcp", addr)
	if err != nil {
		_ = client.Close()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, end := context.WithCancel(l.ctx)
	context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
	go func() { defer end(); l.Up.carry(ctx, server, client) }()
	go func() { defer end(); l.Down.carry(ctx, client, server) }()
}

func (d *Direction) carry(ctx context.Context, to, from net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		d.Bytes.Add(int64(n))
		for d.Paused.Load() && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		if err != nil || ctx.Err() != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
