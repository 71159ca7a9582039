package ops

import (
	"cmp"
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/jsondoc"
)

// query runs a map and reduce once.
func (r *request) query() {
	r.fields.value("map", required)
	r.fields.raw("reduce")
	r.fields.raw("filter")
	limit := r.fields.resultLimit()
	r.locates = r.fields.boolean("locate")
	r.reject(needAdmin(r.User, "run a query"))
	r.pace = scripts
	query := jsondoc.Without(r.fields.object, `"op"`, `"token"`)
	r.answer = func(db.Result) (*body, error) {
		s := r.service.db.Snapshot()
		ctx, cancel := r.wanted()
		defer cancel()
		result, err := r.service.views.Run(ctx, s, []byte(query))
		b := newBody(s.Rev())
		if limit > 0 && strings.HasPrefix(result, "[") {
			var length uint64
			result, length = firstItems(result, limit)
			b.number("length", length)
		}
		return b.key("result").raw(result), err
	}
}

// wanted lasts until the service closes or the caller gives up.
func (r *request) wanted() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(cmp.Or(r.Context, context.Background()))
	stop := context.AfterFunc(r.service.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// resultLimit takes the number of items that are wanted of a result. 0 means all.
func (f *fields) resultLimit() int64 {
	limit, _ := f.integer("limit", optional, 1, MaxLimit)
	return limit
}

// firstItems cuts an array down to limit items, and counts all that it had.
func firstItems(array string, limit int64) (first string, length uint64) {
	p := page{&body{[]byte("[")}, limit}
	for item := range jsondoc.Elements(array) {
		if length++; !p.full() {
			p.add().raw(item)
		}
	}
	return string(p.end().text), length
}

func (r *request) defineView() {
	id, query := r.fields.id(), r.fields.value("query", required)
	limit := r.fields.resultLimit()
	if query == "null" {
		r.define(r.User, id, nil)
		r.answer = func(result db.Result) (*body, error) { return newBody(result.Rev), nil }
		return
	}
	r.define(r.User, id, []byte(query))
	r.awaitView(id, limit)
}

func (r *request) view() {
	id := r.fields.id()
	limit := r.fields.resultLimit()
	if !r.User.ReadsView(id) {
		r.reject(forbidden(r.User, "read the view", id))
	}
	r.awaitView(id, limit)
}

func (r *request) awaitView(id string, limit int64) {
	r.pace = scripts
	r.answer = func(result db.Result) (*body, error) {
		ctx, cancel := r.wanted()
		defer cancel()
		payload, err := r.service.views.Await(ctx, id)
		if limit > 0 {
			if all := gjson.Get(payload, "result"); all.IsArray() {
				first, _ := firstItems(all.Raw, limit)
				payload = payload[:all.Index] + first + payload[all.Index+len(all.Raw):]
			}
		}
		return newBody(result.Rev).key("view").raw(payload), err
	}
}
