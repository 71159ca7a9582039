package httpapi

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"
	"time"

	"mqttdb/db"
	"mqttdb/internal/wildcard"
	"mqttdb/ops"
)

const (
	eventPause = 10 * time.Millisecond
	tailBytes  = 1 << 20
	changeCost = 100 // bytes, beside the document
)

// events streams every change after a revision, or from now on.
func (c *call) events() error {
	// One item through ops checks the parameters, and waits for every write that was acknowledged.
	filter := cmp.Or(c.filter(), "#")
	request := fields{"op": "list", "filter": filter, "limit": 1}
	given := cmp.Or(c.r.Header.Get("Last-Event-ID"), c.query.Get("since"))
	if given != "" {
		request["op"], request["since"] = "changes", numeric(given)
	}
	reply, err := c.ask(request)
	if err != nil {
		return err
	}
	since := reply.Get("rev").Uint()
	if exact, err := strconv.ParseFloat(given, 64); err == nil {
		since = uint64(exact)
	}
	return c.stream(func(s *stream) error { return s.followChanges(filter, since) })
}

func (s *stream) followChanges(filter string, since uint64) error {
	for lastSent := (time.Time{}); ; {
		seen := s.opts.DB.Snapshot()
		changes, err := s.tail.after(s.opts.DB, since)
		if err = cmp.Or(s.refreshUser(), err); err != nil {
			return err
		}
		for _, change := range changes {
			if since = change.Rev; wildcard.Match(filter, change.ID) && s.user.Reads(change.ID) {
				s.text = append(ops.AppendChange(fmt.Appendf(s.text, "id: %d\ndata: ", since), change), "\n\n"...)
			}
			if len(s.text) >= chunkBytes {
				break
			}
		}
		// An id alone is no event, but a client resumes from it: also one that has had no event yet.
		if len(s.text) == 0 && time.Since(lastSent) >= heartbeat {
			s.text = fmt.Appendf(s.text, "id: %d\n\n", since)
		}
		if len(s.text) > 0 {
			lastSent = time.Now()
		}
		if err := s.flush(); err != nil {
			return err
		}
		if since >= seen.Rev() {
			s.wait(seen, eventPause)
		}
	}
}

// tail holds the newest changes, so that all the streams that keep up share one reading of the log.
type tail struct {
	mu      sync.Mutex
	start   uint64 // the revision before the first of changes
	changes []db.Change
	bytes   int
}

// after returns some of the changes that follow since, and none only if there are none.
func (t *tail) after(d *db.DB, since uint64) ([]db.Change, error) {
	t.mu.Lock()
	if since < t.start {
		t.mu.Unlock()
		return readChanges(d, since)
	}
	defer t.mu.Unlock()
	end := t.start + uint64(len(t.changes))
	if since < end {
		return t.changes[since-t.start:], nil
	}
	fresh, err := readChanges(d, since)
	if err != nil {
		return nil, err
	}
	if since > end {
		t.start, t.changes, t.bytes = since, nil, 0
	}
	for t.bytes > tailBytes {
		t.start, t.bytes, t.changes = t.start+1, t.bytes-cost(t.changes[0]), t.changes[1:]
	}
	for _, change := range fresh {
		t.changes, t.bytes = append(t.changes, change), t.bytes+cost(change)
	}
	return fresh, nil
}

func cost(c db.Change) int { return changeCost + len(c.ID) + len(c.Doc) }

func readChanges(d *db.DB, since uint64) (changes []db.Change, err error) {
	bytes := 0
	err = d.Changes(since, func(change db.Change) bool {
		changes, bytes = append(changes, change.Clone()), bytes+cost(change)
		return bytes < chunkBytes
	})
	return changes, err
}
