// Package sink is the contract between the archive pipeline and the places that it writes to.
package sink

import (
	"context"
	"time"
)

// Record is one message or document change.
type Record struct {
	Topic   string
	Payload string    // empty with an ID: the document was deleted
	Time    time.Time // strictly increasing, and the same when a record is written again
	ID      string    // the document's id, if Topic lies under the database's doc/
	Own     bool      // from the database's own change log, so Payload is empty or a compact JSON object
	Seq     uint64    // the database revision, if Own
	Meta    *Meta     // set if the source is asked for it
}

// Meta is how a message came from the broker.
type Meta struct {
	QoS           byte
	Dup, Retained bool
}

// Reject is a record of a batch that was not written, or not all of it.
type Reject struct {
	Index  int
	Reason string // its kind first, and any details after a colon
	Dead   bool   // it goes to the dead letters; otherwise it is counted as skipped
}

// Result is the outcome of a batch that the sink is done with.
type Result struct {
	Rejects []Reject
	// Checkpoint is saved together with the cursor, and handed to the next Open.
	Checkpoint []byte
	// Fatal asks to stop the archiver once this result is saved. Only the first Done records
	// count as handled then.
	Fatal error
	Done  int
}

// Sink stores records. One goroutine uses it.
type Sink interface {
	// Open undoes whatever was written after checkpoint, which is nil on the first start, and
	// returns the checkpoint to save before the first Write. After an error it is called again.
	Open(checkpoint []byte) ([]byte, error)
	// Write returns once the batch is durable. After an error it is called again with the same batch.
	// After a restart, the records past the last checkpoint may come in other batches.
	Write(ctx context.Context, batch []Record) (Result, error)
	// Preview returns, as text, what Write would store for r. It needs no Open and touches nothing.
	Preview(r Record) (string, error)
	// Expire removes what has grown too old. It is called after Open and then once a minute.
	Expire(now time.Time) error
	Close() error
}

// LaterError is an error of Write that says how long to wait before the next attempt.
type LaterError struct {
	error
	Wait time.Duration
}

func (l LaterError) Unwrap() error { return l.error }

// RetryAfter returns err with the wait that the other side asked for.
func RetryAfter(err error, wait time.Duration) error { return LaterError{err, wait} }
