package client

import (
	"cmp"
	"crypto/rand"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// Request is a JSON object in the making. Its methods return a longer copy.
type Request struct {
	members string
	writes  bool
	err     error
}

// Op starts a request.
func Op(name string) Request { return Request{members: `"op":"` + name + `"`} }

// JSON adds a member whose value is valid JSON.
func (r Request) JSON(name, value string) Request {
	if r.members != "" {
		r.members += ","
	}
	r.members += `"` + name + `":` + value
	return r
}

// Object adds a member with the members of another Request, which starts as the zero value.
func (r Request) Object(name string, object Request) Request {
	r.err = cmp.Or(r.err, object.err)
	return r.JSON(name, object.String())
}

// String returns the object.
func (r Request) String() string { return "{" + r.members + "}" }

// Text adds a string. Bytes that are not UTF-8 fail the request, as JSON would alter them.
func (r Request) Text(name, value string) Request {
	if !utf8.ValidString(value) {
		r.err = fault.New(fault.BadRequest, "the %s %.80q is not UTF-8", name, value)
	}
	return r.JSON(name, string(jsondoc.AppendString(nil, value)))
}

// Number adds a whole number.
func (r Request) Number(name string, value uint64) Request {
	return r.JSON(name, strconv.FormatUint(value, 10))
}

// Once gives a write a key of its own, so that it counts once however often it has to be sent.
func (r Request) Once() Request {
	r.writes = true
	return r.Text("key", rand.Text())
}

// Batch makes one request of several.
func Batch(ops ...Request) Request {
	batch, list := Op("batch"), make([]string, len(ops))
	for i, op := range ops {
		batch.err, list[i] = cmp.Or(batch.err, op.err), op.String()
	}
	return batch.JSON("ops", "["+strings.Join(list, ",")+"]")
}

// Reply is the answer to a request.
type Reply struct {
	// JSON is the whole of it.
	JSON    string
	members map[string]gjson.Result
}

func parseReply(text string) Reply { return Reply{text, gjson.Parse(text).Map()} }

// Get returns a member.
func (r Reply) Get(name string) gjson.Result { return r.members[name] }

// Rev is the revision of the database that the reply reflects.
func (r Reply) Rev() uint64 { return r.Get("rev").Uint() }

// Items yields the elements of a list, as JSON.
func (r Reply) Items(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		r.Get(name).ForEach(func(_, item gjson.Result) bool { return yield(item.Raw) })
	}
}

func (r Reply) err() error {
	if r.Get("ok").Bool() {
		return nil
	}
	return fault.New(fault.Code(r.Get("error").Str), "%s", r.Get("message").Str)
}
