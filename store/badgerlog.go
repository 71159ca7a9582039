package store

import (
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
)

// badgerLog passes badger's messages on, and picks out two failures that badger logs but does not return.
type badgerLog struct {
	log        *slog.Logger
	failedSync atomic.Pointer[error]
	unreadable atomic.Int64 // the number of the value-log file in which a read last failed
}

func (l *badgerLog) Errorf(format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	if strings.HasPrefix(message, "Error while curlf sync") {
		l.failedSync.Store(new(fmt.Errorf("syncing the value log: %v", args...)))
	}
	if file := regexp.MustCompile(`\{Fid:(\d+) `).FindStringSubmatch(message); file != nil {
		number, _ := strconv.ParseInt(file[1], 10, 64)
		l.unreadable.Store(number)
		return
	}
	first, _, _ := strings.Cut(message, "\n")
	l.log.Error("storage reports an error", "error", first)
}

func (l *badgerLog) Warningf(format string, args ...any) {
	l.log.Debug("storage", "warning", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (*badgerLog) Infof(string, ...any)  {}
func (*badgerLog) Debugf(string, ...any) {}
