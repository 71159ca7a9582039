package db

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"time"

	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// The keys of the store. Numbers are eight bytes, big-endian.
const (
	chunkPrefix = "c" // number of the checkpoint, number of the chunk: entries
	headKey     = "h" // the head
	logPrefix   = "l" // position: the entries of one commit
	logEnd      = "m"
)

// position is the end of a commit in the log.
type position struct {
	rev    uint64 // of the last change so far
	offset uint64 // bytes of all log records so far, which proves that none is missing
	time   int64  // of that change, in Unix nanoseconds; the commit's earlier ones are 1 ns apart
}

func key(prefix string, numbers ...uint64) string {
	k := append(make([]byte, 0, 32), prefix...)
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return string(k)
}

func (p position) logKey() string { return key(logPrefix, p.rev, p.offset, uint64(p.time)) }

// keyAfter sorts after the record at p and before the next.
func (p position) keyAfter() string { return key(logPrefix, p.rev, p.offset+1) }

func positionOf(logKey string) position {
	k := []byte(logKey[len(logPrefix):])
	return position{binary.BigEndian.Uint64(k), binary.BigEndian.Uint64(k[8:]), int64(binary.BigEndian.Uint64(k[16:]))}
}

func (p position) timeOf(rev uint64) time.Time { return time.Unix(0, p.time-int64(p.rev-rev)) }

// scanLog visits the log from a key on. etcd counts all keys of a range for each page that
// it returns, so a log that is known to be long is read a stretch at a time.
func (d *DB) scanLog(from string, visit func(key string, value []byte) bool) error {
	const stretch = 4096 // revisions
	for more := true; ; {
		to := logEnd
		if end := binary.BigEndian.Uint64([]byte(from[len(logPrefix):])) + stretch; end < d.heardRev() {
			to = key(logPrefix, end)
		}
		err := d.store.Scan(from, to, func(key string, value []byte) bool { more = visit(key, value); return more })
		if from = to; err != nil || !more || to == logEnd {
			return err
		}
	}
}

// Change is the creation, change or deletion of a document.
type Change struct {
	Rev  uint64
	ID   string
	Time time.Time // strictly increasing with Rev
	Doc  string    // empty for a deletion
}

// Clone returns a change with its own copy of the text.
func (c Change) Clone() Change {
	c.ID, c.Doc = strings.Clone(c.ID), strings.Clone(c.Doc)
	return c
}

// change shares the memory of the entry.
func (e *entry) change(commit position) Change {
	return Change{e.written, jsondoc.Borrow(e.id), commit.timeOf(e.written), jsondoc.Borrow(e.value)}
}

// LogStart returns the revision after which the log holds every change.
func (d *DB) LogStart() uint64 { return d.upkeep.currentHead().Start.Rev }

// blocks spares a reader that follows the log from growing a buffer for each batch.
var blocks = sync.Pool{New: func() any { return new(block) }}

// Changes yields the changes after since, oldest first, up to the current revision. yield should be
// quick, as the log cannot shrink meanwhile. If since lies outside the log, the error is a fault.Gone.
// The text of a change is valid until yield returns: Clone one to keep it.
func (d *DB) Changes(since uint64, yield func(Change) bool) error {
	last := d.Snapshot().rev
	if since > last {
		return fault.New(fault.Gone, "rev %d lies ahead of this database, which is at %d", since, last)
	}
	b := blocks.Get().(*block)
	defer func() { b.err = nil; blocks.Put(b) }()
	next, more := since+1, true
	var err error
	if since >= d.LogStart() && since < last {
		err = d.scanLog(key(logPrefix, next), func(key string, value []byte) bool {
			commit := positionOf(key)
			if commit.rev < next || !b.load(value) {
				return b.err == nil
			}
			for e := range b.entries() {
				if !e.isChange() || e.written < next {
					continue
				}
				if e.written > next { // trimmed since we looked
					return false
				}
				next++
				if more = yield(e.change(commit)); !more {
					return false
				}
			}
			return b.err == nil && next <= last
		})
	}
	if err = cmp.Or(err, b.err); err == nil && more && next <= last {
		return fault.New(fault.Gone, "the change log starts after rev %d, not %d", d.LogStart(), since)
	}
	return err
}

// History yields the changes of one document, newest first, as far as the log reaches.
// It starts at the newest, or at from if that is the revision of one of them.
// Each change names the one before it, so no other commit is read.
func (d *DB) History(id string, from uint64, yield func(Change) bool) error {
	type link struct {
		Change
		previous uint64
	}
	var b block
	for rev := cmp.Or(from, d.Snapshot().lastChange(id)); rev > d.LogStart(); {
		var links []link
		err := d.scanLog(key(logPrefix, rev), func(key string, value []byte) bool {
			if b.load(value) {
				for e := range b.entries() {
					if e.isChange() && e.written <= rev && string(e.id) == id {
						links = append(links, link{e.change(positionOf(key)).Clone(), e.previous})
					}
				}
			}
			return false
		})
		if err = cmp.Or(err, b.err); err != nil || len(links) == 0 {
			return err
		}
		for _, l := range slices.Backward(links) {
			if !yield(l.Change) {
				return nil
			}
		}
		rev = links[0].previous
	}
	return nil
}
