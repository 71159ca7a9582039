package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/ops"
)

const (
	heartbeat  = 15 * time.Second
	chunkBytes = 256 << 10 // of one write to a stream
)

// stream is a reply of server-sent events. It reads snapshots and the log at its client's pace,
// so no writer ever waits for it.
type stream struct {
	*call
	ctx      context.Context // ends when the client leaves or the server stops
	reloaded chan struct{}   // the users have changed
	text     []byte          // not yet sent
}

// stream sends events until follow fails.
func (c *call) stream(follow func(*stream) error) error {
	defer c.streams.Add(-1)
	if c.streams.Add(1) > maxStreams {
		return fault.New(fault.Unavailable, "%d streams are open already", maxStreams)
	}
	c.header("Content-Type", "text/event-stream")
	c.header("X-Accel-Buffering", "no") // for nginx
	if c.r.Method == http.MethodHead {
		return nil
	}
	ctx, cancel := context.WithCancel(c.r.Context())
	defer cancel()
	defer context.AfterFunc(c.stopping, cancel)()
	s := &stream{call: c, ctx: ctx, reloaded: make(chan struct{}, 1)}
	if c.opts.Users != nil {
		defer c.opts.Users.Watch(s.noteReload)()
	}
	if err := follow(s); ctx.Err() == nil {
		s.text = fmt.Appendf(s.text[:0], "event: failure\ndata: %s\n\n", ops.Failure(err))
		_ = s.flush() // it ends either way
	}
	return nil
}

func (s *stream) noteReload() {
	select {
	case s.reloaded <- struct{}{}:
	default:
	}
}

// refreshUser takes the user's present rights, and fails if the stream has to end.
func (s *stream) refreshUser() error {
	var valid bool
	if s.user, valid = s.opts.Users.Current(s.user); !valid {
		return fault.New(fault.Forbidden, "%w", errToken)
	}
	return s.ctx.Err()
}

func (s *stream) flush() error {
	if len(s.text) == 0 {
		return nil
	}
	s.renewDeadline()
	_, err := s.w.Write(s.text)
	if s.text = s.text[:0]; cap(s.text) > 2*chunkBytes {
		s.text = nil
	}
	if err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

// wait returns when there is a state after seen, the users have changed or a heartbeat is due.
// It takes at least pause, so that under a stream of writes each round covers many.
func (s *stream) wait(seen *db.Snapshot, pause time.Duration) {
	newer, rested := seen.Newer(), time.After(pause)
	select {
	case <-newer:
	case <-s.reloaded:
	case <-time.After(heartbeat):
	case <-s.ctx.Done():
	}
	select {
	case <-rested:
	case <-s.ctx.Done():
	}
}
