package db

import (
	"sync/atomic"
	"time"
)

// Stats are the figures of a database. Commits and CommitTime count from its opening.
type Stats struct {
	Rev        uint64
	Documents  int
	Bytes      int64 // of the documents
	LogStart   uint64
	LogBytes   uint64
	Commits    uint64
	CommitTime time.Duration
}

type counters struct {
	commits    atomic.Uint64
	commitTime atomic.Int64
}

func (c *counters) commit(took time.Duration) {
	c.commits.Add(1)
	c.commitTime.Add(int64(took))
}

// Stats returns the current figures.
func (d *DB) Stats() Stats {
	start := d.upkeep.currentHead().Start
	s := d.Snapshot()
	return Stats{
		Rev: s.rev, Documents: s.Docs().Len(), Bytes: s.Docs().Bytes(),
		LogStart: start.Rev, LogBytes: s.offset - min(s.offset, start.Offset),
		Commits: d.stats.commits.Load(), CommitTime: time.Duration(d.stats.commitTime.Load()),
	}
}
