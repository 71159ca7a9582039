// Package httpapi serves a database over HTTP: requests, documents, views, events, metrics and the web page.
package httpapi

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"mqttdb/access"
	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/ops"
)

const (
	maxConnections = 4096
	maxStreams     = 2048
	maxHeader      = 3*db.MaxID + 16<<10 // the longest id, percent-encoded

	headerTime   = 10 * time.Second
	transferTime = 2 * time.Minute // for a request to arrive, and for a reply to be taken
	idleTime     = 2 * time.Minute
)

// Options are the parts that a Server joins.
type Options struct {
	DB   *db.DB
	Ops  *ops.Service
	Name string // of the database
	// Ready reports whether the connected topic is 2.
	Ready func() bool
	// Page holds the files of the web page.
	Page fs.FS

	Users   *access.Users // nil if nobody has to log in
	Origins access.Origins
	// Host is a name under which the server is known, besides localhost and its addresses.
	Host string
	// TLS, if set, is used unless the listener is on loopback.
	TLS    *tls.Config
	Logger *slog.Logger
}

// Server is a database served over HTTP.
type Server struct {
	opts     Options
	http     *http.Server
	url      string
	exposed  bool // beyond loopback
	tokenKey []byte
	tail     tail
	bodies   bodies

	connections, streams atomic.Int64

	stopping context.Context
	stop     context.CancelFunc
	intake   sync.RWMutex // read-locked while an operation is handed over
}

// Start serves on listener until Close.
func Start(listener net.Listener, opts Options) *Server {
	address := *listener.Addr().(*net.TCPAddr)
	s := &Server{opts: opts, exposed: !address.IP.IsLoopback(), tokenKey: []byte(rand.Text()), bodies: newBodies()}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: s, MaxHeaderBytes: maxHeader, ConnState: s.count,
		ReadHeaderTimeout: headerTime, ReadTimeout: transferTime, WriteTimeout: transferTime, IdleTimeout: idleTime,
		ErrorLog: slog.NewLogLogger(opts.Logger.Handler(), slog.LevelWarn),
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	listener, s.url = netutil.LimitListener(listener, maxConnections), "http://"+address.String()
	if s.exposed && opts.TLS != nil {
		listener, s.url = tls.NewListener(listener, opts.TLS), "https://"+address.String()
	}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			opts.Logger.Error("the web interface has stopped", "error", err)
		}
	}()
	return s
}

// URL returns where a browser on this machine finds the page.
func (s *Server) URL() string { return s.url }

func (s *Server) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
	case http.StateClosed:
		s.connections.Add(-1)
	}
}

// Drain ends the streams, and returns once no further operation can reach Options.Ops.
func (s *Server) Drain() {
	s.intake.Lock()
	defer s.intake.Unlock()
	s.stop()
}

// Close follows Drain. It sends the replies that are under way until ctx ends, and disconnects.
func (s *Server) Close(ctx context.Context) {
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // only slow clients are left
	}
}

var errStopping = fault.New(fault.Unavailable, "the server is stopping")

// await hands an operation over and waits for its outcome.
func (s *Server) await[T any](begin func(done func(T))) (outcome T, err error) {
	outcomes := make(chan T, 1)
	s.intake.RLock()
	if s.stopping.Err() != nil {
		s.intake.RUnlock()
		return outcome, errStopping
	}
	begin(func(outcome T) { outcomes <- outcome })
	s.intake.RUnlock()
	return <-outcomes, nil
}
