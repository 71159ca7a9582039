package views

import (
	"strings"

	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/bytesize"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/wildcard"
	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
)

// MaxQuery is the size of the largest query, in bytes of JSON.
const MaxQuery = 1 << 20

// Define returns the operations that store payload as the query of a view, or delete the view
// if payload is empty.
func Define(id string, payload []byte) ([]db.Op, error) {
	if len(payload) == 0 {
		return []db.Op{{Kind: db.Delete, Table: db.Queries, ID: id}, {Kind: db.Delete, Table: Table, ID: id}}, nil
	}
	normal, err := checkQuery(payload)
	if err != nil {
		return nil, err
	}
	return []db.Op{{Kind: db.Set, Table: db.Queries, ID: id, Payload: []byte(normal)}}, nil
}

func checkQuery(payload []byte) (normal string, err error) {
	if len(payload) > MaxQuery {
		return "", fault.New(fault.TooLarge, "the query has %d bytes, and the limit is %s", len(payload), bytesize.Size(MaxQuery))
	}
	if normal, err = jsondoc.Object(payload); err != nil {
		return "", err
	}
	if gjson.Get(normal, "map").Type != gjson.String {
		return "", fault.New(fault.InvalidQuery, `a query needs "map", a string with the body of a function`)
	}
	for _, name := range []string{"reduce", "filter"} {
		if kind := gjson.Get(normal, name).Type; kind != gjson.String && kind != gjson.Null {
			return "", fault.New(fault.InvalidQuery, "%q must be a string or null", name)
		}
	}
	return normal, nil
}

// query is a checked query, taken apart.
type query struct {
	scripts sandbox.Query
	filter  string
	builtIn reducer // if the reduce names one
}

func parseQuery(normal string) query {
	q := query{filter: gjson.Get(normal, "filter").Str}
	q.scripts.Map = gjson.Get(normal, "map").Str
	reduce := gjson.Get(normal, "reduce").Str
	switch name := reducer(strings.TrimSpace(reduce)); {
	case name == count, name == sum, name == stats:
		q.builtIn, q.scripts.Use = name, fast.Arguments
	case reduce != "":
		q.scripts.Reduce, q.scripts.Use = reduce, fast.Reduced
	}
	return q
}

func (q *query) matches(id string) bool { return q.filter == "" || wildcard.Match(q.filter, id) }
