package ops

import (
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/wildcard"
	"mqttdb/views"
)

const (
	maxBackups = 4           // under way at once; each keeps an old snapshot in memory
	backupIdle = time.Minute // after which one is given up
)

var backedUp = []string{db.Docs, db.Queries, views.Table, SchemasTable}

// backups are the snapshots that clients are reading page by page.
type backups struct {
	mu   sync.Mutex
	open map[string]*pinned
}

type pinned struct {
	snapshot *db.Snapshot
	idle     *time.Timer
}

func (b *backups) begin(s *db.Snapshot) (handle string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.open) >= maxBackups {
		return "", fault.New(fault.Unavailable, "%d backups are under way already", maxBackups)
	}
	if b.open == nil {
		b.open = map[string]*pinned{}
	}
	handle = rand.Text()
	b.open[handle] = &pinned{s, time.AfterFunc(backupIdle, func() { b.end(handle) })}
	return handle, nil
}

func (b *backups) resume(handle string) (*db.Snapshot, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.open[handle]
	if p == nil {
		return nil, fault.New(fault.Gone, "this backup has ended, was idle for %s or was cut off by a restart; begin it again", backupIdle)
	}
	p.idle.Reset(backupIdle)
	return p.snapshot, nil
}

func (b *backups) end(handle string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.open[handle]; p != nil {
		p.idle.Stop()
		delete(b.open, handle)
	}
}

// bookmark is where a page of a backup starts.
type bookmark struct {
	handle string
	table  uint // in backedUp
	order  uint64
}

// backup answers with one page of a consistent copy of the database. With a filter, it is a copy
// of the matching documents alone.
func (r *request) backup() {
	var at bookmark
	tables := backedUp
	if r.fields.has("filter") {
		tables = []string{db.Docs}
	}
	filter := r.fields.filter(optional)
	if after := r.fields.text("after", optional); after != "" {
		if _, err := fmt.Sscan(after, &at.handle, &at.table, &at.order); err != nil {
			r.fields.fail(badRequest(`"after" must be the "next" of the page before`))
		}
	}
	r.reject(needAdmin(r.User, "make a backup"))
	r.pace = reads
	r.answer = func(db.Result) (_ *body, err error) {
		backups := &r.service.backups
		if at.handle == "" {
			if at.handle, err = backups.begin(r.service.db.Snapshot()); err != nil {
				return nil, err
			}
		}
		s, err := backups.resume(at.handle)
		if err != nil {
			return nil, err
		}
		b, last := backupPage(s, tables, filter, at)
		if last {
			backups.end(at.handle)
		}
		return b, nil
	}
}

func backupPage(s *db.Snapshot, tables []string, filter string, at bookmark) (b *body, last bool) {
	total := 0
	for _, table := range tables {
		total += s.Table(table).Len()
	}
	p := &page{newBody(s.Rev()).number("total", uint64(total)).key("records").raw("["), MaxLimit}
	for ; at.table < uint(len(tables)); at.table, at.order = at.table+1, 0 {
		table := tables[at.table]
		for r := range s.Table(table).FromOrder(at.order) {
			if !wildcard.Match(filter, r.ID) {
				continue
			}
			if p.full() {
				return p.end().string("next", fmt.Sprint(at.handle, " ", at.table, r.Order)), false
			}
			if p.add().raw("{"); table == db.Docs {
				p.number("written", r.Written)
				if r.Expires != 0 {
					p.number("expires", uint64(r.Expires))
				}
				p.key("doc")
			} else {
				p.string("table", table).string("id", r.ID).key("value")
			}
			p.raw(r.Value).raw("}")
		}
	}
	return p.end(), true
}
