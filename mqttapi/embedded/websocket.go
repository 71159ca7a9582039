package embedded

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/gorilla/websocket"
)

func (b *Broker) serveWebSockets(listener net.Listener) {
	upgrader := websocket.Upgrader{
		Subprotocols:     []string{"mqtt", "mqttv3.1"},
		HandshakeTimeout: b.limits.connectTime,
		ReadBufferSize:   512,
		WriteBufferPool:  new(sync.Pool),
		CheckOrigin: func(r *http.Request) bool {
			allowed := b.opts.Origins.Allow(r, b.opts.Users != nil)
			if !allowed {
				b.log.Warn("refused a WebSocket from a page of another site; --allow-origin would admit it", "origin", r.Header.Get("Origin"))
			}
			return allowed
		},
	}
	server := &http.Server{
		ReadTimeout:    b.limits.connectTime,
		WriteTimeout:   b.limits.connectTime,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       slog.NewLogLogger(b.log.Handler(), slog.LevelDebug),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if conn, err := upgrader.Upgrade(w, r, nil); err == nil {
				go b.serve(&link{Conn: &webSocket{Conn: conn.NetConn(), messages: conn}, socket: socketOf(conn.NetConn())})
			}
		}),
	}
	server.SetKeepAlivesEnabled(false)
	b.listeners = append(b.listeners, server)
	go func() { _ = server.Serve(listener) }()
}

// webSocket joins binary messages into a stream: MQTT packets need not align with them.
type webSocket struct {
	net.Conn
	messages *websocket.Conn
	current  io.Reader
}

func (w *webSocket) Read(p []byte) (int, error) {
	for {
		if w.current == nil {
			kind, reader, err := w.messages.NextReader()
			if err != nil {
				return 0, err
			}
			if kind != websocket.BinaryMessage {
				return 0, errors.New("MQTT needs binary WebSocket messages")
			}
			w.current = reader
		}
		n, err := w.current.Read(p)
		if errors.Is(err, io.EOF) {
			w.current, err = nil, nil
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
}

func (w *webSocket) Write(p []byte) (int, error) {
	if err := w.messages.WriteMessage(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// CloseWrite tells a browser that the end is an orderly one.
func (w *webSocket) CloseWrite() error {
	return w.messages.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
}
