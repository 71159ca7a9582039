// Package influx archives records as points in InfluxDB 1, 2 or 3.
package influx

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mqttdb/archive/sink"
)

// writer keeps its place in a batch over a failed Write. Otherwise a server that limits
// its request rate could keep a batch with many refused lines from ever ending.
type writer struct {
	converter *converter
	server    *server
	sightings sightings

	first    time.Time // identifies the batch
	done     int       // of its records
	rejects  []sink.Reject
	current  *part
	ahead    *part
	foreseen []sink.Record
}

// New implements sink.Config.
func (c *Config) New(env sink.Env) (sink.Sink, error) {
	server, err := newServer(c)
	if err != nil {
		return nil, err
	}
	sightings, err := newSightings()
	if err != nil {
		return nil, err
	}
	return &writer{converter: newConverter(c, env.Logger), server: server, sightings: sightings}, nil
}

// Open has nothing to undo: a point that is sent again replaces itself.
func (w *writer) Open([]byte) ([]byte, error) { return nil, nil }

func (w *writer) Expire(time.Time) error { return nil }

func (w *writer) Close() error {
	w.server.client.Close()
	return nil
}

func (w *writer) Preview(r sink.Record) (string, error) {
	text, err := w.converter.appendLine(nil, &r)
	return strings.TrimSuffix(string(text), "\n"), err
}

func (w *writer) Foresee(next []sink.Record) { w.foreseen = next }

func (w *writer) Write(ctx context.Context, batch []sink.Record) (result sink.Result, err error) {
	defer w.Foresee(nil)
	if len(batch) > 0 && !batch[0].Time.Equal(w.first) {
		w.first, w.done, w.rejects = batch[0].Time, 0, nil
	}
	for w.done < len(batch) && result.Fatal == nil {
		p := w.partOf(batch[w.done:])
		if err := w.sendAndPrepare(ctx, p, batch[w.done+p.count:]); err != nil {
			return sink.Result{}, fmt.Errorf("writing to InfluxDB: %w", err)
		}
		for _, reject := range p.rejects {
			reject.Index += w.done
			w.rejects = append(w.rejects, reject)
		}
		if w.done += p.count; p.fatal != nil {
			result.Fatal, result.Done = p.fatal, w.done
		}
	}
	result.Rejects, w.done, w.rejects, w.current = w.rejects, 0, nil, nil
	slices.SortFunc(result.Rejects, func(a, b sink.Reject) int { return a.Index - b.Index })
	return result, nil
}

// partOf returns the part that the records begin with.
func (w *writer) partOf(records []sink.Record) *part {
	switch {
	case w.current.begins(records):
	case w.ahead.begins(records):
		w.current, w.ahead = w.ahead, nil
	default:
		w.current, w.ahead = w.prepare(records), nil
	}
	return w.current
}

// sendAndPrepare sends p, and uses the wait to prepare what follows it.
func (w *writer) sendAndPrepare(ctx context.Context, p *part, following []sink.Record) error {
	if len(following) == 0 {
		following = w.foreseen
	}
	if w.ahead == nil && len(following) > 0 && p.fatal == nil {
		var preparing sync.WaitGroup
		preparing.Go(func() { w.ahead = w.prepare(following) })
		defer preparing.Wait()
	}
	return p.send(ctx, w.server)
}
