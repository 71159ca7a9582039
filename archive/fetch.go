package archive

import (
	"context"

	"mqttdb/archive/sink"
)

// screen returns why no sink gets a record, or nothing.
func screen(record sink.Record, cut bool) (reason string, dead bool) {
	switch {
	case cut:
		return "the payload is larger than maxPayload", true
	case record.Payload == "" && record.ID == "":
		return "the payload is empty", false
	}
	return "", false
}

// screened is a batch, divided into what the sink gets and what not.
type screened struct {
	batch
	passed  []sink.Record
	indexes []int // in the batch, of each that has passed
	rejects []sink.Reject
}

func (p *pipeline) read(from cursor) (*screened, error) {
	b, err := p.source.read(from, p.Batch)
	if err != nil {
		return nil, err
	}
	s := &screened{batch: b, passed: b.records, indexes: make([]int, 0, len(b.records)+1)}
	for i, record := range b.records {
		if reason, dead := screen(record, b.cut[i]); reason != "" {
			s.rejects = append(s.rejects, sink.Reject{Index: i, Reason: reason, Dead: dead})
		} else {
			s.indexes = append(s.indexes, i)
		}
	}
	if len(s.rejects) > 0 {
		s.passed = nil
		for _, i := range s.indexes {
			s.passed = append(s.passed, b.records[i])
		}
	}
	return s, nil
}

// fetch returns the next batch. For a sink that can work ahead, it also reads a full one that waits behind.
func (p *pipeline) fetch(running context.Context) (b *screened, err error) {
	if b, p.ahead = p.ahead, nil; b == nil {
		if err := p.retry(running, writing, func() error {
			b, err = p.read(p.state.Cursor)
			return err
		}); err != nil {
			return nil, err
		}
	}
	foreseer, ok := p.sink.(sink.Foreseer)
	if behind, _ := p.source.backlog(b.end); ok && p.folder != "" && behind >= uint64(p.Batch) {
		if p.ahead, _ = p.read(b.end); p.ahead != nil { // an error comes again at the next fetch
			foreseer.Foresee(p.ahead.passed)
		}
	}
	return b, nil
}
