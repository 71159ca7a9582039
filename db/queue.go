package db

import "sync"

// A sender waits while this much is queued. One transaction always fits, however large.
const (
	queueLength = 2048
	queueBytes  = 8 << 20
)

type transaction struct {
	edits   []Edit // that work will apply, as far as they are known
	work    func(*Tx) error
	done    func(Result)
	result  Result
	wrote   bool
	changes int // how many changes the group has up to and including this transaction
}

// queue holds the transactions that arrive while a commit is under way.
type queue struct {
	filled chan struct{} // signals that there may be something to take

	mu      sync.Mutex
	emptied sync.Cond
	waiting []transaction
	bytes   int
	closed  bool
}

func newQueue() *queue {
	q := &queue{filled: make(chan struct{}, 1)}
	q.emptied.L = &q.mu
	return q
}

// add reports whether t was accepted.
func (q *queue) add(t transaction) bool {
	size := 0
	for i := range t.edits {
		size += len(t.edits[i].ID) + len(t.edits[i].value)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed && (len(q.waiting) >= queueLength || q.bytes >= queueBytes) {
		q.emptied.Wait()
	}
	if q.closed {
		return false
	}
	q.waiting, q.bytes = append(q.waiting, t), q.bytes+size
	if len(q.waiting) == 1 {
		signal(q.filled)
	}
	return true
}

// take returns all that waits, and goes on in the memory of spare.
func (q *queue) take(spare []transaction) (taken []transaction, closed bool) {
	clear(spare)
	q.mu.Lock()
	defer q.mu.Unlock()
	taken, q.waiting, q.bytes = q.waiting, spare[:0], 0
	q.emptied.Broadcast()
	return taken, q.closed
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.emptied.Broadcast()
	signal(q.filled)
}

// signal wakes the reader of a channel with room for one, unless that is due already.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
