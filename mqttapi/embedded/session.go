package embedded

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/access"
)

const forever = math.MaxUint32 // as a session's expiry interval

// sessionKey holds the user, so that nobody can take over or read another user's session.
type sessionKey struct {
	User, Client string
	Inside       bool
}

// session is what the broker knows of a client, connected or not.
type session struct {
	broker *Broker
	key    sessionKey
	number uint64
	store  *store                      // nil unless the session is persistent
	user   atomic.Pointer[access.User] // changes when the users file does
	lost   atomic.Bool                 // it missed a message or its user, and must not be resumed

	// Under Broker.mu.
	owner     *link
	expiry    *time.Timer
	willTimer *time.Timer
	will      *will // waiting for its delay

	// Under Broker.routes.
	subscriptions     map[string]*subscription
	subscriptionsSize int

	mu   sync.Mutex
	link *link // the owner, from its CONNACK on
	outbox
	inbox
}

// will is a client's last message.
type will struct {
	publication
	delay uint32
}

func seconds(n uint32) time.Duration { return time.Duration(n) * time.Second }

// claim gives l its session, once an earlier connection of the same client has let go of it.
func (b *Broker) claim(l *link, key sessionKey, user *access.User, clean bool) packets.Code {
	b.mu.Lock()
	s := b.sessions[key]
	for ; s != nil && s.owner != nil; s = b.sessions[key] {
		earlier := s.owner
		b.mu.Unlock()
		earlier.stop(packets.ErrSessionTakenOver)
		<-earlier.released
		b.mu.Lock()
	}
	if s != nil && (clean || s.lost.Load()) {
		defer s.sendWill(b.discard(s))
		s = nil
	}
	defer b.mu.Unlock()

	user, ok := b.opts.Users.Current(user) // the file may have been reloaded since the login
	switch {
	case !ok:
		return packets.ErrBadUsernameOrPassword
	case s != nil:
		l.resumed = true
		s.stopTimers()
	case len(b.sessions) >= b.limits.sessions:
		b.log.Warn("refused a client: too many sessions", "limit", b.limits.sessions)
		return packets.ErrServerUnavailable
	default:
		s = b.newSession(key, b.serial.Add(1), l.expiry > 0)
	}
	s.user.Store(user)
	s.owner, l.session = l, s
	s.save(l.expiry, time.Time{})
	return packets.CodeSuccess
}

func (b *Broker) newSession(key sessionKey, number uint64, persistent bool) *session {
	s := &session{broker: b, key: key, number: number}
	if persistent {
		s.store = b.store
	}
	b.sessions[key] = s
	return s
}

// release parts a connection that has ended from its session, and returns the answers that it is still owed.
func (b *Broker) release(l *link) (unsent []byte) {
	defer close(l.released)
	s := l.session
	if s != nil {
		unsent = s.detach(l)
		if l.will != nil && (l.will.delay == 0 || l.expiry == 0) {
			s.sendWill(l.will) // before a successor's first command
			l.will = nil
		}
	}
	b.mu.Lock()
	delete(b.links, l)
	var due *will
	if s != nil {
		s.owner, s.will = nil, l.will
		if l.expiry == 0 || s.lost.Load() {
			due = b.discard(s)
		} else {
			b.park(s, l.expiry, time.Now())
		}
	}
	b.mu.Unlock()
	s.sendWill(due)
	return unsent
}

// park keeps a session without a connection until it expires.
func (b *Broker) park(s *session, expiry uint32, since time.Time) {
	s.save(expiry, since)
	if expiry != forever {
		b.schedule(&s.expiry, time.Until(since.Add(seconds(expiry))), s, b.discard)
	}
	if s.will != nil {
		b.schedule(&s.willTimer, seconds(s.will.delay), s, (*session).takeWill)
	}
}

// schedule runs event under b.mu, unless the timer is cleared first, and sends the will that it returns.
func (b *Broker) schedule(timer **time.Timer, wait time.Duration, s *session, event func(*session) *will) {
	var this *time.Timer
	this = time.AfterFunc(wait, func() {
		var due *will
		b.mu.Lock()
		if *timer == this {
			due = event(s)
		}
		b.mu.Unlock()
		s.sendWill(due)
	})
	*timer = this
}

func (s *session) takeWill() *will {
	w := s.will
	s.will = nil
	return w
}

// stopTimers also forgets a delayed will.
func (s *session) stopTimers() {
	for _, timer := range []*time.Timer{s.expiry, s.willTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	s.expiry, s.willTimer, s.will = nil, nil, nil
}

// discard ends a session that has no connection, under b.mu. Its delayed will is now due.
func (b *Broker) discard(s *session) *will {
	due := s.takeWill()
	s.stopTimers()
	delete(b.sessions, s.key)
	b.routes.Lock()
	for _, sub := range s.subscriptions {
		b.removeSubscription(sub)
	}
	b.routes.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.lost.Store(true)
	s.store.delete(sessionKind, s.number)
	s.clearOutbox()
	s.clearInbox()
	return due
}

// abandon ends a session that cannot go on. Its client learns of it by finding no session when it returns.
func (s *session) abandon(cause packets.Code) {
	if s.lost.Swap(true) {
		return
	}
	s.store.delete(sessionKind, s.number)
	b := s.broker
	b.log.Warn("ended a client's session", "client", s.key.Client, "user", s.key.User, "cause", cause.Reason)
	go func() { // the caller holds locks
		var due *will
		b.mu.Lock()
		if s.owner != nil {
			s.owner.stop(cause)
		} else if b.sessions[s.key] == s {
			due = b.discard(s)
		}
		b.mu.Unlock()
		s.sendWill(due)
	}()
}

// sendWill publishes w, if there is one, with the rights that its user has now.
// A server that stops says nothing about its clients, so it sends none.
func (s *session) sendWill(w *will) {
	if w == nil || s.broker.closing.Err() != nil {
		return
	}
	if _, ok := s.broker.opts.Users.Current(s.user.Load()); !ok {
		return
	}
	r := router{broker: s.broker}
	if code := r.accept(s, &w.publication, nil); isFailure(code) {
		s.broker.log.Warn("dropped a last will", "client", s.key.Client, "topic", w.topic, "cause", code.Reason)
	}
}

var errUserGone = packets.Code{Code: packets.ErrNotAuthorized.Code, Reason: "its user was removed or has a new password"}

// refreshUsers applies a reloaded users file to every session.
func (b *Broker) refreshUsers() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.sessions {
		if user, ok := b.opts.Users.Current(s.user.Load()); ok {
			s.user.Store(user)
			continue
		}
		s.abandon(errUserGone)
		if s.owner != nil {
			s.owner.stop(errUserGone)
		}
	}
}
