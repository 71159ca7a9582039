package httpapi

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"mqttdb/db"
	"mqttdb/internal/fault"
)

// filter returns that parameter. A level that is one space was a + that nobody encoded.
func (c *call) filter() string {
	levels := strings.Split(c.query.Get("filter"), "/")
	for i, level := range levels {
		if level == " " {
			levels[i] = "+"
		}
	}
	return strings.Join(levels, "/")
}

func (c *call) list() error {
	request := fields{"op": "list", "filter": c.filter(), "after": c.query.Get("after")}
	if limit := c.query.Get("limit"); limit != "" {
		request["limit"] = numeric(limit)
	}
	reply, err := c.ask(request)
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, reply.Raw)
}

// submit runs op under If-Match on the document of the path, and returns that as it is afterwards, or nil.
func (c *call) submit(op db.Op) (*db.Record, error) {
	op.ID = c.id
	var all bool
	if op.IfWritten, all = c.entityTags("If-Match"); all {
		op.IfUnchangedSince = new(uint64(math.MaxUint64))
	}
	result, err := c.await(func(done func(db.Result)) { c.opts.Ops.Submit(c.user, op, nil, done) })
	switch {
	case err != nil:
		return nil, err
	case fault.CodeOf(result.Err) == fault.Conflict:
		return nil, withStatus(http.StatusPreconditionFailed, result.Err)
	case result.Err != nil:
		return nil, result.Err
	}
	return result.Records[0], nil
}

func (c *call) sendDocument(doc *db.Record) error {
	if doc != nil {
		c.header("Etag", entityTag(doc))
	}
	if doc == nil || !c.user.Reads(doc.ID) {
		return c.send(http.StatusNoContent, "")
	}
	return c.send(http.StatusOK, doc.Value)
}

func (c *call) getDocument() error {
	known, all := c.entityTags("If-None-Match")
	doc, err := c.submit(db.Op{Kind: db.Get})
	switch {
	case err != nil:
		return err
	case doc == nil:
		return fault.New(fault.NotFound, "there is no document %s", c.id)
	case all || slices.Contains(known, doc.Written):
		c.header("Etag", entityTag(doc))
		return c.send(http.StatusNotModified, "")
	}
	return c.sendDocument(doc)
}

func (c *call) setDocument() error    { return c.write(db.Set) }
func (c *call) extendDocument() error { return c.write(db.Extend) }
func (c *call) deleteDocument() error { return c.write(db.Delete) }

func (c *call) write(kind db.Kind) (err error) {
	op := db.Op{Kind: kind}
	var all bool
	if op.UnlessWritten, all = c.entityTags("If-None-Match"); all {
		op.IfRev = new(int64(-1))
	}
	if op.Payload, err = c.body(); err != nil {
		return err
	}
	doc, err := c.submit(op)
	if err != nil {
		return err
	}
	return c.sendDocument(doc)
}

func entityTag(doc *db.Record) string { return `"` + strconv.FormatUint(doc.Written, 10) + `"` }

// entityTags reads a header that lists tags, or has * for all. A proxy that compresses marks a tag
// as weak and a shell takes its quotes, but it still names one write.
func (c *call) entityTags(header string) (revs []uint64, all bool) {
	for _, line := range c.r.Header[header] {
		for tag := range strings.SplitSeq(line, ",") {
			if tag = strings.TrimSpace(tag); tag == "*" {
				return nil, true
			}
			rev, err := strconv.ParseUint(strings.Trim(strings.TrimPrefix(tag, "W/"), `"`), 10, 64)
			if err != nil {
				rev = math.MaxUint64 // no write has it
			}
			revs = append(revs, rev)
		}
	}
	return revs, false
}
