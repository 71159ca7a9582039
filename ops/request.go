package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"mqttdb/access"
	"mqttdb/db"
	"mqttdb/internal/bytesize"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

const (
	// RequestSlack is how much larger than the largest document a request may be.
	RequestSlack = 128 << 10
	wrapping     = 3 // levels around a document in a batch
	maxToken     = 64 << 10

	maxReading = 16   // pages being read at once; further requests wait
	maxWaiting = 1024 // requests that wait for a script; further ones are refused
)

// Call is a request as it arrives.
type Call struct {
	User    *access.User
	Path    string  // with the user, it names the owner of an idempotency key
	Payload []byte  // it is kept, and must not change
	Extra   []db.Op // as for Submit; only requests that write store them
	// Context, if there is one, ends when nobody waits for the reply any more. That stops a query.
	Context context.Context
}

// request is a Call on its way. Each takes its turn as a transaction, if only an empty one,
// so it sees every write that arrived before it.
type request struct {
	Call
	transaction
	fields  *fields // while it is parsed
	op      string
	token   string
	deep    bool // it is nested more deeply than a document may be
	locates bool
	anyway  bool                           // it is answered even if the database takes no transactions
	answer  func(db.Result) (*body, error) // after a successful transaction
	pace    pace
	slot    chan struct{} // to give back after the reply
	settled func(error)
	reply   func(Reply)
}

// pace is how long an answer takes, which decides where it is worked out.
type pace int

const (
	atOnce  pace = iota // on the commit goroutine
	reads               // a page of the snapshot or the log
	scripts             // as long as a script runs
)

var operations = map[string]func(*request){
	"get": (*request).single, "set": (*request).single, "extend": (*request).single,
	"prop": (*request).single, "delete": (*request).single, "batch": (*request).many,
	"list": (*request).list, "changes": (*request).changes, "history": (*request).history,
	"query": (*request).query, "define": (*request).defineView, "view": (*request).view,
	"schema": (*request).schema, "status": (*request).status, "backup": (*request).backup,
}

// Request runs a request of the req/ topics. settled is called as the done of db.Update is, when the
// request may be acknowledged. reply is called once, right after that or later, on any goroutine.
func (s *Service) Request(c Call, settled func(error), reply func(Reply)) {
	r := &request{Call: c, settled: settled, reply: reply}
	r.service, r.done = s, r.respond
	r.parse()
	r.Payload = nil
	if slices.ContainsFunc(r.edits, func(e db.Edit) bool { return e.Kind != db.Get }) {
		r.extra = c.Extra
	}
	if r.invalid == nil {
		r.takeSlot()
	}
	s.running.Add(1)
	r.submit()
}

func (r *request) parse() {
	object, err := r.normalize()
	if err != nil {
		r.reject(err)
		return
	}
	r.fields = spareFields.Get().(*fields)
	defer r.releaseFields()
	r.fields.reset(object)
	if r.token = r.fields.raw("token"); len(r.token) > maxToken {
		r.token = ""
		r.reject(fault.New(fault.TooLarge, "the token is larger than %s", bytesize.Size(maxToken)))
		return
	}
	r.op = r.fields.text("op", required)
	parse := operations[r.op]
	if parse == nil {
		known := strings.Join(slices.Sorted(maps.Keys(operations)), ", ")
		r.reject(cmp.Or(r.fields.err, badRequest("unknown op %.80q; the ops are %s", r.op, known)))
		return
	}
	parse(r)
	// A fault in the fields explains whatever else went wrong with them.
	r.invalid = cmp.Or(r.fields.finish(), r.invalid)
}

var spareFields = sync.Pool{New: func() any { return new(fields) }}

func (r *request) releaseFields() {
	clear(r.fields.left)
	r.fields.object = ""
	spareFields.Put(r.fields)
	r.fields = nil
}

func (r *request) normalize() (object string, err error) {
	text := jsondoc.Borrow(r.Payload)
	if limit := r.service.db.MaxDocument() + RequestSlack; len(r.Payload) > limit {
		err = fault.New(fault.TooLarge, "the request has %d bytes, and the limit is %d (--max-document)", len(r.Payload), limit)
	} else if object, err = jsondoc.NormalizeWrapped(text, 0); fault.CodeOf(err) == fault.TooLarge {
		r.deep = true
		object, err = jsondoc.NormalizeWrapped(text, wrapping)
	}
	if err == nil {
		err = jsondoc.CheckObject(object)
	}
	if fault.CodeOf(err) == fault.TooLarge { // its sender still waits for the token
		if token := gjson.Get(strings.TrimPrefix(text, "\ufeff"), "token").Raw; len(token) <= maxToken {
			r.token, _ = jsondoc.Normalize([]byte(token))
		}
	}
	return object, err
}

// takeSlot bounds the goroutines that answer. Pages are quick, so their sender can wait;
// waiting for a script would hold up every command behind it.
func (r *request) takeSlot() {
	switch s := r.service; r.pace {
	case reads:
		s.reading <- struct{}{}
		r.slot = s.reading
	case scripts:
		select {
		case s.waiting <- struct{}{}:
			r.slot = s.waiting
		default:
			r.reject(fault.New(fault.Unavailable, "%d requests are waiting for scripts already", maxWaiting))
		}
	}
}

func (r *request) respond(result db.Result) {
	r.settled(result.Err)
	if r.anyway && r.invalid == nil {
		result.Err = nil
	}
	if r.repeat != nil || r.pace != atOnce && result.Err == nil {
		go r.send(result)
	} else {
		r.send(result)
	}
}

func (r *request) send(result db.Result) {
	defer r.service.running.Done()
	if r.repeat != nil {
		result = r.service.recall(r.repeat, r.edits)
	}
	var b *body
	err := result.Err
	if err == nil {
		b, err = r.answer(result)
	}
	if err != nil {
		b = failureBody(err, r.locates)
	}
	if r.token != "" {
		b.key("token").raw(r.token)
	}
	r.reply(Reply{jsondoc.Borrow(b.raw("}").text), fault.CodeOf(err)})
	if r.slot != nil {
		<-r.slot
	}
}
