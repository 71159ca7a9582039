package external

import (
	"context"
	"errors"
	"hash/maphash"
	"iter"
	"strconv"
	"sync"
	"time"

	"mqttdb/db"
	"mqttdb/internal/mqttconn"
	"mqttdb/mqttapi/transport"
)

const (
	echoTime     = 3 * time.Second
	releaseEvery = time.Second
)

// state is the database at the moment when the outbox opened: the outbox holds all that is newer.
type state struct {
	retained iter.Seq[transport.Message]
	snapshot *db.Snapshot // not older than retained
}

func (s *session) openOutbox() (now state) {
	now.retained = s.handler.Retained(s.topics.Of("#"), func() {
		s.outbox.setOpen(true)
		s.session.Store(s)
		now.snapshot = s.db.Snapshot()
	})
	return now
}

// listing is what the broker has retained. It may be incomplete, since a broker drops
// what does not fit its queue: a topic that is not listed may be there all the same.
type listing struct {
	topics transport.Topics
	seed   maphash.Seed
	echo   chan struct{} // signalled by connected

	mu       sync.Mutex
	payloads map[string]uint64 // hashes, by topic
	rev      string
}

func (l *listing) add(d mqttconn.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch kind, _ := l.topics.Split(d.Topic()); {
	case kind == transport.Connected:
		signal(l.echo)
	case !d.Retained():
	case kind == transport.Rev:
		l.rev = string(d.Payload())
	default:
		l.payloads[d.Topic()] = maphash.Bytes(l.seed, d.Payload())
	}
}

// list subscribes for just as long as the replay takes, and publishes nothing meanwhile.
// It asks for QoS 0, which no limit on messages in flight holds up.
func (s *session) list(ctx context.Context) (*listing, error) {
	l := &listing{topics: s.topics, seed: maphash.MakeSeed(), echo: make(chan struct{}, 1), payloads: map[string]uint64{}}
	s.listing.Store(l)
	defer s.listing.Store(nil)
	// The replay of connected comes last, and so also shows that paho has handed over the others.
	for _, filters := range [][]string{
		{s.topics.Of(transport.Rev), s.topics.Join(transport.View, "#")},
		{s.topics.Join(transport.Group, "#")},
		{s.topics.Join(transport.Doc, "#")},
		{s.connected},
	} {
		err := s.conn.Subscribe(ctx, 0, filters...)
		if err == nil && filters[0] == s.connected {
			s.awaitEcho(ctx, l)
		}
		if errors.Is(err, mqttconn.ErrRefused) {
			s.log.Warn("cannot read what the broker has retained, so all of it is published again", "reason", err)
		} else if err != nil {
			return nil, err
		}
		if err := s.conn.Unsubscribe(ctx, filters...); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// awaitEcho notices a broker that acknowledges our publications and throws them away.
func (s *session) awaitEcho(ctx context.Context, l *listing) {
	select {
	case <-l.echo:
	case <-time.After(echoTime):
		s.log.Error("clients may hear nothing from this database", "reason", s.explain(errors.New("the broker has not retained "+s.connected)))
	case <-s.conn.Done():
	case <-ctx.Done():
	}
}

// reconcile makes the broker's retained topics agree with now.
func (s *session) reconcile(ctx context.Context, now state) error {
	l, err := s.list(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	left, listedRev := l.payloads, l.rev
	l.payloads = map[string]uint64{} // for a straggler
	l.mu.Unlock()

	s.addMissedDeletions(left, listedRev, now.snapshot)
	var rev transport.Message
	for m := range now.retained {
		hash, listed := left[m.Topic]
		delete(left, m.Topic)
		if kind, _ := s.topics.Split(m.Topic); kind == transport.Rev {
			rev = m
		} else if !listed || hash != maphash.String(l.seed, m.Payload) {
			if err := s.send(ctx, m); err != nil {
				return err
			}
		}
	}
	s.warnOfUnknown(left, now.snapshot)
	for topic := range left {
		if s.deletedHere(topic, now.snapshot) {
			if err := s.send(ctx, transport.Message{Topic: topic, Retain: true}); err != nil {
				return err
			}
		}
	}
	return s.send(ctx, rev) // last, as it vouches for all before it
}

// warnOfUnknown tells of retained documents that subscribers will take for this database's own.
// After a restore they may be the last copies, so clearing them is the operator's choice.
func (s *session) warnOfUnknown(listed map[string]uint64, now *db.Snapshot) {
	count, example := 0, ""
	for topic := range listed {
		if kind, id := s.topics.Split(topic); kind == transport.Doc && now.Docs().Get(id) == nil && !now.Deleted(db.Docs, id) {
			count, example = count+1, topic
		}
	}
	if count > 0 {
		s.log.Warn("the broker retains documents that this database does not know; check --data-dir, or after a restore see docs/backup.md",
			"documents", count, "example", example)
	}
}

// addMissedDeletions makes up for an incomplete listing. The broker has had every
// deletion up to its own rev, and the database remembers the later ones.
func (s *session) addMissedDeletions(listed map[string]uint64, brokerRev string, now *db.Snapshot) {
	since, err := strconv.ParseUint(brokerRev, 10, 64)
	if err != nil || since >= now.Rev() {
		return
	}
	for r := range now.Deletions(db.Docs).All() {
		if r.Written > since {
			listed[s.topics.Join(transport.Doc, r.ID)] = 0
		}
	}
}

// releaseDeletions lets the database forget the deletions that the broker has had. One that it
// forgot earlier would stay retained for ever, as it could not be told from a foreign document.
func (s *session) releaseDeletions(ctx context.Context) {
	for released := uint64(0); pause(ctx, releaseEvery); {
		if sent := s.sentRev.Load(); sent > released {
			if s.conn.RoundTrip(ctx) != nil {
				return
			}
			s.db.KeepDeletions(sent)
			released = sent
		}
	}
}

// deletedHere reports whether a topic that the database lacks was once its own. Others stay,
// so that a start on the wrong data directory wipes nothing.
func (s *session) deletedHere(topic string, now *db.Snapshot) bool {
	switch kind, id := s.topics.Split(topic); kind {
	case transport.Doc:
		return now.Deleted(db.Docs, id)
	case transport.View:
		return now.Deleted(db.Queries, id)
	case transport.Group:
		view := transport.ViewOfGroup(id)
		return now.Table(db.Queries).Get(view) != nil || now.Deleted(db.Queries, view)
	}
	return false
}
