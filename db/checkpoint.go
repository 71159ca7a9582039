package db

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/klauspost/compress/s2"

	"mqttdb/store"
)

// head says which checkpoint counts and where the log starts. Storing it makes both take effect.
type head struct {
	Checkpoint struct {
		Rev, Offset uint64
		Time        int64
		Created     uint64
		Number      uint64 // in the keys of its chunks
		Chunks      uint64
	}
	Start struct{ Rev, Offset uint64 } // of the last commit that has left the log
}

func (h head) checkpointed() position {
	return position{h.Checkpoint.Rev, h.Checkpoint.Offset, h.Checkpoint.Time}
}

func (d *DB) putHead(h head) error {
	value, err := json.Marshal(h)
	if err == nil {
		err = d.store.Put(headKey, value)
	}
	if err == nil {
		d.upkeep.setHead(h)
	}
	return err
}

// load builds the state from the checkpoint and the log after it.
func (d *DB) load() error {
	var h head
	var b block
	err := d.store.Scan(headKey, headKey+"\x00", func(_ string, value []byte) bool {
		if json.Unmarshal(value, &h) != nil {
			b.err = errUnreadable
		}
		return false
	})
	if err != nil {
		return err
	}
	state := newDraft(emptySnapshot())
	state.position, state.created = h.checkpointed(), h.Checkpoint.Created
	replay := func(value []byte) bool {
		if b.load(value) {
			for e := range b.entries() {
				state.replay(e)
			}
		}
		return b.err == nil
	}

	var chunks uint64
	number := h.Checkpoint.Number
	err = d.store.Scan(key(chunkPrefix, number), key(chunkPrefix, number, h.Checkpoint.Chunks), func(_ string, value []byte) bool {
		chunks++
		return replay(value)
	})
	if err = cmp.Or(err, b.err); err != nil {
		return err
	} else if chunks != h.Checkpoint.Chunks {
		return fmt.Errorf("%w: the checkpoint has %d of its %d parts", store.ErrDamaged, chunks, h.Checkpoint.Chunks)
	}

	err = d.store.Scan(state.keyAfter(), logEnd, func(key string, value []byte) bool {
		commit := positionOf(key)
		if commit.offset != state.offset+uint64(len(value)) {
			b.err = fmt.Errorf("%w: the log has a gap after rev %d", store.ErrDamaged, state.rev)
			return false
		}
		state.position = commit
		defer func() { d.upkeep.grew(len(b.data)) }()
		return replay(value)
	})
	d.upkeep.setHead(h)
	d.current.Store(state.Snapshot)
	return cmp.Or(err, b.err)
}

// checkpoint stores s whole, and returns the head that refers to it.
func (d *DB) checkpoint(ctx context.Context, s *Snapshot) (head, error) {
	h := d.upkeep.currentHead()
	c := &h.Checkpoint
	c.Rev, c.Offset, c.Time, c.Created, c.Number, c.Chunks = s.rev, s.offset, s.time, s.created, c.Number+1, 0
	var entries, packed []byte
	flush := func() error {
		packed = s2.Encode(packed[:cap(packed)], entries)
		if err := cmp.Or(ctx.Err(), d.store.Room(int64(len(packed)))); err != nil {
			return err
		}
		entries = entries[:0]
		c.Chunks++
		return d.store.Put(key(chunkPrefix, c.Number, c.Chunks-1), packed)
	}
	for name, table := range s.tables {
		for r := range table.All() {
			if entries = appendEntry(entries, actionPut, name, r, 0); len(entries) >= groupBytes {
				if err := flush(); err != nil {
					return h, err
				}
			}
		}
	}
	return h, flush()
}

// dropOtherCheckpoints deletes the chunks of earlier checkpoints, and of one that was given up.
func (d *DB) dropOtherCheckpoints() error {
	c := d.upkeep.currentHead().Checkpoint
	return errors.Join(
		d.store.Delete(chunkPrefix, key(chunkPrefix, c.Number)),
		d.store.Delete(key(chunkPrefix, c.Number, c.Chunks), headKey))
}

// IsNew reports whether nothing has ever been stored in the database.
func (d *DB) IsNew() bool {
	return d.Snapshot().offset == 0 && d.upkeep.currentHead().Checkpoint.Number == 0
}

// Seed fills a new database with records, each with the name of its table, in id order.
// All of them are stored or none. It must be called before anything else uses the database.
func (d *DB) Seed(rev uint64, records iter.Seq2[string, *Record]) error {
	if !d.IsNew() {
		return errors.New("the database is not empty")
	}
	state := newDraft(emptySnapshot())
	state.rev = rev
	for table, r := range records {
		r := *r
		before := state.Table(table).Get(r.ID)
		if before != nil {
			r.Order = before.Order
		} else {
			r.Order = state.nextOrder(table, r.ID)
		}
		state.take(step{table, before, &r})
	}
	h, err := d.checkpoint(context.Background(), state.Snapshot)
	if err != nil {
		return err
	}
	h.Start.Rev = rev
	if err := d.putHead(h); err != nil {
		return err
	}
	// The committer starts again, to learn what expires.
	_ = d.Close()
	close(d.current.Swap(state.Snapshot).newer)
	d.start()
	return nil
}
