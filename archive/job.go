package archive

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"mqttdb/archive/sink"
)

const (
	minPause = time.Second
	maxPause = time.Minute
)

var errStopped = errors.New("the archiver was told to stop")

// job is what the goroutines of an archiver share.
type job struct {
	Archiver
	folder   folder
	log      *slog.Logger
	progress progress
}

// retry repeats attempt until it succeeds. Once running has ended, the next failure is the last.
func (j *job) retry(running context.Context, of part, attempt func() error) error {
	pause := minPause
	for failures := 0; ; pause = min(2*pause, maxPause) {
		err := attempt()
		if err == nil {
			if failures > 0 {
				j.log.Info("working again")
				j.progress.report(of, nil)
			}
			return nil
		}
		if running.Err() != nil {
			j.log.Warn("giving up until the next start", "error", err)
			return errStopped
		}
		j.log.Warn("writing failed and will be repeated", "error", err)
		if failures++; failures >= j.Sink.Traits(j.Name).Retries {
			j.progress.report(of, err)
		}
		wait := pause - rand.N(pause/4)
		if later, ok := errors.AsType[sink.LaterError](err); ok {
			wait = later.Wait
		}
		select {
		case <-time.After(wait):
		case <-running.Done():
		}
	}
}
