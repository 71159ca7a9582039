package httpapi

import (
	"encoding/json"
	"fmt"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
)

const (
	idsPause   = 250 * time.Millisecond
	maxChanged = 1000
)

// idsEvent is one step from the ids that a client has to those of a newer state.
type idsEvent struct {
	Removed []string `json:"removed,omitempty"`
	Added   []string `json:"added,omitempty"`
	Changed []string `json:"changed,omitempty"`
	// More says that other documents than those in Changed have changed too.
	More bool `json:"more,omitempty"`
	// Rev is set in the last event of a state.
	Rev *uint64 `json:"rev,omitempty"`

	bytes int
}

// ids streams the ids that the user may read, and then how they change. It compares states, so
// however fast the writes come, the page's tree gets a few small events a second.
func (c *call) ids() error {
	if _, err := c.ask(fields{"op": "list", "limit": 1}); err != nil { // waits for the acknowledged writes
		return err
	}
	return c.stream((*stream).followIDs)
}

func (s *stream) followIDs() error {
	var told db.Table
	for user := s.user; ; {
		if err := s.refreshUser(); err != nil {
			return err
		}
		if s.user != user {
			return fault.New(fault.Gone, "the rules have been reloaded; connect again")
		}
		state := s.opts.DB.Snapshot()
		if err := s.sendDifference(told, state); err != nil {
			return err
		}
		told = state.Docs()
		s.wait(state, idsPause)
	}
}

func (s *stream) sendDifference(told db.Table, state *db.Snapshot) error {
	var event idsEvent
	docs, named := state.Docs(), 0
	for before, after := range docs.Diff(told) {
		if before != nil && s.user.Reads(before.ID) && docs.Get(before.ID) == nil {
			event.add(&event.Removed, before.ID)
		}
		switch {
		case after == nil || !s.user.Reads(after.ID):
		case told.Get(after.ID) == nil:
			event.add(&event.Added, after.ID)
		case named < maxChanged:
			named++
			event.add(&event.Changed, after.ID)
		default:
			event.More = true
		}
		if event.bytes >= chunkBytes {
			if err := s.sendIDs(event); err != nil {
				return err
			}
			event = idsEvent{}
		}
	}
	event.Rev = new(state.Rev())
	return s.sendIDs(event)
}

func (e *idsEvent) add(list *[]string, id string) {
	*list, e.bytes = append(*list, id), e.bytes+len(id)
}

func (s *stream) sendIDs(event idsEvent) error {
	text, _ := json.Marshal(event) // plain data
	s.text = fmt.Appendf(s.text, "data: %s\n\n", text)
	return s.flush()
}
