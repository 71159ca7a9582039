package db

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// MaxID is the length of the longest id, in bytes. It leaves room in a topic for what stands around an id.
const MaxID = 32 << 10

// CheckID returns a fault.BadRequest unless id can be the end of a topic on any broker.
func CheckID(id string) error {
	switch {
	case id == "":
		return fault.New(fault.BadRequest, "the id is empty")
	case len(id) > MaxID:
		return fault.New(fault.TooLarge, "the id has %d bytes, and the limit is %d", len(id), MaxID)
	case !utf8.ValidString(id):
		return fault.New(fault.BadRequest, "the id %.80q is not UTF-8", id)
	}
	for _, r := range id {
		if r > '+' && r < 0x7f {
			continue
		}
		// mosquitto drops a client that publishes a control character or a non-character in a topic.
		if r == '+' || r == '#' || unicode.IsControl(r) || r >= 0xfdd0 && unicode.Is(unicode.Noncharacter_Code_Point, r) {
			return fault.New(fault.BadRequest, "the id %.80q cannot be a topic: it holds %q", id, r)
		}
	}
	return nil
}

// Document returns the record of a document for Seed. It drops any _id and _rev that object has.
func Document(id string, rev int64, object []byte) (*Record, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	normal, err := jsondoc.Object(object)
	if err != nil {
		return nil, err
	}
	return &Record{ID: id, Value: stamp(bodyOf(normal), id, rev), Rev: rev}, nil
}

// bodyOf returns a normal object without _id and _rev.
func bodyOf(object string) string {
	if strings.Contains(object, `_id":`) || strings.Contains(object, `_rev":`) {
		return jsondoc.Without(object, `"_id"`, `"_rev"`)
	}
	return object
}

// stamp returns a body as it is published.
func stamp(body, id string, rev int64) string {
	tail := make([]byte, 0, 128)
	if body != "{}" {
		tail = append(tail, ',')
	}
	tail = jsondoc.AppendString(append(tail, `"_id":`...), id)
	tail = append(strconv.AppendInt(append(tail, `,"_rev":`...), rev, 10), '}')
	return body[:len(body)-1] + string(tail)
}

// Body returns a document without its _id and _rev.
func (r *Record) Body() string { return r.unclosedBody() + "}" }

func (r *Record) unclosedBody() string { return r.Value[:max(StampAt(r.Value)-1, 1)] }

// StampAt returns where the members _id and _rev start that end a published document, or -1.
// Quotes inside the id are escaped, so the last match is the key.
func StampAt(published string) int { return strings.LastIndex(published, `"_id":"`) }
