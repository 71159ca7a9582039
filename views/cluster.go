package views

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
)

// catchUpTime bounds CatchUp, as a slow script must hurt only its own view.
const catchUpTime = 300 * time.Millisecond

// CatchUp gives the views a moment to reflect every write that was stored before the call.
func (e *Engine) CatchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	rev := e.db.Snapshot().Rev()
	_ = e.await(ctx, func() bool { return e.caughtUp(rev) })
}

// Overtake raises each view's _rev to what any other node may have published, and publishes it again.
// It is for a node that takes another's place on a broker.
func (e *Engine) Overtake(ctx context.Context) error {
	e.CatchUp(ctx)
	var s *db.Snapshot
	var views []*view
	err := e.await(ctx, func() bool {
		s, views = e.db.Snapshot(), slices.Collect(maps.Values(e.views))
		for q := range s.Table(db.Queries).All() {
			if v := e.views[q.ID]; v == nil || v.order != q.Order {
				return false
			}
		}
		return true
	})
	if err != nil {
		return err
	}
	var raising sync.WaitGroup // together, so that they share a commit
	for _, v := range views {
		others := readMark(s.Table(Table), v.id)
		delete(others.Nodes, e.opts.Node)
		raising.Go(func() { v.overtake(others.highest()) })
	}
	raising.Wait()
	return nil
}

func (v *view) overtake(other mark) {
	v.numbers.Lock()
	defer v.numbers.Unlock()
	own, head := v.mark(), v.head()
	if other.Rev < own.Rev {
		return
	}
	if v.rev = other.Rev; v.payload == "" {
		v.digest = other.Digest
	} else if v.result != "" && own.Digest != other.Digest {
		v.rev++
	}
	if v.rev == own.Rev {
		return
	}
	if v.save(v.mark(), true); v.payload != "" {
		v.publish(v.head() + v.payload[len(head):])
	}
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	v.status.Rev = v.rev
}

func isCutOff(err error) bool {
	return errors.Is(err, db.ErrNoQuorum) || fault.CodeOf(err) == fault.InDoubt
}

// awaitQuorum reports false if the engine closes first.
func (e *Engine) awaitQuorum() bool {
	for !e.closing() {
		reachable, changed := e.db.Reachable()
		if reachable {
			return true
		}
		select {
		case <-changed:
		case <-e.hurry:
		}
	}
	return false
}
