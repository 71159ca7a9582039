package ops

import (
	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/wildcard"
	"mqttdb/schema"
)

const (
	// SchemasTable holds {"filter":…,"schema":…} under the id of each schema.
	SchemasTable = "schemas"
	maxSchema    = 1 << 20
)

// schemas keeps the stored schemas compiled. It belongs to the commit goroutine.
type schemas struct {
	compiled map[*db.Record]rule
}

type rule struct {
	filter string
	schema *schema.Schema
	err    error
}

// check holds a document to every schema whose filter matches its id.
func (s *schemas) check(tx *db.Tx, doc *db.Record) error {
	stored := tx.Table(SchemasTable)
	if stored.Len() == 0 {
		return nil
	}
	if s.compiled == nil || len(s.compiled) > 2*stored.Len() {
		s.compiled = map[*db.Record]rule{}
	}
	for r := range stored.All() {
		rule, known := s.compiled[r]
		if !known {
			rule.filter = gjson.Get(r.Value, "filter").Str
			rule.schema, rule.err = schema.Compile(gjson.Get(r.Value, "schema").Raw)
			s.compiled[r] = rule
		}
		if !wildcard.Match(rule.filter, doc.ID) {
			continue
		}
		err := rule.err
		if err == nil {
			err = rule.schema.Check(doc.Body())
		}
		if err != nil {
			return fault.New(fault.Schema, "%s does not fit the schema %s: %w", doc.ID, r.ID, err)
		}
	}
	return nil
}

// schema stores or deletes a schema, or reads it if the request has none.
func (r *request) schema() {
	op := db.Op{Table: SchemasTable, ID: r.fields.id()}
	switch text := r.fields.raw("schema"); text {
	case "":
		op.Kind = db.Get
	case "null":
		op.Kind = db.Delete
		r.fields.raw("filter")
	default:
		stored := (&body{[]byte("{")}).string("filter", r.fields.filter(required)).key("schema").raw(text).raw("}")
		op.Kind, op.Payload = db.Set, stored.text
		if r.User.IsAdmin() {
			r.reject(checkSchema(text))
		}
	}
	r.reject(needAdmin(r.User, "read or change schemas"))
	r.append(op)
	r.answer = func(result db.Result) (*body, error) {
		b := newBody(result.Rev)
		if op.Kind != db.Get {
			return b, nil
		}
		if result.Records[0] == nil {
			return nil, fault.New(fault.NotFound, "there is no schema %s", op.ID)
		}
		return b.members(result.Records[0].Value), nil
	}
}

func checkSchema(text string) error {
	if len(text) > maxSchema {
		return fault.New(fault.TooLarge, "the schema has %d bytes, and the limit is %d", len(text), maxSchema)
	}
	if _, err := schema.Compile(text); err != nil {
		return badRequest("the schema is not valid: %w", err)
	}
	return nil
}
