// Package ops validates, authorises and runs every operation, whichever interface it came from.
package ops

import (
	"context"
	"sync"

	"mqttdb/access"
	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/views"
)

// Options are the settings of a Service.
type Options struct {
	// Status returns further members for the reply to a status request.
	Status func() map[string]any
}

// Service runs operations on one database and its views.
type Service struct {
	db      *db.DB
	views   *views.Engine
	opts    Options
	schemas schemas
	backups backups

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	reading chan struct{} // one for each request that is answered off the commit goroutine,
	waiting chan struct{} // and one for each that waits for a script
	running sync.WaitGroup
}

// New returns a Service.
func New(d *db.DB, v *views.Engine, opts Options) *Service {
	s := &Service{db: d, views: v, opts: opts, reading: make(chan struct{}, maxReading), waiting: make(chan struct{}, maxWaiting)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close cuts short the requests that wait for a script, and returns once every request has its
// reply. No request may be made during or after it.
func (s *Service) Close() {
	s.cancel()
	s.running.Wait()
}

// Submit runs one operation on a document, as db.Submit does. extra are operations on side tables
// that are stored in the same commit, also when op fails for good.
func (s *Service) Submit(user *access.User, op db.Op, extra []db.Op, done func(db.Result)) {
	t := &transaction{service: s, extra: extra, done: done}
	t.add(user, op)
	t.submit()
}

// Define creates or replaces a view, or deletes it if payload is empty. The rest is as for Submit.
func (s *Service) Define(user *access.User, id string, payload []byte, extra []db.Op, done func(db.Result)) {
	t := &transaction{service: s, extra: extra, done: done}
	t.define(user, id, payload)
	t.submit()
}

func needAdmin(user *access.User, what string) error {
	if user.IsAdmin() {
		return nil
	}
	return fault.New(fault.Forbidden, "only an administrator may %s", what)
}

func forbidden(user *access.User, verb, id string) error {
	return fault.New(fault.Forbidden, "%s may not %s %s", user.Name, verb, id)
}
