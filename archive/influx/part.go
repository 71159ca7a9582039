package influx

import (
	"context"
	"errors"
	"fmt"
	"time"

	"mqttdb/archive/sink"
)

// A request ends at the number of lines that InfluxData recommends, or once it has this size.
const (
	fullLines = 5000
	fullBytes = 2 << 20
)

// part is a run of records that makes one request, unless that is refused.
type part struct {
	first   time.Time // identifies its first record
	count   int
	text    []byte
	unsent  []request     // a stack
	rejects []sink.Reject // counted from its first record
	fatal   error         // of its last record
}

type request struct {
	lines  []line
	zipped []byte
}

// line locates the point of a record in part.text.
type line struct{ record, start, end int }

// prepare converts as many of the records as make one part.
func (w *writer) prepare(records []sink.Record) *part {
	const usualLine = 128
	records = records[:min(len(records), fullLines)]
	p := &part{first: records[0].Time, text: make([]byte, 0, usualLine*len(records))}
	lines := make([]line, 0, len(records))
	for ; p.count < len(records) && len(p.text) < fullBytes && p.fatal == nil; p.count++ {
		r := &records[p.count]
		text, err := w.converter.appendLine(p.text, r)
		if value := w.converter.dedupeOn; err == nil && value != "" && w.sightings.repeats(value, r.Time) {
			err = skipError("duplicate: its value for dedupeOn was seen before")
		}
		if err != nil {
			p.reject(p.count, err)
			continue
		}
		lines = append(lines, line{p.count, len(p.text), len(text)})
		p.text = text
	}
	if len(lines) > 0 {
		p.push(lines)
	}
	return p
}

func (p *part) begins(records []sink.Record) bool {
	return p != nil && p.first.Equal(records[0].Time) && p.count <= len(records)
}

func (p *part) push(lines []line) {
	p.unsent = append(p.unsent, request{lines, zip(p.text[lines[0].start:lines[len(lines)-1].end])})
}

// send halves a refused request until the lines at fault stand alone. After an error it can be called again.
func (p *part) send(ctx context.Context, to *server) error {
	for len(p.unsent) > 0 {
		next := p.unsent[len(p.unsent)-1]
		err := to.write(ctx, next.zipped)
		if err != nil && (!refused(err) || len(next.lines) == 1 && to.refusesAll(ctx, err)) {
			return err
		}
		p.unsent = p.unsent[:len(p.unsent)-1]
		switch half := len(next.lines) / 2; {
		case err == nil:
		case half == 0:
			p.reject(next.lines[0].record, fmt.Errorf("refused by InfluxDB: %w", err))
		default:
			p.push(next.lines[half:])
			p.push(next.lines[:half])
		}
	}
	return nil
}

func (p *part) reject(record int, err error) {
	p.rejects = append(p.rejects, sink.Reject{Index: record, Reason: err.Error(), Dead: !errors.As(err, new(skipError))})
	if errors.As(err, new(fatalError)) {
		p.fatal = err
	}
}
