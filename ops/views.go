package ops

import (
	"mqttdb/db"
	"mqttdb/internal/jsondoc"
)

// query runs a map and reduce once.
func (r *request) query() {
	r.fields.value("map", required)
	r.fields.raw("reduce")
	r.fields.raw("filter")
	r.locates = r.fields.boolean("locate")
	r.reject(needAdmin(r.User, "run a query"))
	r.pace = scripts
	r.answer = func(db.Result) (*body, error) {
		s := r.service.db.Snapshot()
		query := jsondoc.Without(r.fields.object, `"op"`, `"token"`)
		result, err := r.service.views.Run(r.service.ctx, s, []byte(query))
		return newBody(s.Rev()).key("result").raw(result), err
	}
}

func (r *request) defineView() {
	id, query := r.fields.id(), r.fields.value("query", required)
	if query == "null" {
		r.define(r.User, id, nil)
		r.answer = func(result db.Result) (*body, error) { return newBody(result.Rev), nil }
		return
	}
	r.define(r.User, id, []byte(query))
	r.awaitView(id)
}

func (r *request) view() {
	id := r.fields.id()
	if !r.User.ReadsView(id) {
		r.reject(forbidden(r.User, "read the view", id))
	}
	r.awaitView(id)
}

func (r *request) awaitView(id string) {
	r.pace = scripts
	r.answer = func(result db.Result) (*body, error) {
		payload, err := r.service.views.Await(r.service.ctx, id)
		return newBody(result.Rev).key("view").raw(payload), err
	}
}
