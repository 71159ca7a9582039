package db

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"
)

const (
	// expireAtOnce bounds the deletions in one group, so that a mass expiry does not stall writers.
	expireAtOnce = 500
	// expiryPause is the wait after refused deletions, and the longest sleep, since the clock may be set.
	expiryPause = time.Second
	// expiryYield is the longest that a mass expiry waits between two groups for the last to be published.
	expiryYield = 50 * time.Millisecond
)

type expiry struct {
	at        int64
	table, id string
}

// expiries orders the records that expire. It belongs to the committer.
type expiries struct {
	index       *btree.BTreeG[expiry]
	timer       *time.Timer
	pausedUntil time.Time
	yieldsUntil time.Time
	added       int // since the last full group
}

// PaceExpiry makes a mass expiry wait a little between its groups while busy reports that changes
// are still being published. Otherwise a write would be published behind all of its deletions.
func (d *DB) PaceExpiry(busy func() bool) { d.upkeep.busy.Store(&busy) }

func (e *expiries) reset(s *Snapshot) {
	e.index = btree.NewBTreeGOptions(func(a, b expiry) bool {
		if a.at != b.at {
			return a.at < b.at
		}
		return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.id, b.id)) < 0
	}, btree.Options{NoLocks: true})
	e.timer = time.NewTimer(expiryPause)
	for name, table := range s.tables {
		for r := range table.All() {
			e.follow([]step{{name, nil, r}})
		}
	}
}

func (e *expiries) follow(steps []step) {
	for _, s := range steps {
		if s.before != nil && s.before.Expires != 0 {
			e.index.Delete(expiry{s.before.Expires, s.table, s.before.ID})
		}
		if s.after != nil && s.after.Expires != 0 {
			e.index.Set(expiry{s.after.Expires, s.table, s.after.ID})
			e.added++
		}
	}
}

// alarm fires when a record may be due.
func (e *expiries) alarm() <-chan time.Time {
	first, found := e.index.Min()
	if !found {
		return nil
	}
	e.timer.Reset(min(max(time.Until(time.UnixMilli(first.at)), time.Until(e.pausedUntil)), expiryPause))
	return e.timer.C
}

// appendDue adds a transaction that deletes records whose time has come, if there are any.
// In a cluster that is the leader's job, so one clock decides.
func (e *expiries) appendDue(waiting []transaction, leading bool, busy *func() bool) []transaction {
	if e.index.Len() == 0 {
		return waiting
	}
	now := time.Now()
	if !leading {
		e.pausedUntil = now.Add(expiryPause)
	} else if now.Before(e.yieldsUntil) && !now.Before(e.pausedUntil) && e.added < expireAtOnce && (*busy)() {
		e.pausedUntil = now.Add(time.Millisecond) // but it keeps up with writers that add to it
	}
	var due []expiry
	e.index.Scan(func(x expiry) bool {
		if x.at > now.UnixMilli() || now.Before(e.pausedUntil) {
			return false
		}
		due = append(due, x)
		return len(due) < expireAtOnce
	})
	if len(due) == 0 {
		return waiting
	}
	if len(due) == expireAtOnce && busy != nil {
		e.yieldsUntil, e.added = now.Add(expiryYield), 0
	}
	return append(waiting, transaction{
		work: func(tx *Tx) error {
			if tx.epoch == 0 {
				return nil
			}
			for _, x := range due {
				if tx.full() { // the rest are due again at once
					break
				}
				// A write earlier in this group may have renewed it.
				if r := tx.Table(x.table).Get(x.id); r != nil && r.Expires == x.at {
					if err := tx.delete(x.table, r); err != nil {
						return err
					}
				}
			}
			return nil
		},
		done: func(result Result) {
			if result.Err != nil {
				e.pausedUntil = time.Now().Add(expiryPause)
			}
		},
	})
}
