// Package influx archives records as points in InfluxDB 1, 2 or 3.
package influx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mqttdb/archive/sink"
)

// fullRequest is the size of lines from which the rest of a batch goes into another request.
const fullRequest = 2 << 20

type writer struct {
	converter *converter
	server    *server
	sightings sightings
	progress  progress
	text      []byte // the lines of the latest request
}

// progress is how far a batch has come. It outlasts a failed Write, or a server that
// limits its request rate could keep a batch with many refused lines from ever ending.
type progress struct {
	first, last time.Time // identify the batch
	converted   int
	unsent      [][]line // a stack of requests
	result      sink.Result
}

// line locates the point of a record in writer.text.
type line struct{ record, start, end int }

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
	return &writer{converter: newConverter(c, env), server: server, sightings: sightings}, nil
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

func (w *writer) Write(ctx context.Context, batch []sink.Record) (sink.Result, error) {
	if len(batch) == 0 {
		return sink.Result{}, nil
	}
	p := &w.progress
	if first, last := batch[0].Time, batch[len(batch)-1].Time; !first.Equal(p.first) || !last.Equal(p.last) {
		*p = progress{first: first, last: last}
	}
	for {
		if err := w.send(ctx); err != nil {
			return sink.Result{}, err
		}
		if p.converted == len(batch) || p.result.Fatal != nil {
			break
		}
		w.convert(batch)
	}
	result := p.result
	*p = progress{}
	slices.SortFunc(result.Rejects, func(a, b sink.Reject) int { return a.Index - b.Index })
	return result, nil
}

// convert prepares the next request.
func (w *writer) convert(batch []sink.Record) {
	p := &w.progress
	lines := make([]line, 0, len(batch)-p.converted)
	w.text = w.text[:0]
	for ; p.converted < len(batch) && len(w.text) < fullRequest && p.result.Fatal == nil; p.converted++ {
		r := &batch[p.converted]
		text, err := w.converter.appendLine(w.text, r)
		if value := w.converter.dedupeOn; err == nil && value.Type != gjson.Null && w.sightings.repeats(value, r.Time) {
			err = skipError("duplicate: its value for dedupeOn was seen before")
		}
		if err != nil {
			p.reject(p.converted, err)
			continue
		}
		lines = append(lines, line{p.converted, len(w.text), len(text)})
		w.text = text
	}
	if len(lines) > 0 {
		p.unsent = append(p.unsent, lines)
	}
}

// send makes the prepared requests. It halves a refused one until the lines at fault stand alone.
func (w *writer) send(ctx context.Context) error {
	p := &w.progress
	for len(p.unsent) > 0 {
		lines := p.unsent[len(p.unsent)-1]
		err := w.server.write(ctx, w.text[lines[0].start:lines[len(lines)-1].end])
		if err != nil && !refused(err) {
			return fmt.Errorf("writing to InfluxDB: %w", err)
		}
		p.unsent = p.unsent[:len(p.unsent)-1]
		switch half := len(lines) / 2; {
		case err == nil:
		case half == 0:
			p.reject(lines[0].record, fmt.Errorf("refused by InfluxDB: %w", err))
		default:
			p.unsent = append(p.unsent, lines[half:], lines[:half])
		}
	}
	return nil
}

func (p *progress) reject(record int, err error) {
	_, skipped := errors.AsType[skipError](err)
	p.result.Rejects = append(p.result.Rejects, sink.Reject{Index: record, Reason: err.Error(), Dead: !skipped})
	if errors.As(err, new(fatalError)) {
		p.result.Fatal, p.result.Done = err, record+1
	}
}
