package mqttapi

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"mqttdb/db"
	"mqttdb/internal/wildcard"
	"mqttdb/mqttapi/transport"
)

// Retained yields documents, views, rev and at last connected.
func (a handler) Retained(filter string, subscribe func()) iter.Seq[transport.Message] {
	a.mu.Lock()
	defer a.mu.Unlock()
	subscribe()
	snapshot, views, status := a.snapshot, a.views.Copy(), a.status.Copy()

	return func(yield func(transport.Message) bool) {
		r := replay{filter, wildcard.Prefix(filter), yield}
		if r.prefix == "" && strings.HasPrefix(a.opts.Topics.Name(), "$") { // a leading wildcard skips $ topics
			return
		}
		if !a.opts.RetainDisable && (!r.documents(a.opts.Topics.Join(transport.Doc, ""), snapshot.Docs()) || !r.topics(views)) {
			return
		}
		if rev := a.rev(snapshot); r.offer(rev.Topic, rev.Payload) {
			r.topics(status)
		}
	}
}

// replay looks only at the topics that start with its prefix. Its methods report whether to go on.
type replay struct {
	filter, prefix string
	yield          func(transport.Message) bool
}

func (r replay) offer(topic, payload string) bool {
	return !wildcard.Match(r.filter, topic) || r.yield(transport.Message{Topic: topic, Payload: payload, Retain: true})
}

// past reports whether no topic from this one on, in byte order, can match.
func (r replay) past(topic string) bool {
	return !strings.HasPrefix(topic, r.prefix) || r.prefix == r.filter && topic != r.filter
}

func (r replay) documents(docPrefix string, docs db.Table) bool {
	records := docs.All()
	if !strings.HasPrefix(docPrefix, r.prefix) {
		first, below := strings.CutPrefix(r.prefix, docPrefix)
		if !below {
			return true
		}
		records = docs.From(first)
	}
	for record := range records {
		topic := docPrefix + record.ID
		if r.past(topic) {
			break
		}
		if !r.offer(topic, record.Value) {
			return false
		}
	}
	return true
}

func (r replay) topics(payloads *btree.Map[string, string]) bool {
	more := true
	payloads.Ascend(r.prefix, func(topic, payload string) bool {
		if r.past(topic) {
			return false
		}
		more = r.offer(topic, payload)
		return more
	})
	return more
}
