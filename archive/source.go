package archive

import "mqttdb/archive/sink"

const (
	// batchBytes closes a batch early, which bounds the memory that large records take.
	batchBytes = 8 << 20
	// receiveBytes fills the receive buffer early, to the same end.
	receiveBytes = 16 << 20
	// segmentBytes is the size of a spool's files.
	segmentBytes = 16 << 20
)

// source hands out records in order. All but backlog are called by the pipeline's goroutine alone.
type source interface {
	// backlog says how much has come after a cursor. more is signalled when that may have grown.
	backlog(after cursor) (count uint64, more <-chan struct{})
	// full reports whether nothing more can come until some of the backlog is released.
	full() bool
	// read returns up to count records after from, which is where the last batch ended. It does not wait.
	read(from cursor, count int) (batch, error)
	// release is told of each cursor once that is saved.
	release(cursor) error
	// stop returns once nothing more is taken in.
	stop()
	close() error
}

// batch is a run of records.
type batch struct {
	records []sink.Record
	// cut holds the indexes of records that were too large, and have only the start of their payload.
	cut map[int]bool
	// end is the cursor after the batch, and after(i) that after one of its records.
	end   cursor
	after func(i int) cursor
}

// signal is a wake-up call that is kept until somebody listens.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
