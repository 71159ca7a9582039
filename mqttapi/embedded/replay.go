package embedded

import (
	"iter"

	"mqttdb/mqttapi/transport"
)

const replayBatch = 128

// replay streams the retained messages of a new subscription, as they were when it began.
// Once it is in the queue and the session is no longer held, only the writer uses it.
type replay struct {
	subscription *subscription
	database     iter.Seq[transport.Message]
	clients      iter.Seq[*message]

	pull  func() ([]*message, bool)
	stop  func()
	ready []*message
	done  bool
}

// subscribeAndReplay must be called while the session is held.
func (s *session) subscribeAndReplay(t terms) {
	b, r := s.broker, &replay{}
	r.database = b.handler.Retained(t.Filter, func() {
		b.routes.Lock()
		defer b.routes.Unlock()
		r.subscription = s.addSubscription(t, b.serial.Add(1), true)
		r.clients = b.retained.matching(t.Filter)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.hasRoom(replayOverhead) {
			s.push(queued{replay: r})
		}
	})
}

// replayOwed begins again the replays that an earlier connection did not see to their end.
func (l *link) replayOwed() {
	s := l.session
	var owed []terms
	l.broker.routes.RLock()
	s.mu.Lock()
	for _, sub := range s.subscriptions {
		if sub.owed {
			owed = append(owed, sub.terms)
		}
	}
	s.mu.Unlock()
	l.broker.routes.RUnlock()

	s.hold()
	for _, t := range owed {
		s.subscribeAndReplay(t)
	}
	s.answer(nil)
}

// replayed notes, under s.mu, that a replay has reached its end.
func (s *session) replayed(sub *subscription) {
	sub.owed = false
	if !sub.removed {
		s.saveSubscription(sub)
	}
}

// refill runs without a lock, since a narrow filter may have to pass over many documents.
func (r *replay) refill() {
	if r.pull == nil {
		r.pull, r.stop = iter.Pull(r.batches)
	}
	batch, more := r.pull()
	r.ready, r.done = batch, !more
}

func (r *replay) batches(yield func([]*message) bool) {
	var batch []*message
	add := func(m *message) bool {
		if isSystemTopic(m.Topic) && !isSystemTopic(r.subscription.Filter) {
			return true
		}
		if batch = append(batch, m); len(batch) < replayBatch {
			return true
		}
		full := batch
		batch = batch[:0]
		return yield(full)
	}
	for m := range r.database {
		if !add(new(databaseMessage(&m))) {
			return
		}
	}
	for m := range r.clients {
		if !add(m) {
			return
		}
	}
	yield(batch)
}

func (r *replay) delivery(m *message) delivery {
	return delivery{message: m, QoS: min(m.QoS, r.subscription.QoS), Retain: true, Identifiers: r.subscription.Identifier}
}

func (r *replay) close() {
	if r.stop != nil {
		r.stop()
	}
}
