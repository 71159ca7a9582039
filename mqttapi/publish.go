package mqttapi

import (
	"strconv"

	"github.com/tidwall/btree"

	"mqttdb/db"
	"mqttdb/mqttapi/transport"
	"mqttdb/views"
)

// observer gathers the messages of a commit, and publishes them in one go at its end:
// documents and answers to get in order of arrival, then rev, then replies and views.
type observer struct{ *API }

func (a observer) Changed(c db.Change) { a.say(a.state(transport.Doc, c.ID, c.Doc)) }

func (a observer) Settled(s *db.Snapshot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.snapshot == nil || a.snapshot.Rev() != s.Rev() {
		a.say(a.rev(s))
	}
	a.snapshot = s
	a.replying.Store(false)
	a.messages = a.runPostponed(a.messages)
	if len(a.messages)+len(a.outcomes) > 0 {
		a.opts.Transport.Publish(a.messages, a.outcomes)
	}
	clear(a.messages)
	clear(a.outcomes)
	a.messages, a.outcomes = a.messages[:0], a.outcomes[:0]
}

// say adds to the commit under way, on its goroutine.
func (a *API) say(m transport.Message) { a.messages = append(a.messages, m) }

func (a *API) state(kind, id, payload string) transport.Message {
	return transport.Message{Topic: a.opts.Topics.Join(kind, id), Payload: payload, Retain: !a.opts.RetainDisable}
}

func (a *API) rev(s *db.Snapshot) transport.Message {
	return transport.Message{Topic: a.opts.Topics.Of(transport.Rev), Payload: strconv.FormatUint(s.Rev(), 10), Retain: true}
}

// step appends messages at the moment when they are published, with mu held.
type step func(out []transport.Message) []transport.Message

// publish takes a step from any goroutine. If a commit is being announced, the step follows it,
// so that nothing shows the effect of a write before its document does.
func (a *API) publish(next step) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
	case a.replying.Load() || a.opts.DB.Snapshot() != a.snapshot || len(a.postponed) > 0:
		a.postponed = append(a.postponed, next)
	default:
		if out := next(nil); len(out) > 0 {
			a.opts.Transport.Publish(out, nil)
		}
	}
}

func (a *API) runPostponed(out []transport.Message) []transport.Message {
	for _, next := range a.postponed {
		out = next(out)
	}
	clear(a.postponed)
	a.postponed = a.postponed[:0]
	return out
}

func (a *API) publishViews(publications []views.Publication) {
	messages := make([]transport.Message, 0, len(publications))
	for _, p := range publications {
		kind, id := transport.View, p.View
		if p.IsGroup {
			kind, id = transport.Group, p.View+"/"+p.Group
		}
		if err := db.CheckID(id); err != nil {
			a.opts.Logger.Warn("a group is left out, as its key cannot be part of a topic", "view", p.View, "reason", err)
			continue
		}
		messages = append(messages, a.state(kind, id, p.Payload))
	}
	a.publish(func(out []transport.Message) []transport.Message {
		for _, m := range messages {
			keep(&a.views, m)
		}
		return append(out, messages...)
	})
}

func (a *API) keepStatus(subtopic, payload string) transport.Message {
	m := transport.Message{Topic: a.opts.Topics.Of(subtopic), Payload: payload, Retain: true}
	keep(&a.status, m)
	return m
}

func keep(payloads *btree.Map[string, string], m transport.Message) {
	if m.Payload == "" {
		payloads.Delete(m.Topic)
	} else {
		payloads.Set(m.Topic, m.Payload)
	}
}
