package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"
)

// doc is a document as the model knows it. The zero value is a missing one.
type doc struct {
	Exists bool     `json:"-"`
	N      int64    `json:"n"`
	Group  string   `json:"g"`
	Serial int64    `json:"serial"` // of the last set or extend
	Blob   checksum `json:"blob"`
	Rev    int64    `json:"_rev"`
}

// checksum stands in for a long string that needs no escapes.
type checksum uint32

func checksumOf(text []byte) checksum { return checksum(crc32.ChecksumIEEE(text)) }

func (c *checksum) UnmarshalText(text []byte) error {
	*c = checksumOf(text)
	return nil
}

func parseDoc(payload []byte) (d doc, err error) {
	if d.Exists = len(payload) > 0; d.Exists {
		err = json.Unmarshal(payload, &d)
	}
	return d, err
}

type verb string

const (
	set    verb = "set"
	extend verb = "extend"
	inc    verb = "inc"
	remove verb = "delete"
)

// outcome is what the sender of a write has been told.
type outcome string

const (
	unknown      outcome = "unanswered"   // it may have run, or may still, once
	acknowledged outcome = "acknowledged" // it has run, or will before the sender's later writes
	refused      outcome = "refused"      // it must never run
)

// write is one edit of one document. Only a deletion can come to the same as another write.
type write struct {
	id      string
	verb    verb
	serial  int64
	blob    checksum
	expires time.Time // at the earliest
	follows *write    // in a batch

	outcome outcome
	rev     int // of the change that it turned out to make
}

func (w *write) String() string { return fmt.Sprintf("the %s %s #%d", w.outcome, w.verb, w.serial) }

// number is what the write sets n to, or adds to it. Those of a batch add up to 0.
func (w *write) number() int64 {
	if w.follows != nil {
		return -w.follows.number()
	}
	return w.serial
}

func (w *write) group() string { return fmt.Sprint("g", w.serial%23) }

// apply is the whole model of the database.
func (w *write) apply(before doc) doc {
	after := before
	switch {
	case w.verb == remove, w.verb == inc && !before.Exists:
		return doc{}
	case w.verb == inc:
		after.N += w.number()
	case w.verb == extend:
		after.Group, after.Serial = w.group(), w.serial
	default:
		after = doc{N: w.number(), Group: w.group(), Serial: w.serial, Blob: w.blob}
	}
	if after.Exists, after.Rev = true, 0; before.Exists {
		after.Rev = before.Rev + 1
	}
	return after
}

// version is one state of one document.
type version struct {
	id string
	doc
}

// change is a line of the history. The first has rev 1.
type change struct {
	version
	rev  int
	time time.Time
}

// ledger is all that the clients have sent and heard.
type ledger struct {
	mu     sync.Mutex
	writes []*write
	heard  map[version]bool
	rev    int // the highest that was heard
}

func (l *ledger) add(id string, v verb) *write {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := &write{id: id, verb: v, serial: int64(len(l.writes) + 1), outcome: unknown}
	l.writes = append(l.writes, w)
	return w
}

func (l *ledger) hear(id string, payload []byte) error {
	d, err := parseDoc(payload)
	if err != nil {
		return fmt.Errorf("%s was sent as %.200q: %w", id, payload, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if d.Exists {
		l.heard[version{id, d}] = true
	}
	return nil
}

func (l *ledger) hearRev(rev int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rev = max(l.rev, rev)
}

// replay finds the write behind each change, and returns the documents that they come to.
// It fails on a change that no write explains, and on anything promised that is not among them.
func (l *ledger) replay(history []change) (map[string]doc, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lanes := map[string]*lane{}
	for _, w := range l.writes {
		if lanes[w.id] == nil {
			lanes[w.id] = &lane{}
		}
		if w.outcome != refused {
			lanes[w.id].waiting = append(lanes[w.id].waiting, w)
		}
	}
	happened := map[version]bool{}
	for _, c := range history {
		if happened[c.version] = true; lanes[c.id] == nil {
			return nil, fmt.Errorf("rev %d changes %s, which nobody wrote", c.rev, c.id)
		}
		if err := lanes[c.id].explain(c); err != nil {
			return nil, fmt.Errorf("rev %d, at %s, takes %s from %+v to %+v: %w%s",
				c.rev, c.time.Format(time.StampMilli), c.id, lanes[c.id].now, c.doc, err, l.suspect(c, lanes[c.id]))
		}
	}
	docs := map[string]doc{}
	for id, lane := range lanes {
		if i := slices.IndexFunc(lane.waiting, lane.owes); i >= 0 {
			return nil, fmt.Errorf("%v of %s is lost", lane.waiting[i], id)
		} else if lane.now.Exists {
			docs[id] = lane.now
		}
	}
	return docs, l.checkKept(happened, len(history))
}

// suspect names a write that would explain a change, were it its turn.
func (l *ledger) suspect(c change, lane *lane) string {
	for _, w := range l.writes {
		if w.id == c.id && c.Exists && lane.fits(w, c) {
			return fmt.Sprintf("; it looks like %v, which had run as rev %d (0: not)", w, w.rev)
		}
	}
	return ""
}

func (l *ledger) checkKept(happened map[version]bool, rev int) error {
	for _, w := range l.writes {
		if first := w.follows; first != nil && first.rev+w.rev > 0 && (first.rev == 0 || w.rev != first.rev+1) {
			return fmt.Errorf("the batch of %v is torn: its changes have rev %d and %d", first, first.rev, w.rev)
		}
	}
	for v := range l.heard {
		if !happened[v] {
			return fmt.Errorf("%s was published as %+v, which is lost", v.id, v.doc)
		}
	}
	if l.rev > rev {
		return fmt.Errorf("rev %d was published, but the history ends at %d", l.rev, rev)
	}
	return nil
}

// lane follows one document. All its writes have one sender, and so one order.
type lane struct {
	now     doc
	expires time.Time
	waiting []*write
	passed  []*write // unanswered ones, which can turn up late
}

// owes reports whether w must show in the history if it is next.
func (l *lane) owes(w *write) bool { return w.outcome == acknowledged && w.apply(l.now) != l.now }

func (l *lane) explain(c change) error {
	if !c.Exists && !l.expires.IsZero() && !c.time.Before(l.expires) {
		l.now, l.expires = doc{}, time.Time{}
		return nil
	}
	// Any passed deletion would fit, so those come last.
	if c.Exists && l.takePassed(c) {
		return nil
	}
	for len(l.waiting) > 0 {
		w := l.waiting[0]
		fits := l.fits(w, c)
		if !fits && l.owes(w) {
			if l.takePassed(c) {
				return nil
			}
			return fmt.Errorf("%v is next; it is lost, or another ran twice or out of turn", w)
		}
		switch l.waiting = l.waiting[1:]; {
		case fits:
			l.take(w, c)
			return nil
		case w.outcome == unknown:
			l.passed = append(l.passed, w)
		}
	}
	if l.takePassed(c) {
		return nil
	}
	return errors.New("no write is left that does so; one ran twice, or although it was refused")
}

func (l *lane) fits(w *write, c change) bool { return c.doc != l.now && w.apply(l.now) == c.doc }

func (l *lane) take(w *write, c change) { l.now, l.expires, w.rev = c.doc, w.expires, c.rev }

func (l *lane) takePassed(c change) bool {
	i := slices.IndexFunc(l.passed, func(w *write) bool { return l.fits(w, c) })
	if i >= 0 {
		l.take(l.passed[i], c)
		l.passed = slices.Delete(l.passed, i, i+1)
	}
	return i >= 0
}
