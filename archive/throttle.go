package archive

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// maxLinesPerSecond also bounds the log when every message has another text.
const maxLinesPerSecond = 20

// throttled passes on each message text at most once a second.
type throttled struct {
	slog.Handler
	recent *recentLines
}

type recentLines struct {
	mu   sync.Mutex
	when map[string]time.Time
}

func throttle(log *slog.Logger) *slog.Logger {
	return slog.New(throttled{log.Handler(), &recentLines{when: map[string]time.Time{}}})
}

func (t throttled) Handle(ctx context.Context, line slog.Record) error {
	if !t.recent.admit(line.Message, line.Time) {
		return nil
	}
	return t.Handler.Handle(ctx, line)
}

func (t throttled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttled{t.Handler.WithAttrs(attrs), t.recent}
}

func (t throttled) WithGroup(name string) slog.Handler {
	return throttled{t.Handler.WithGroup(name), t.recent}
}

func (r *recentLines) admit(text string, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for earlier, when := range r.when {
		if now.Sub(when) >= time.Second {
			delete(r.when, earlier)
		}
	}
	if _, repeated := r.when[text]; repeated || len(r.when) >= maxLinesPerSecond {
		return false
	}
	r.when[text] = now
	return true
}
