package file

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"mqttdb/archive/sink"
	"mqttdb/internal/csvrow"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// encoder turns records into names and rows. What it returns is valid until its next record.
type encoder struct {
	*settings
	csv     csvrow.Writer
	headers map[string]*csvrow.Header // by their line, so that many files share one

	object, line, date []byte
	cells              csvrow.Flattener
	dated              time.Time // what date shows
	dateUnit           time.Duration
}

func newEncoder(s *settings) encoder {
	return encoder{
		settings: s,
		dateUnit: s.dates.unit(),
		csv:      csvrow.Writer{Delimiter: s.delimiter, RawFormulas: s.CSVFormulas == "raw"},
		headers:  map[string]*csvrow.Header{},
	}
}

// appendName appends the name of the first part of the record's file.
func (e *encoder) appendName(dst []byte, r sink.Record) []byte {
	id := r.ID
	if id == "" {
		id = r.Topic
	}
	return e.pattern.Append(dst, r.Time.In(e.zone), e.Table, e.Table, e.Format, id, r.Topic)
}

// record returns the payload as a JSON object with the archiver's own keys at its end.
func (e *encoder) record(r sink.Record) ([]byte, *sink.Reject) {
	payload, reject := payloadObject(r)
	if reject != nil {
		return nil, reject
	}
	b := e.object[:0]
	b = append(b, payload[:len(payload)-1]...)
	if e.Timestamp {
		b = append(appendKey(b, payload, `_ts":`), e.timestamp(r.Time)...)
	}
	b = jsondoc.AppendString(appendKey(b, payload, `_topic":`), r.Topic)
	if r.Own {
		b = strconv.AppendUint(appendKey(b, payload, `_seq":`), r.Seq, 10)
	}
	if r.Meta != nil {
		b = strconv.AppendUint(appendKey(b, payload, `_qos":`), uint64(r.Meta.QoS), 10)
		b = strconv.AppendBool(appendKey(b, payload, `_dup":`), r.Meta.Dup)
		b = strconv.AppendBool(appendKey(b, payload, `_retained":`), r.Meta.Retained)
	}
	b = append(b, '}')
	e.object = b
	return b, nil
}

// timestamp returns t as a JSON string. The records of a burst mostly share one.
func (e *encoder) timestamp(t time.Time) []byte {
	if t = t.Truncate(e.dateUnit); e.date == nil || !t.Equal(e.dated) {
		e.date, e.dated = jsondoc.AppendString(e.date[:0], string(e.dates.append(make([]byte, 0, 64), t.In(e.zone)))), t
	}
	return e.date
}

func payloadObject(r sink.Record) (string, *sink.Reject) {
	switch {
	case r.Payload == "" && r.ID == "":
		return "", &sink.Reject{Reason: "empty payload"}
	case r.Payload == "":
		return `{"_id":` + quote(r.ID) + `,"_deleted":true}`, nil
	case r.Own:
		return r.Payload, nil
	}
	value, err := jsondoc.Normalize([]byte(r.Payload))
	switch {
	case err == nil && value[0] == '{':
		return value, nil
	case err == nil:
		return `{"_value":` + value + `}`, nil
	case !utf8.ValidString(r.Payload):
		return `{"_base64":"` + base64.StdEncoding.EncodeToString([]byte(r.Payload)) + `"}`, nil
	case fault.CodeOf(err) == fault.TooLarge:
		return "", &sink.Reject{Reason: "payload too deep: " + err.Error(), Dead: true}
	}
	return `{"_raw":` + quote(r.Payload) + `}`, nil
}

func quote(text string) string { return string(jsondoc.AppendString(nil, text)) }

// appendKey appends a key, given from its underscore to its colon, with as many more underscores
// as it takes to differ from the payload's keys.
func appendKey(dst []byte, payload, key string) []byte {
	if len(dst) > 1 {
		dst = append(dst, ',')
	}
	dst = append(dst, '"')
	if strings.Contains(payload, key) {
		taken := map[int]bool{}
		for other := range jsondoc.Members(payload) {
			if more, ok := strings.CutSuffix(other[1:], key[:len(key)-1]); ok && strings.Trim(more, "_") == "" {
				taken[len(more)] = true
			}
		}
		for more := 0; taken[more]; more++ {
			dst = append(dst, '_')
		}
	}
	return append(dst, key...)
}

// row returns a record as its file holds it. For CSV it also returns the header that the row
// needs, which is the given one if that will do.
func (e *encoder) row(record []byte, header *csvrow.Header) ([]byte, *csvrow.Header) {
	if e.Format != CSV {
		return record, nil
	}
	if header == nil {
		header = new(csvrow.Header)
	}
	cells := e.cells.Flatten(jsondoc.Borrow(record))
	if wider := header.For(cells, e.NewColumns == "rotate"); wider != header {
		header = e.share(wider)
	}
	e.line = e.csv.AppendRow(e.line[:0], header, cells)
	return e.line, header
}

func (e *encoder) share(header *csvrow.Header) *csvrow.Header {
	line := string(e.csv.AppendHeader(nil, header))
	if e.headers[line] == nil {
		e.headers[line] = header
	}
	return e.headers[line]
}
