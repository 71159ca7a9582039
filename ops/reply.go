package ops

import (
	"encoding/json"
	"errors"
	"strconv"

	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
	"mqttdb/js/sandbox"
)

// Reply is the answer to a request.
type Reply struct {
	JSON string
	Code fault.Code // empty for a success
}

// body is a reply while it is written, without its closing brace.
type body struct{ text []byte }

func newBody(rev uint64) *body { return sizedBody(rev, 256) }

// sizedBody is newBody with room for members of about that many bytes.
func sizedBody(rev uint64, room int) *body {
	return (&body{append(make([]byte, 0, room+48), `{"ok":true`...)}).number("rev", rev)
}

// failureBody describes err, with the place of a script's failure if that is asked for.
func failureBody(err error, locate bool) *body {
	b := &body{[]byte(`{"ok":false`)}
	b.string("error", string(fault.CodeOf(err))).string("message", err.Error())
	if failure, ok := errors.AsType[*sandbox.Error](err); ok && locate {
		at, _ := json.Marshal(describe(failure)) // plain data
		b.key("at").raw(string(at))
	}
	return b
}

// Failure returns the reply to a request that failed with err.
func Failure(err error) string { return string(failureBody(err, false).raw("}").text) }

// key starts a member, and item an element. Both know whether a comma is due.
func (b *body) key(name string) *body {
	return b.item().raw(`"`).raw(name).raw(`":`)
}

func (b *body) item() *body {
	if last := b.text[len(b.text)-1]; last != '{' && last != '[' {
		b.text = append(b.text, ',')
	}
	return b
}

func (b *body) raw(text string) *body {
	b.text = append(b.text, text...)
	return b
}

// members adds those of a JSON object that has some.
func (b *body) members(object string) *body { return b.item().raw(object[1 : len(object)-1]) }

func (b *body) string(name, value string) *body {
	b.key(name)
	b.text = jsondoc.AppendString(b.text, value)
	return b
}

func (b *body) number(name string, value uint64) *body {
	b.key(name)
	b.text = strconv.AppendUint(b.text, value, 10)
	return b
}
