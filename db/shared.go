package db

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"mqttdb/internal/fault"
	"mqttdb/store"
)

// On a store.Shared every node runs its own transactions. A group is stored only if the log still
// ends where the group began. Otherwise the node takes in what it has missed, and runs the group again.

// alone is the epoch of a database that shares its store with nobody.
const alone = 1

// ErrNoQuorum is the cause of a refusal on a node that is cut off from its cluster.
var ErrNoQuorum = store.ErrUnreachable

// epoch is 0 unless this node leads.
func (d *DB) epoch() int64 {
	if d.shared == nil {
		return alone
	}
	return d.shared.Epoch()
}

// Reachable reports whether the database takes transactions, which a node without a quorum does not.
// The channel is closed when that may have changed.
func (d *DB) Reachable() (reachable bool, changed <-chan struct{}) {
	if d.shared == nil {
		return true, nil
	}
	return d.shared.Reachable()
}

// Lag returns how many changes of other nodes this one has heard of but not taken in.
func (d *DB) Lag() uint64 {
	heard := d.heardRev()
	return heard - min(heard, d.Snapshot().rev)
}

// StoredLogStart is LogStart, after asking the store what the leader has trimmed.
func (d *DB) StoredLogStart() (uint64, error) {
	h, err := d.readHead()
	return h.Start.Rev, err
}

func (d *DB) heardRev() uint64 {
	if tail, _ := d.heard(); tail != "" {
		return positionOf(tail).rev
	}
	return 0
}

func (d *DB) heard() (tail string, moved <-chan struct{}) {
	if d.shared == nil {
		return "", nil
	}
	return d.shared.Heard()
}

// tail is p as a shared store knows it.
func (p position) tail() string {
	if p.offset == 0 {
		return ""
	}
	return p.logKey()
}

// commitShared is commit on a shared store.
func (c *committer) commitShared(waiting []transaction) int {
	defer c.shared.Yield()
	var refusal error
	// Reads alone have no commit to vouch for them. They need a state that is newer than they are.
	for current := c.keepUp(); ; current = true {
		group := c.runGroup(waiting, refusal)
		var err error
		if len(c.tx.entries) > 0 {
			err = c.append()
		} else if !current {
			err = store.ErrBehind
		}
		if errors.Is(err, store.ErrNoRoom) {
			refusal, err = err, store.ErrBehind
		}
		if errors.Is(err, store.ErrBehind) {
			if err = c.catchUp(); err == nil {
				continue
			}
		}
		if err != nil {
			c.refuse(group, err)
		}
		c.announce(group)
		return len(group)
	}
}

// refuse fails a whole group, as its reads may have seen an old state or writes that did not happen.
func (c *committer) refuse(group []transaction, cause error) {
	refused := fault.New(fault.Unavailable, "%w", cause)
	written := refused
	if errors.Is(cause, store.ErrInDoubt) {
		refused = fault.New(fault.Unavailable, "%w", ErrNoQuorum)
		written = fault.New(fault.InDoubt, "%w, so it may or may not be stored", cause)
	}
	c.runGroup(nil, nil)
	for i := range group {
		t := &group[i]
		if t.result, t.changes = (Result{Err: refused, Rev: c.tx.Rev()}), 0; t.wrote {
			t.result.Err = written
		}
	}
}

// keepUp reports whether it has caught up, which it does if the log is known to have grown.
func (c *committer) keepUp() bool {
	tail, _ := c.heard()
	return tail > c.Snapshot().tail() && c.catchUp() == nil
}

// catchUp takes in and announces all that has been committed anywhere so far.
func (c *committer) catchUp() error {
	if c.broken != nil {
		return c.broken
	}
	var b block
	tail, err := c.shared.Follow(c.Snapshot().keyAfter(), logEnd, func(key string, value []byte) bool {
		commit := positionOf(key)
		return commit.offset == c.Snapshot().offset+uint64(len(value)) && b.load(value) && c.takeIn(commit, &b)
	})
	switch own := c.Snapshot().tail(); {
	case err != nil || tail == own:
	case tail > own:
		err = c.reload(tail)
	default:
		err = fmt.Errorf("%w: the cluster has lost changes that this node has seen, as after a restore", store.ErrDamaged)
	}
	if errors.Is(err, store.ErrDamaged) {
		c.failed <- fmt.Errorf("following the cluster: %w", err)
		c.broken = fault.New(fault.Unavailable, "the storage has failed")
	}
	return err
}

// takeIn makes another node's commit this one's own.
func (c *committer) takeIn(commit position, b *block) bool {
	c.runGroup(nil, nil)
	tx := &c.tx
	tx.draft.position = commit
	for e := range b.entries() {
		s := tx.draft.replay(e)
		tx.steps = append(tx.steps, s)
		if !e.isChange() {
			continue
		}
		change := Change{Rev: e.written, ID: cmp.Or(s.after, s.before).ID}
		if s.after != nil {
			change.Doc = s.after.Value
		}
		tx.changes = append(tx.changes, change)
	}
	if b.err != nil {
		return false
	}
	c.upkeep.grew(len(b.data))
	c.announceOthers()
	return true
}

func (c *committer) announceOthers() {
	c.announce([]transaction{{changes: len(c.tx.changes), done: func(Result) {}}})
}

// reload goes straight to the stored state, when the log no longer leads there.
// Observers are told of each document that differs, once.
func (c *committer) reload(tail string) error {
	c.opts.Logger.Warn("the change log does not reach back to this node's state; loading the database again", "rev", c.Snapshot().rev)
	stored, err := c.read()
	if err != nil {
		return err
	} else if stored.tail() < tail {
		return fmt.Errorf("%w: the log ends at rev %d, before its newest commit", store.ErrDamaged, stored.rev)
	}
	c.runGroup(nil, nil)
	tx := &c.tx
	tx.draft.position, tx.draft.created = stored.position, stored.created
	tables := maps.Clone(stored.tables)
	maps.Copy(tables, tx.draft.tables)
	for name := range tables {
		tx.steps = appendDifferences(tx.steps, name, tx.Table(name), stored.Table(name))
	}
	for _, s := range tx.steps {
		tx.draft.take(s)
		if s.table == Docs && s.after != nil && (s.before == nil || s.before.Written != s.after.Written) {
			tx.changes = append(tx.changes, Change{Rev: s.after.Written, ID: s.after.ID, Doc: s.after.Value})
		} else if s.table == Docs && stored.Docs().Get(s.before.ID) == nil {
			tx.changes = append(tx.changes, Change{Rev: cmp.Or(stored.lastChange(s.before.ID), stored.rev), ID: s.before.ID})
		}
	}
	slices.SortStableFunc(tx.changes, func(a, b Change) int { return cmp.Compare(a.Rev, b.Rev) })
	c.announceOthers()
	return nil
}

// appendDifferences adds the steps from one table to another. Deletions come first, as a record may have moved.
func appendDifferences(steps []step, name string, from, to Table) []step {
	var puts []step
	for before, after := range to.Diff(from) {
		switch {
		case after == nil:
			steps = append(steps, step{name, before, nil})
		case before == nil || *before != *after:
			puts = append(puts, step{name, before, after})
		}
	}
	return append(steps, puts...)
}
