package ops

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"mqttdb/db"
	"mqttdb/internal/bytesize"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

const (
	// MaxBatch is the number of operations in the largest batch.
	MaxBatch = 10_000
	maxTTL   = 100 * 365 * 24 * time.Hour
	// maxResults bounds the documents in the reply to a batch, unless one alone is larger.
	maxResults = 32 << 20
)

var kinds = map[string]db.Kind{"get": db.Get, "set": db.Set, "extend": db.Extend, "prop": db.Prop, "delete": db.Delete}

// single parses an operation on one document.
func (r *request) single() {
	kind := kinds[r.op]
	if kind != db.Get {
		r.takeKey()
	}
	r.mustFind = true
	r.take(r.fields.operation(kind))
	r.answer = r.answerSingle
}

func (r *request) take(op db.Op) {
	if r.deep { // so its documents have to be checked one by one
		op.Payload, op.Normal = []byte(op.Normal), ""
	}
	r.add(r.User, op)
}

func (r *request) answerSingle(result db.Result) (*body, error) {
	doc := result.Records[0]
	b := r.document(sizedBody(result.Rev, sizeOf(result.Records)+len(r.token)), doc)
	if r.op == "get" && doc.Expires != 0 {
		b.string("expires", time.UnixMilli(doc.Expires).UTC().Format(time.RFC3339Nano))
	}
	return b, nil
}

// document adds the outcome of an operation, unless the user may only write it.
func (r *request) document(b *body, doc *db.Record) *body {
	if doc != nil && r.User.Reads(doc.ID) {
		b.key("doc").raw(doc.Value)
	}
	return b
}

// many parses a batch.
func (r *request) many() {
	if r.dryRun = r.fields.boolean("dryRun"); !r.dryRun {
		r.takeKey()
	}
	quiet := r.fields.boolean("quiet") || r.dryRun
	list := r.fields.value("ops", required)
	if list == "" || list[0] != '[' {
		r.fields.fail(badRequest(`"ops" must be an array of operations`))
		return
	}
	r.batch, r.mustFind = true, true
	r.edits = make([]db.Edit, 0, min(strings.Count(list, `"op":`), MaxBatch))
	var f fields
	// Reading an operation finds its end, so the list is not scanned for those.
	for rest := list[1:]; len(rest) > len("]"); rest = rest[len(f.object)+1:] {
		if len(r.edits) == MaxBatch {
			r.reject(fault.New(fault.TooLarge, "a batch may have %d operations", MaxBatch))
		} else if op, err := f.batched(rest); err != nil {
			r.reject(err)
		} else {
			r.take(op)
		}
		if r.invalid != nil {
			return
		}
	}
	r.answer = func(result db.Result) (*body, error) {
		if quiet {
			return newBody(result.Rev), nil
		}
		b := sizedBody(result.Rev, sizeOf(result.Records)+len(result.Records)*len(`{"doc":},`)+len(r.token)).key("results").raw("[")
		for _, doc := range result.Records {
			r.document(b.item().raw("{"), doc).raw("}")
		}
		return b.raw("]"), nil
	}
}

// checkResults fails a batch whose reply would be too large to send. That also bounds its work,
// since an operation that changes nothing still reads its document.
func (t *transaction) checkResults(size int) error {
	if limit := max(maxResults, t.service.db.MaxDocument()+RequestSlack); size > limit {
		return fault.New(fault.TooLarge, "the documents of a batch may come to %s", bytesize.Size(limit))
	}
	return nil
}

func sizeOf(docs []*db.Record) (total int) {
	for _, doc := range docs {
		if doc != nil {
			total += len(doc.Value)
		}
	}
	return total
}

// batched reads the operation with which text starts.
func (f *fields) batched(text string) (db.Op, error) {
	if text[0] != '{' {
		return db.Op{}, badRequest("an operation is a JSON object, not %s", jsondoc.Kind(text))
	}
	f.reset(text)
	name := f.text("op", required)
	kind, known := kinds[name]
	if !known {
		return db.Op{}, cmp.Or(f.err, badRequest("a batch takes get, set, extend, prop and delete, not %.80q", name))
	}
	op := f.operation(kind)
	return op, f.finish()
}

func (r *request) takeKey() {
	if !r.fields.has("key") {
		return
	}
	if text := r.fields.text("key", required); text == "" {
		r.fields.fail(badRequest("the key is empty"))
	} else {
		r.key = newKey(r.Call, text, r.fields.object)
	}
}

func (f *fields) operation(kind db.Kind) db.Op {
	op := db.Op{Kind: kind, ID: f.id()}
	if kind == db.Get {
		return op
	}
	if rev, found := f.integer("ifRev", optional, -1, maxRev); found {
		op.IfRev = new(rev)
	}
	if rev, found := f.rev("ifUnchangedSince", optional); found {
		op.IfUnchangedSince = new(rev)
	}
	switch kind {
	case db.Set, db.Extend:
		op.Normal = f.value("doc", required)
		op.TTL, op.KeepTTL = f.ttl()
	case db.Prop:
		// They are spelt as on the classic topic, which ignores other members.
		f.raw("method")
		f.raw("prop")
		f.raw("val")
		op.Normal = f.object
		op.TTL, op.KeepTTL = f.ttl()
	}
	return op
}

func (f *fields) ttl() (ttl time.Duration, keep bool) {
	value := f.value("ttl", optional)
	if value == "" || value == `"keep"` {
		return 0, value != ""
	}
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil || seconds <= 0 || seconds > maxTTL.Seconds() {
		f.fail(badRequest(`"ttl" must be a number of seconds above 0 and up to 100 years, or "keep", not %.80s`, value))
	}
	return max(time.Duration(seconds*float64(time.Second)), time.Millisecond), false
}
