package db

import (
	"errors"
	"fmt"
	"time"

	"mqttdb/internal/fault"
	"mqttdb/store"
)

// groupBytes is the size of entries at which a group takes no further transaction.
const groupBytes = 1 << 20

// committer is the one goroutine that writes. It takes whatever queued during the last sync as
// one group. There is no timer, so a lone write goes at once.
type committer struct {
	*DB
	tx       Tx
	packed   []byte
	expiries expiries
	broken   error // why no write will be stored any more
	refusing bool  // the last write found no room
}

func (c *committer) run() {
	defer close(c.stopped)
	c.expiries.reset(c.Snapshot())
	c.finder.reset(c.Snapshot().Docs())
	commit := c.commit
	if c.shared != nil {
		commit = c.commitShared
	}
	_, othersWrote := c.heard()
	var waiting []transaction
	for closed := false; !closed; {
		select {
		case <-c.queue.filled:
		case <-c.expiries.alarm():
		case <-othersWrote:
			c.keepUp()
		}
		waiting, closed = c.queue.take(waiting)
		waiting = c.expiries.appendDue(waiting, c.epoch() != 0, c.upkeep.busy.Load())
		for rest := waiting; len(rest) > 0; {
			rest = rest[commit(rest):]
			if max(cap(c.tx.entries), cap(c.tx.scratch)) > 4*groupBytes {
				c.tx.entries, c.tx.scratch, c.packed = nil, nil, nil
			}
		}
	}
}

// commit runs, stores and announces as many of the waiting transactions as make one group.
func (c *committer) commit(waiting []transaction) int {
	group := c.runGroup(waiting, c.broken)
	for len(c.tx.entries) > 0 {
		err := c.append()
		if err == nil {
			break
		}
		// The reads of the group saw writes that did not happen, so all of it runs again.
		group = c.runGroup(group, err)
	}
	c.announce(group)
	return len(group)
}

func (c *committer) runGroup(waiting []transaction, refusal error) []transaction {
	tx := &c.tx
	clear(tx.steps)
	clear(tx.changes)
	*tx = Tx{newDraft(c.Snapshot()), c.DB, time.Now(), c.epoch(), refusal, tx.steps[:0], tx.entries[:0], tx.changes[:0], 0, tx.scratch}
	ahead := 0
	for i := range waiting {
		if i == ahead {
			ahead += c.finder.fetch(tx.Table(Docs), waiting[i:])
		}
		t, before, steps := &waiting[i], tx.Rev(), len(tx.steps)
		err := tx.Try(t.work)
		t.result, t.changes = Result{Err: err, Rev: tx.Rev(), Changed: tx.Rev() != before}, len(tx.changes)
		t.wrote = len(tx.steps) > steps
		if tx.full() {
			return waiting[:i+1]
		}
	}
	return waiting
}

// append adds the group to the log, as one record. Its error is the refusal to give the writers.
func (c *committer) append() error {
	next := c.tx.draft.Snapshot
	c.packed = pack(c.packed, c.tx.entries)
	next.offset += uint64(len(c.packed))
	next.time = max(c.tx.now.UnixNano(), next.time+int64(len(c.tx.changes)))

	err := c.room()
	if key := next.logKey(); err == nil && c.shared == nil {
		err = c.store.Put(key, c.packed)
	} else if err == nil {
		err = c.shared.Append(store.Commit{Key: key, Value: c.packed, From: c.Snapshot().tail(), To: key, Epoch: c.tx.epoch})
	}
	switch {
	case err == nil:
		if c.refusing && c.tx.refusal == nil {
			c.opts.Logger.Info("there is room again, and writes are accepted")
		}
		c.refusing = c.tx.refusal != nil
		c.stats.commit(time.Since(c.tx.now))
		c.upkeep.grew(len(c.tx.entries))
		return nil
	case errors.Is(err, store.ErrNoRoom):
		if holder := c.upkeep.holder(); holder != "" {
			err = fmt.Errorf("%w; the archiver %s has fallen behind, and the change log is kept for it", err, holder)
		}
		if !c.refusing {
			c.opts.Logger.Error("writes are refused", "reason", err)
		}
		c.refusing = true
		return fault.New(fault.Unavailable, "writes are refused: %w", err)
	case c.shared != nil: // it knows what became of the commit
		return err
	}
	c.failed <- fmt.Errorf("storing a write: %w", err)
	c.broken = fault.New(fault.Unavailable, "the storage has failed")
	return c.broken
}

// reserveError is a lack of room that Marks may ignore.
type reserveError struct{ error }

func (e reserveError) Unwrap() error { return e.error }

func onlyReserveLeft(refusal error) bool { return errors.As(refusal, new(reserveError)) }

func (c *committer) room() error {
	if c.tx.refusal != nil { // so the group has only Marks
		return nil
	}
	if err := c.store.Room(int64(len(c.packed))); err != nil {
		return reserveError{err}
	}
	return nil
}

func (c *committer) announce(group []transaction) {
	c.announcing.Lock()
	defer c.announcing.Unlock()
	last, next := c.Snapshot(), c.tx.draft.Snapshot
	if next.position != last.position {
		c.current.Store(next)
		defer close(last.newer) // last, as its readers can wait longer than the writers
		c.expiries.follow(c.tx.steps)
	}
	told := 0
	for i := range group {
		for ; told < group[i].changes; told++ {
			change := c.tx.changes[told]
			change.Time = next.timeOf(change.Rev)
			for _, o := range c.observers {
				(*o).Changed(change)
			}
		}
		group[i].done(group[i].result)
	}
	for _, o := range c.observers {
		(*o).Settled(c.Snapshot())
	}
}
