package db

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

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

func (h head) encode() []byte {
	value, _ := json.Marshal(h) // plain data
	return value
}

func (k keeper) putHead(h head) error {
	err := k.store.Put(headKey, h.encode())
	if err == nil {
		k.upkeep.setHead(h)
	}
	if !errors.Is(err, store.ErrNoRoom) {
		k.upkeep.unsure.Store(err != nil)
	}
	return err
}

func (d *DB) readHead() (h head, err error) {
	var unreadable error
	err = d.store.Scan(headKey, headKey+"\x00", func(_ string, value []byte) bool {
		if json.Unmarshal(value, &h) != nil {
			unreadable = errUnreadable
		}
		return false
	})
	if err = cmp.Or(err, unreadable); err == nil {
		d.upkeep.setHead(h)
	}
	return h, err
}

func (d *DB) load() error {
	state, err := d.read()
	d.current.Store(state)
	return err
}

// read returns the stored state. What looks like damage is none if another node has tidied up meanwhile.
func (d *DB) read() (*Snapshot, error) {
	var damage error
	for tried := (head{}); ; {
		h, err := d.readHead()
		if err != nil || damage != nil && h == tried {
			return nil, cmp.Or(err, damage)
		}
		state, err := d.build(h)
		if !errors.Is(err, store.ErrDamaged) {
			return state, err
		}
		tried, damage = h, err
	}
}

// build makes the state from the checkpoint and the log after it.
func (d *DB) build(h head) (*Snapshot, error) {
	var b block
	d.upkeep.since.Store(0)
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
	err := d.store.Scan(key(chunkPrefix, number), key(chunkPrefix, number, h.Checkpoint.Chunks), func(_ string, value []byte) bool {
		chunks++
		return replay(value)
	})
	if err = cmp.Or(err, b.err); err != nil {
		return nil, err
	} else if chunks != h.Checkpoint.Chunks {
		return nil, fmt.Errorf("%w: the checkpoint has %d of its %d parts", store.ErrDamaged, chunks, h.Checkpoint.Chunks)
	}

	d.upkeep.base.Store(state.bytes())
	err = d.scanLog(state.keyAfter(), func(key string, value []byte) bool {
		commit := positionOf(key)
		if commit.offset != state.offset+uint64(len(value)) {
			b.err = fmt.Errorf("%w: the log has a gap after rev %d", store.ErrDamaged, state.rev)
			return false
		}
		state.position = commit
		defer func() { d.upkeep.grew(len(b.data)) }()
		return replay(value)
	})
	return state.Snapshot, cmp.Or(err, b.err)
}

// checkpoint stores s whole, and returns the head that refers to it.
func (k keeper) checkpoint(ctx context.Context, s *Snapshot) (head, error) {
	h := k.upkeep.currentHead()
	c := &h.Checkpoint
	c.Rev, c.Offset, c.Time, c.Created, c.Number, c.Chunks = s.rev, s.offset, s.time, s.created, c.Number+1, 0
	var entries, packed []byte
	flush := func() error {
		packed = pack(packed, entries)
		if err := cmp.Or(ctx.Err(), k.store.Room(int64(len(packed)))); err != nil {
			return err
		}
		entries = entries[:0]
		c.Chunks++
		return k.store.Put(key(chunkPrefix, c.Number, c.Chunks-1), packed)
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
func (k keeper) dropOtherCheckpoints() error {
	c := k.upkeep.currentHead().Checkpoint
	return errors.Join(
		k.store.Delete(chunkPrefix, key(chunkPrefix, c.Number)),
		k.store.Delete(key(chunkPrefix, c.Number, c.Chunks), headKey))
}

var errNotEmpty = errors.New("the database is not empty")

// IsNew reports whether nothing has ever been stored in the database.
func (d *DB) IsNew() bool {
	return d.Snapshot().offset == 0 && d.upkeep.currentHead().Checkpoint.Number == 0
}

// Seed fills a new database with records, each with the name of its table, in id order.
// All of them are stored or none. It must be called before anything else uses the database.
func (d *DB) Seed(rev uint64, records iter.Seq2[string, *Record]) error {
	if !d.IsNew() {
		return errNotEmpty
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
	// The committer starts again, to learn what expires.
	_ = d.Close()
	defer d.start()
	if err := d.storeSeed(state.Snapshot); err != nil {
		return err
	}
	d.upkeep.base.Store(state.bytes())
	close(d.current.Swap(state.Snapshot).newer)
	return nil
}

func (d *DB) storeSeed(s *Snapshot) error {
	epoch := d.epoch()
	if epoch == 0 {
		return errors.New("another node of the cluster is running; stop all of them first")
	}
	if d.shared != nil {
		if _, err := d.readHead(); err != nil || !d.IsNew() {
			return cmp.Or(err, errNotEmpty)
		}
		s.offset = 1 // a node that has loaded the empty database finds a gap, and loads again
	}
	k := d.keeper(epoch)
	h, err := k.checkpoint(context.Background(), s)
	if err != nil {
		return err
	}
	if h.Start.Rev, h.Start.Offset = s.rev, s.offset; d.shared == nil {
		return k.putHead(h)
	}
	defer d.shared.Yield()
	if err = d.shared.Append(store.Commit{Key: headKey, Value: h.encode(), To: s.tail(), Epoch: epoch}); err == nil {
		d.upkeep.setHead(h)
	}
	return err
}
