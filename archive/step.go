package archive

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// step takes one batch from the source to the saved cursor. ctx bounds each attempt, and running the repeats.
func (p *pipeline) step(running, ctx context.Context) error {
	began := time.Now()
	waiting, _ := p.source.backlog(p.state.Cursor)
	b, err := p.fetch(running)
	if err != nil {
		return err
	}
	if b.end.passed()-p.state.Cursor.passed() >= waiting {
		p.waitingSince = began
	}

	result, err := p.write(running, ctx, b)
	if err != nil {
		return err
	}
	next := p.state
	next.Cursor, next.Checkpoint = b.end, result.Checkpoint
	if result.Fatal != nil && result.Done < len(b.records) {
		if next.Cursor = p.state.Cursor; result.Done > 0 {
			next.Cursor = b.after(result.Done - 1)
		}
		b.records = b.records[:result.Done]
	}
	archived, letters := p.sortOut(b.records, result.Rejects, &next.Counts)

	for some := range slices.Chunk(archived, forwardAtOnce) {
		if err := p.retry(running, writing, func() error { return p.forwarder.send(ctx, some) }); err != nil {
			return err
		}
		p.progress.update(func() { p.progress.status.LastArchived = time.Now().UTC() })
	}
	if next.DeadSize, err = p.bury(running, letters); err != nil {
		return err
	}
	if result.Fatal == nil && p.Strict && len(letters) > 0 {
		result.Fatal = fmt.Errorf("bad message on %s: %s", letters[0].Topic, letters[0].Reason)
	}
	// A sink without checkpoints takes any batch again, so while it catches up, one save can cover several.
	if p.ahead != nil && next.Checkpoint == nil && result.Fatal == nil && time.Since(p.saved) < saveInterval {
		p.state = next
		p.progress.advance(next)
		return nil
	}
	return cmp.Or(p.commit(running, next), result.Fatal)
}

// write hands b to the sink. The indexes of the result are those of the whole batch.
func (p *pipeline) write(running, ctx context.Context, b *screened) (sink.Result, error) {
	result := sink.Result{Checkpoint: p.state.Checkpoint}
	if len(b.passed) > 0 {
		if err := p.retry(running, writing, func() (err error) {
			p.expireIfDue() // on a full disk, this is what makes room
			result, err = p.sink.Write(ctx, b.passed)
			return err
		}); err != nil {
			return result, err
		}
	}
	for _, reject := range result.Rejects {
		reject.Index = b.indexes[reject.Index]
		b.rejects = append(b.rejects, reject)
	}
	result.Rejects, result.Done = b.rejects, append(b.indexes, len(b.records))[result.Done]
	return result, nil
}

// sortOut counts each record once: as dead, or else as skipped, or else as archived.
func (p *pipeline) sortOut(records []sink.Record, rejects []sink.Reject, counts *Counts) (archived []sink.Record, letters []deadLetter) {
	if len(rejects) == 0 {
		counts.Archived += uint64(len(records))
		return records, nil
	}
	worst := make(map[int]sink.Reject, len(rejects))
	for _, reject := range rejects {
		if !worst[reject.Index].Dead {
			worst[reject.Index] = reject
		}
	}
	for i, record := range records {
		reject, rejected := worst[i]
		kind, _, _ := strings.Cut(reject.Reason, ":")
		switch {
		case !rejected:
			counts.Archived++
			archived = append(archived, record)
		case reject.Dead:
			counts.Dead++
			letters = append(letters, deadLetter{record.Time.UTC(), record.Topic, reject.Reason, remains(record.Payload)})
			p.log.Warn("dead letter: "+kind, "topic", record.Topic, "reason", reject.Reason)
		default:
			counts.Skipped++
			p.log.Info("skipped: "+kind, "topic", record.Topic, "reason", reject.Reason)
		}
	}
	return archived, letters
}

// remains returns what a dead letter keeps of a payload: all of it, unless it is JSON nested too deeply.
func remains(payload string) []byte {
	kept := []byte(payload)
	if len(kept) > cutSize && (kept[0] == '{' || kept[0] == '[') {
		if _, err := jsondoc.Normalize(kept); err != nil && fault.CodeOf(err) == fault.TooLarge {
			return kept[:cutSize]
		}
	}
	return kept
}

// bury returns the DeadSize to save with the letters.
func (p *pipeline) bury(running context.Context, letters []deadLetter) (size int64, err error) {
	if len(letters) > 0 && p.state.DeadSize >= deadFileSize {
		next := p.state
		next.DeadSize = 0
		if err := p.retry(running, writing, p.folder.rotateDead); err != nil {
			return 0, err
		}
		if err := p.retry(running, writing, func() error { return p.save(next) }); err != nil {
			return 0, err
		}
	}
	err = p.retry(running, writing, func() (err error) {
		size, err = p.folder.bury(letters, p.state.DeadSize)
		return err
	})
	return size, err
}

// commit saves next, and lets the source go of what lies before its cursor.
func (p *pipeline) commit(running context.Context, next state) error {
	if err := p.retry(running, writing, func() error { return p.save(next) }); err != nil {
		return err
	}
	if err := p.source.release(next.Cursor); err != nil {
		p.log.Warn("part of the spool could not be removed", "error", err)
	}
	return nil
}

func (p *pipeline) save(next state) error {
	if err := p.states.save(next); err != nil {
		return err
	}
	p.state, p.saved = next, time.Now()
	p.progress.advance(next)
	return nil
}
