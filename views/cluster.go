package views

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
// It is for a node that takes another's place on a broker, which it must not do after an error.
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
	failures := make([]error, len(views))
	for i, v := range views {
		others := readMark(s.Table(Table), v.id)
		delete(others.Nodes, e.opts.Node)
		raising.Go(func() { failures[i] = v.overtake(others.highest()) })
	}
	raising.Wait()
	return cmp.Or(failures...)
}

func (v *view) overtake(other mark) error {
	v.numbers.Lock()
	defer v.numbers.Unlock()
	next, head := v.mark(), v.head()
	if other.Rev < v.rev {
		return nil
	}
	if next.Rev = other.Rev; v.payload == "" {
		v.digest, next.Digest = other.Digest, other.Digest
	} else if v.result != "" && next.Digest != other.Digest {
		next.Rev++
	}
	if next.Rev == v.rev {
		return nil
	} else if !v.save(next, true) {
		return fmt.Errorf("the next _rev of the view %s could not be stored", v.id)
	}
	if v.rev = next.Rev; v.payload != "" {
		v.publish(v.head() + v.payload[len(head):])
	}
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	v.status.Rev = v.rev
	return nil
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
