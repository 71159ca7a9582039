package db

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/store"
)

const (
	upkeepEvery = time.Minute
	upkeepBytes = 8 << 20 // of entries, which also start a round
	// A checkpoint is due when it would spare a start this many bytes, and as many as the state has.
	// So checkpoints never write more than the log does, however large the database.
	minCheckpointGain = 64 << 20
	forgetAtOnce      = 1000
	shareEvery        = time.Second
)

// upkeep is what Maintain shares with the rest.
type upkeep struct {
	due   chan struct{}
	since atomic.Int64 // bytes of entries after the checkpoint
	base  atomic.Int64 // bytes of the state in it
	// unheard is the revision from which on tombstones outlast the log, if any.
	unheard atomic.Pointer[uint64]
	// unsure is set while the store may hold another head, whose checkpoint must then stay as it is.
	unsure atomic.Bool
	busy   atomic.Pointer[func() bool] // as given to PaceExpiry

	mu       sync.Mutex
	head     head
	holds    map[string]store.Hold
	heldBack string // the hold that kept the log longer than its limits, if any
}

func (u *upkeep) init() {
	u.due, u.holds = make(chan struct{}, 1), map[string]store.Hold{}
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
	d.upkeep.holds[name] = store.Hold{Name: name, Rev: rev}
}

func (u *upkeep) oldestHold() store.Hold {
	u.mu.Lock()
	defer u.mu.Unlock()
	return oldest(slices.Collect(maps.Values(u.holds)))
}

func oldest(holds []store.Hold) (first store.Hold) {
	for _, h := range holds {
		if h.Name != "" && (first.Name == "" || h.Rev < first.Rev) {
			first = h
		}
	}
	return first
}

// KeepDeletions makes Snapshot.Deleted remember those from rev on, also once they have left the log.
// A later call moves that point. It is not stored.
func (d *DB) KeepDeletions(rev uint64) { d.upkeep.unheard.Store(&rev) }

func (u *upkeep) keepsDeletion(tombstone *Record) bool {
	from := u.unheard.Load()
	return from != nil && tombstone.Written >= *from
}

// Maintain writes checkpoints and trims the log until ctx ends. Place all Holds first.
func (d *DB) Maintain(ctx context.Context) {
	ticker := time.NewTicker(min(upkeepEvery, max(d.opts.LogAge, time.Second)))
	defer ticker.Stop()
	var share <-chan time.Time
	if d.shared != nil {
		d.share()
		share = time.Tick(shareEvery)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-share:
			d.share()
			continue
		case <-ticker.C:
		case <-d.upkeep.due:
		}
		if err := d.maintain(ctx); err != nil && ctx.Err() == nil {
			d.opts.Logger.Warn("the change log could not be tidied up; trying again later", "error", err)
		}
	}
}

// share tells the leader of this node's holds, and learns what the leader has done.
// If that fails, the next time will do.
func (d *DB) share() {
	_ = d.shared.SetHold(d.upkeep.oldestHold())
	known := d.upkeep.currentHead()
	if h, err := d.readHead(); err == nil && h.Checkpoint != known.Checkpoint {
		d.upkeep.since.Store(0)
		d.upkeep.base.Store(d.Snapshot().bytes())
	}
}

// keeper is the database while it does the leader's work, with a store that stops that when the epoch ends.
type keeper struct {
	*DB
	store  store.Store
	others []store.Hold // of the other nodes
}

func (d *DB) keeper(epoch int64) keeper {
	if d.shared == nil {
		return keeper{DB: d, store: d.store}
	}
	return keeper{DB: d, store: d.shared.During(epoch)}
}

func (d *DB) maintain(ctx context.Context) (err error) {
	epoch := d.epoch()
	if epoch == 0 {
		return nil
	}
	k := d.keeper(epoch)
	if d.shared != nil {
		// It must go on from where the last leader has stopped.
		_, headErr := d.readHead()
		k.others, err = d.shared.Holds()
		if err = cmp.Or(headErr, err, d.Do(ctx, Request{}).Err); err != nil {
			return err
		}
	}
	return k.tidy(ctx)
}

func (k keeper) tidy(ctx context.Context) error {
	if k.upkeep.unsure.Load() {
		if err := k.putHead(k.upkeep.currentHead()); err != nil {
			return err
		}
	}
	grown := k.upkeep.since.Load()
	s := k.Snapshot()
	cut, err := k.findCut(s, s.offset)
	if err != nil {
		return err
	}
	// The log after the checkpoint cannot go. A checkpoint frees it, if that is worth the writing.
	blocked := cut.offset > k.upkeep.currentHead().Checkpoint.Offset
	worthIt := grown > s.bytes() || k.tooOld(cut)
	var checkpointErr error
	if gain := k.upkeep.base.Load() + grown - s.bytes(); gain > max(minCheckpointGain, s.bytes()) || blocked && worthIt {
		k.opts.Logger.Debug("writing a checkpoint", "rev", s.rev)
		var h head
		if h, checkpointErr = k.checkpoint(ctx, s); checkpointErr == nil {
			checkpointErr = k.putHead(h)
		}
		if checkpointErr == nil {
			k.upkeep.since.Add(-grown)
			k.upkeep.base.Store(s.bytes())
		} else if k.upkeep.unsure.Load() {
			return checkpointErr
		}
		checkpointErr = errors.Join(checkpointErr, k.dropOtherCheckpoints())
		k.opts.Logger.Debug("done with the checkpoint")
	}
	if blocked {
		if cut, err = k.findCut(s, k.upkeep.currentHead().Checkpoint.Offset); err != nil {
			return err
		}
	}
	return errors.Join(checkpointErr, k.trim(ctx, cut))
}

func (k keeper) tooOld(commit position) bool {
	return time.Since(time.Unix(0, commit.time)) > k.opts.LogAge
}

// findCut returns the last commit, up to the offset limit, that the log's limits and holds let go.
func (k keeper) findCut(s *Snapshot, limit uint64) (cut position, err error) {
	start := k.upkeep.currentHead().Start
	cut = position{rev: start.Rev, offset: start.Offset}
	held := oldest(append(k.others, k.upkeep.oldestHold()))
	heldBack := ""
	// The range leaves out the newest commit, which the store needs.
	err = k.store.Keys(cut.keyAfter(), s.logKey(), func(key string) bool {
		commit := positionOf(key)
		if commit.offset > limit || s.offset-cut.offset <= uint64(k.opts.LogSize) && !k.tooOld(commit) {
			return false
		}
		if held.Name != "" && commit.rev > held.Rev {
			heldBack = held.Name
			return false
		}
		cut = commit
		return true
	})
	k.upkeep.mu.Lock()
	defer k.upkeep.mu.Unlock()
	k.upkeep.heldBack = heldBack
	return cut, err
}

// trim removes the log up to and including cut, and the tombstones of the deletions in that part.
func (k keeper) trim(ctx context.Context, cut position) error {
	h := k.upkeep.currentHead()
	if cut.offset == h.Start.Offset {
		return nil
	}
	k.opts.Logger.Debug("trimming the change log", "rev", cut.rev)
	defer k.opts.Logger.Debug("done with the trimming")
	h.Start.Rev, h.Start.Offset = cut.rev, cut.offset
	if err := k.putHead(h); err != nil {
		return err
	}
	if err := k.store.Delete(logPrefix, cut.keyAfter()); err != nil {
		return err
	}
	return errors.Join(k.forgetDeletions(ctx, Docs, cut.rev), k.forgetDeletions(ctx, Queries, cut.rev))
}

func (k keeper) forgetDeletions(ctx context.Context, table string, before uint64) error {
	tombstones, _ := tombstonesOf(table)
	for more := true; more && ctx.Err() == nil; {
		failure := make(chan error, 1)
		k.Update(nil, func(tx *Tx) error {
			var old []*Record
			for r := range tx.Table(tombstones).All() {
				if r.Written >= before || tx.db.upkeep.keepsDeletion(r) || len(old) == forgetAtOnce {
					break
				}
				old = append(old, r)
			}
			more = len(old) == forgetAtOnce
			for _, r := range old {
				if tx.full() {
					more = true
					break
				}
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
