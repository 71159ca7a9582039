package db

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	upkeepEvery = time.Minute
	upkeepBytes = 8 << 20 // of entries, which also start a round
	// minCheckpointGap is the least that a start may have to replay. Above it, the gap is the size
	// of the state, so checkpoints never write more than the log does, however large the database.
	minCheckpointGap = 64 << 20
	forgetAtOnce     = 1000
)

// upkeep is what Maintain shares with the rest.
type upkeep struct {
	due   chan struct{}
	since atomic.Int64 // bytes of entries after the checkpoint

	mu       sync.Mutex
	head     head
	holds    map[string]uint64
	heldBack string // the hold that kept the log longer than its limits, if any
}

func (u *upkeep) init() {
	u.due, u.holds = make(chan struct{}, 1), map[string]uint64{}
}

func (u *upkeep) grew(bytes int) {
	if total := u.since.Add(int64(bytes)); total%upkeepBytes < int64(bytes) {
		signal(u.due)
	}
}

func (u *upkeep) currentHead() head {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.head
}

func (u *upkeep) setHead(h head) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.head = h
}

func (u *upkeep) holder() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.heldBack
}

// Hold keeps the changes after rev in the log for the archiver of that name, whatever the limits.
// A later call moves the hold. Holds are not stored.
func (d *DB) Hold(name string, rev uint64) {
	d.upkeep.mu.Lock()
	defer d.upkeep.mu.Unlock()
	d.upkeep.holds[name] = rev
}

func (u *upkeep) oldestHold() (name string, rev uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	rev = math.MaxUint64
	for n, r := range u.holds {
		if r < rev {
			name, rev = n, r
		}
	}
	return name, rev
}

// Maintain writes checkpoints and trims the log until ctx ends. Place all Holds first.
func (d *DB) Maintain(ctx context.Context) {
	ticker := time.NewTicker(min(upkeepEvery, max(d.opts.LogAge, time.Second)))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-d.upkeep.due:
		}
		if err := d.maintain(ctx); err != nil && ctx.Err() == nil {
			d.opts.Logger.Warn("the change log could not be tidied up; trying again later", "error", err)
		}
	}
}

func (d *DB) maintain(ctx context.Context) error {
	grown := d.upkeep.since.Load()
	s := d.Snapshot()
	cut, err := d.findCut(s, s.offset)
	if err != nil {
		return err
	}
	// The log after the checkpoint cannot go. A checkpoint frees it, if that is worth the writing.
	blocked := cut.offset > d.upkeep.currentHead().Checkpoint.Offset
	worthIt := grown > s.bytes() || d.tooOld(cut)
	var checkpointErr error
	if grown > max(minCheckpointGap, s.bytes()) || blocked && worthIt {
		var h head
		if h, checkpointErr = d.checkpoint(ctx, s); checkpointErr == nil {
			checkpointErr = d.putHead(h)
		}
		if checkpointErr == nil {
			d.upkeep.since.Add(-grown)
		}
		checkpointErr = errors.Join(checkpointErr, d.dropOtherCheckpoints())
	}
	if blocked {
		if cut, err = d.findCut(s, d.upkeep.currentHead().Checkpoint.Offset); err != nil {
			return err
		}
	}
	return errors.Join(checkpointErr, d.trim(ctx, cut))
}

func (d *DB) tooOld(commit position) bool {
	return time.Since(time.Unix(0, commit.time)) > d.opts.LogAge
}

// findCut returns the last commit, up to the offset limit, that the log's limits and holds let go.
func (d *DB) findCut(s *Snapshot, limit uint64) (cut position, err error) {
	start := d.upkeep.currentHead().Start
	cut = position{rev: start.Rev, offset: start.Offset}
	holder, held := d.upkeep.oldestHold()
	heldBack := ""
	// The range leaves out the newest commit, which the store needs.
	err = d.store.Keys(cut.keyAfter(), s.logKey(), func(key string) bool {
		commit := positionOf(key)
		if commit.offset > limit || s.offset-cut.offset <= uint64(d.opts.LogSize) && !d.tooOld(commit) {
			return false
		}
		if commit.rev > held {
			heldBack = holder
			return false
		}
		cut = commit
		return true
	})
	d.upkeep.mu.Lock()
	defer d.upkeep.mu.Unlock()
	d.upkeep.heldBack = heldBack
	return cut, err
}

// trim removes the log up to and including cut, and the tombstones of the deletions in that part.
func (d *DB) trim(ctx context.Context, cut position) error {
	h := d.upkeep.currentHead()
	if cut.offset == h.Start.Offset {
		return nil
	}
	h.Start.Rev, h.Start.Offset = cut.rev, cut.offset
	if err := d.putHead(h); err != nil {
		return err
	}
	if err := d.store.Delete(logPrefix, cut.keyAfter()); err != nil {
		return err
	}
	return errors.Join(d.forgetDeletions(ctx, Docs, cut.rev), d.forgetDeletions(ctx, Queries, cut.rev))
}

func (d *DB) forgetDeletions(ctx context.Context, table string, before uint64) error {
	tombstones, _ := tombstonesOf(table)
	for more := true; more && ctx.Err() == nil; {
		failure := make(chan error, 1)
		d.Update(0, func(tx *Tx) error {
			var old []*Record
			for r := range tx.Table(tombstones).All() {
				if r.Written >= before || len(old) == forgetAtOnce {
					break
				}
				old = append(old, r)
			}
			more = len(old) == forgetAtOnce
			for _, r := range old {
				if err := tx.delete(tombstones, r); err != nil {
					return err
				}
			}
			return nil
		}, func(result Result) { failure <- result.Err })
		if err := <-failure; err != nil {
			return err
		}
	}
	return nil
}
