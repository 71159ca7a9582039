package worker

import (
	"sync"
	"time"
)

// Budget is the time that one run of a view may take. It runs down while any of the run's
// scripts are running, and so not while they wait for a worker.
type Budget struct {
	mu      sync.Mutex
	limit   time.Duration
	spent   time.Duration
	running int
	since   time.Time
}

// NewBudget returns a budget of limit.
func NewBudget(limit time.Duration) *Budget { return &Budget{limit: limit} }

// Start notes that a script begins to run, and returns the time that is left.
func (b *Budget) Start() (left time.Duration) { return b.limit - b.advance(1) }

// Stop ends a Start.
func (b *Budget) Stop() { b.advance(-1) }

// refund gives back the time of a script that has to start over through no fault of its own.
func (b *Budget) refund(lost time.Duration) {
	b.advance(0)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(b.spent-lost, 0)
}

func (b *Budget) advance(scripts int) (spent time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.running > 0 {
		b.spent += now.Sub(b.since)
	}
	b.running, b.since = b.running+scripts, now
	return b.spent
}

// Exceeded returns the message of a run that has used b up.
func (b *Budget) Exceeded() string {
	return "the run took longer than " + b.limit.String() + " (--script-timeout)"
}
