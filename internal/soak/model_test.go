package soak

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// story is a few writes, and the history of a server that ran some of them.
type story struct {
	ledger
	history []change
	docs    map[string]doc
}

func (s *story) send(id string, v verb, o outcome) *write {
	w := s.add(id, v)
	w.outcome = o
	return w
}

func (s *story) run(writes ...*write) {
	for _, w := range writes {
		s.docs[w.id] = w.apply(s.docs[w.id])
		s.history = append(s.history, change{version{w.id, s.docs[w.id]}, len(s.history) + 1, time.Now()})
	}
}

func TestTheModelTellsRightFromWrong(t *testing.T) {
	for name, c := range map[string]struct {
		tell func(*story)
		want string
	}{
		"unanswered writes are dropped, or late": {func(s *story) {
			s.send("a", inc, unknown)
			late, last := s.send("a", remove, unknown), s.send("a", inc, acknowledged)
			s.run(last, late)
		}, ""},
		"a write that changes nothing": {func(s *story) { s.send("b", inc, acknowledged) }, ""},
		"the last write is lost":       {func(s *story) { s.send("a", remove, acknowledged) }, "is lost"},
		"an earlier write is lost":     {func(s *story) { s.send("a", inc, acknowledged); s.run(s.send("a", set, acknowledged)) }, "is next"},
		"a write counts twice":         {func(s *story) { s.run(slices.Repeat([]*write{s.send("a", inc, unknown)}, 2)...) }, "twice"},
		"a refused write runs":         {func(s *story) { s.run(s.send("a", set, refused)) }, "refused"},
		"a wrong result":               {func(s *story) { s.history[0].Rev++ }, "is next"},
		"a published write is lost":    {func(s *story) { _ = s.hear("a", []byte(`{"n":7}`)) }, "was published as"},
		"a published rev is lost":      {func(s *story) { s.hearRev(2) }, "history ends"},
		"half a batch": {func(s *story) {
			first := s.send("b", set, unknown)
			s.send("c", set, unknown).follows = first
			s.run(first)
		}, "torn"},
		"an early expiry": {func(s *story) {
			s.writes[0].expires = time.Now().Add(time.Hour)
			s.run(&write{id: "a", verb: remove})
		}, "no write is left"},
	} {
		s := &story{heard: map[version]bool{}, docs: map[string]doc{}}
		s.run(s.send("a", set, acknowledged))
		c.tell(s)
		if _, err := s.replay(s.history); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
