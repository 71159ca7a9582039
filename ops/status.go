package ops

import (
	"encoding/json"
	"maps"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/js/sandbox"
	"mqttdb/views"
)

type viewStatus struct {
	ID          string          `json:"id"`
	Query       json.RawMessage `json:"query,omitempty"`
	Building    bool            `json:"building,omitempty"`
	Rev         int64           `json:"_rev"`
	Lag         uint64          `json:"lag"`
	Bytes       int             `json:"bytes"`
	BuildMillis float64         `json:"buildMs"`
	Tier        views.Tier      `json:"tier,omitempty"`
	Incremental bool            `json:"incremental"`
	Limitation  string          `json:"limitation,omitempty"`
	Error       *scriptError    `json:"error,omitempty"`
}

// scriptError is the failure of a script, with its place as far as that is known.
type scriptError struct {
	Message  string `json:"message"`
	Script   string `json:"script,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
	Document string `json:"document,omitempty"`
}

func describe(e *sandbox.Error) *scriptError {
	if e == nil {
		return nil
	}
	return &scriptError{e.Error(), e.Script, e.Line, e.Column, e.Document}
}

// status describes the server to an administrator. Other users learn only of the largest
// document, and of the views that they may read.
func (r *request) status() {
	r.anyway = true // a node without a quorum can still say so
	r.pace = reads
	r.answer = func(db.Result) (*body, error) {
		s := r.service
		stats := s.db.Stats()
		members := map[string]any{"views": r.viewStatuses(), "maxDocument": s.db.MaxDocument()}
		if r.User.IsAdmin() {
			schemas := []string{}
			for schema := range s.db.Snapshot().Table(SchemasTable).From("") {
				schemas = append(schemas, schema.ID)
			}
			members["documents"], members["bytes"], members["schemas"] = stats.Documents, stats.Bytes, schemas
			members["commits"], members["commitSeconds"] = stats.Commits, stats.CommitTime.Seconds()
			members["log"] = map[string]uint64{"start": stats.LogStart, "bytes": stats.LogBytes}
			if s.opts.Status != nil {
				maps.Copy(members, s.opts.Status())
			}
		}
		text, err := json.Marshal(members)
		if err != nil {
			return nil, fault.New(fault.Unavailable, "describing the server: %w", err)
		}
		return newBody(stats.Rev).members(string(text)), nil
	}
}

func (r *request) viewStatuses() []viewStatus {
	list := []viewStatus{}
	for _, v := range r.service.views.Statuses() {
		status := viewStatus{
			ID: v.ID, Building: v.Building, Rev: v.Rev, Lag: v.Lag, Bytes: v.Bytes,
			BuildMillis: float64(v.BuildTime.Microseconds()) / 1000,
			Tier:        v.Tier, Incremental: v.Incremental, Limitation: v.Limitation,
		}
		if r.User.IsAdmin() { // scripts and their errors name documents
			status.Query, status.Error = json.RawMessage(v.Query), describe(v.Error)
		}
		if r.User.ReadsView(v.ID) {
			list = append(list, status)
		}
	}
	return list
}
