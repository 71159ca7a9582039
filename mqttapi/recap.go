package mqttapi

import (
	"mqttdb/db"
	"mqttdb/mqttapi/transport"
)

// Recap publishes the current state of all that has changed after rev. It is for the sessions that
// have outlasted a node's restart: the rest of the cluster went on without telling them.
func (a *API) Recap(rev uint64) {
	a.publish(func(out []transport.Message) []transport.Message {
		s := a.snapshot
		for r := range s.Docs().All() {
			if r.Written > rev {
				out = append(out, a.state(transport.Doc, r.ID, r.Value))
			}
		}
		for r := range s.Deletions(db.Docs).All() {
			if r.Written > rev {
				out = append(out, a.state(transport.Doc, r.ID, ""))
			}
		}
		if s.Rev() > rev {
			out = append(out, a.rev(s))
		}
		for r := range s.Deletions(db.Queries).All() {
			if r.Written >= rev { // it has not moved the revision
				out = append(out, a.state(transport.View, r.ID, ""))
			}
		}
		a.views.Scan(func(topic, payload string) bool {
			out = append(out, transport.Message{Topic: topic, Payload: payload, Retain: !a.opts.RetainDisable})
			return true
		})
		return out
	})
}
