package ops

import (
	"cmp"
	"strings"
	"time"

	"mqttdb/db"
	"mqttdb/internal/wildcard"
)

const (
	defaultLimit = 1000
	// MaxLimit is the number of items on the longest page.
	MaxLimit = 10_000
	// pageBytes ends a page early. The item that reaches it is still on the page.
	pageBytes = 1 << 20
	// maxSkipped ends a page of changes that a filter leaves nearly empty.
	maxSkipped = 100_000
)

// page is a reply with one list.
type page struct {
	*body
	room int64
}

func (f *fields) limit() int64 {
	limit, _ := f.integer("limit", optional, 1, MaxLimit)
	return cmp.Or(limit, defaultLimit)
}

func newPage(rev uint64, name string, limit int64) *page {
	return &page{newBody(rev).key(name).raw("["), limit}
}

func (p *page) full() bool { return p.room == 0 || len(p.text) >= pageBytes }

func (p *page) add() *body {
	p.room--
	return p.item()
}

func (p *page) end() *body { return p.raw("]") }

func (p *page) addChange(c db.Change) { p.text = AppendChange(p.add().text, c) }

// AppendChange appends the JSON of a change to dst.
func AppendChange(dst []byte, c db.Change) []byte {
	b := body{append(dst, '{')}
	b.number("rev", c.Rev).string("id", c.ID).string("time", c.Time.UTC().Format(time.RFC3339Nano))
	return b.key("doc").raw(cmp.Or(c.Doc, "null")).raw("}").text
}

func (r *request) list() {
	filter, after, limit := r.fields.filter(optional), r.fields.text("after", optional), r.fields.limit()
	r.pace = reads
	r.answer = func(db.Result) (*body, error) {
		s := r.service.db.Snapshot()
		p := newPage(s.Rev(), "docs", limit)
		prefix, last := wildcard.Prefix(filter), ""
		for doc := range s.Docs().From(max(prefix, after+"\x00")) {
			if !strings.HasPrefix(doc.ID, prefix) {
				break
			}
			if !wildcard.Match(filter, doc.ID) || !r.User.Reads(doc.ID) {
				continue
			}
			if p.full() {
				return p.end().string("next", last), nil
			}
			p.add().raw(doc.Value)
			last = doc.ID
		}
		return p.end(), nil
	}
}

func (r *request) changes() {
	since, _ := r.fields.rev("since", required)
	filter, limit := r.fields.filter(optional), r.fields.limit()
	r.pace = reads
	r.answer = func(db.Result) (*body, error) {
		rev, next := r.service.db.Snapshot().Rev(), since
		p := newPage(rev, "changes", limit)
		err := r.service.db.Changes(since, func(c db.Change) bool {
			if c.Rev > rev {
				return false
			}
			if next = c.Rev; wildcard.Match(filter, c.ID) && r.User.Reads(c.ID) {
				p.addChange(c)
			}
			return !p.full() && next-since < maxSkipped
		})
		return p.end().number("next", next), err
	}
}

func (r *request) history() {
	id, limit := r.fields.id(), r.fields.limit()
	from, _ := r.fields.rev("from", optional)
	if !r.User.Reads(id) {
		r.reject(forbidden(r.User, "read", id))
	}
	r.pace = reads
	r.answer = func(db.Result) (*body, error) {
		rev := r.service.db.Snapshot().Rev()
		p := newPage(rev, "changes", limit)
		var next uint64
		err := r.service.db.History(id, from, func(c db.Change) bool {
			if p.full() {
				next = c.Rev
			} else if c.Rev <= rev {
				p.addChange(c)
			}
			return next == 0
		})
		if p.end(); next != 0 {
			p.number("next", next)
		}
		return p.body, err
	}
}
