package archive

import (
	"encoding/json"
	"sync"
	"time"
)

// The states of an archiver.
const (
	StateOK       = "ok"
	StateRetrying = "retrying"
	StateStopped  = "stopped"
)

// Counts says what became of an archiver's records since its first start.
type Counts struct {
	Archived uint64 `json:"archived"`
	Skipped  uint64 `json:"skipped"`
	Dead     uint64 `json:"dead"`
}

// Status is how one archiver is doing.
type Status struct {
	Name  string `json:"name"`
	State string `json:"state"`
	Counts
	// Lag is the number of changes or messages that wait for the sink.
	Lag uint64 `json:"lag"`
	// LastError stays after the archiver has recovered.
	LastError string `json:"lastError"`
	// Connected says that the source is subscribed. The own database always is.
	Connected bool `json:"connected"`
	// LastArchived is zero until a record is archived in this process.
	LastArchived time.Time `json:"lastArchived,omitzero"`
}

// JSON returns the payload of the status topic.
func (s Status) JSON() string {
	text, _ := json.Marshal(s) // plain fields cannot fail
	return string(text)
}

// A part of an archiver can fail and recover by itself.
type part int

const (
	connecting part = iota
	spooling
	writing
	parts
)

// progress is written by an archiver's goroutines and read by anyone.
type progress struct {
	mu      sync.Mutex
	status  Status
	cursor  cursor
	failing [parts]bool
	stopped bool
}

func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// report notes that a part fails with err, or works if that is nil.
func (p *progress) report(of part, err error) {
	p.update(func() {
		if p.failing[of] = err != nil; err != nil {
			p.status.LastError = err.Error()
		}
		if of == connecting {
			p.status.Connected = err == nil
		}
	})
}

func (p *progress) advance(to state) {
	p.update(func() { p.cursor, p.status.Counts = to.Cursor, to.Counts })
}

func (p *progress) stop(err error) {
	p.update(func() {
		p.stopped, p.status.Connected = true, false
		if err != nil {
			p.status.LastError = err.Error()
		}
	})
}

func (p *progress) read() (Status, cursor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	switch {
	case p.stopped:
		status.State = StateStopped
	case p.failing != [parts]bool{}:
		status.State = StateRetrying
	default:
		status.State = StateOK
	}
	return status, p.cursor
}
