package influx

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mqttdb/archive/sink"
	"mqttdb/internal/jsondoc"
)

// skipError says why a record rightly gives no point. Any other error makes a dead letter.
type skipError string

func (e skipError) Error() string { return string(e) }

// fatalError is a flaw whose policy is to stop the archiver.
type fatalError struct{ error }

var errPointSize = fmt.Errorf("point too large: its names and values have over %d bytes", maxPoint)

var usualTimeKeys = []string{"at", "ts", "time"}

// converter turns records into lines. One goroutine uses it at a time.
type converter struct {
	*Config
	hints       map[string]Key // by name
	fixedTags   []entry
	measurement string // escaped
	logger      *slog.Logger

	// Of the current record:
	topic    string
	point    point
	size     int
	dedupeOn string
	err      error
}

func newConverter(c *Config, logger *slog.Logger) *converter {
	v := &converter{Config: c, hints: map[string]Key{}, measurement: escapeMeasurement(c.Measurement), logger: logger}
	for name, hints := range c.Keys {
		hints.Rename = strings.ToLower(hints.Rename)
		v.hints[keyName(name)] = hints
	}
	for name, value := range c.Tags {
		v.fixedTags = append(v.fixedTags, entry{cleanName(name), scalar{text: cleanTag(value)}, rankConfigured})
	}
	return v
}

// appendLine adds the point of r to dst.
func (v *converter) appendLine(dst []byte, r *sink.Record) ([]byte, error) {
	v.point = point{tags: append(v.point.tags[:0], v.fixedTags...), fields: v.point.fields[:0], time: r.Time}
	v.topic, v.size, v.dedupeOn, v.err = r.Topic, 0, "", nil

	isDocument := r.ID != "" && !v.EnvMode
	if isDocument {
		v.addOwn("doc_id", scalar{text: r.ID}, Key{As: AsTag})
	}
	switch {
	case r.Payload == "" && isDocument:
		v.addOwn("doc_deleted", scalarOf("true"), Key{As: AsField})
	case r.Payload == "":
		return dst, skipError("empty payload")
	case v.Mode == ModeJSON:
		v.readObject(r, isDocument)
	case v.Mode == ModeSingle:
		v.readSingle(v.Field, false, r.Payload)
	default:
		name, isBool := espHomeField(r.Topic, v.TrimPrefix)
		if name == "" {
			return dst, skipError("not the status or a state of an ESPHome device")
		}
		v.readSingle(name, isBool, r.Payload)
	}
	switch {
	case v.err != nil:
		return dst, v.err
	case len(v.point.fields) == 0:
		return dst, skipError("no field to write")
	}
	return v.point.appendLine(dst, v.measurement)
}

func (v *converter) readObject(r *sink.Record, isDocument bool) {
	object := r.Payload
	if !r.Own {
		if object, v.err = jsondoc.Object([]byte(object)); v.err != nil {
			return
		}
	}
	// In a document, a time that stays the same would make its revisions overwrite each other.
	timeKeys := v.TimeKeys
	if timeKeys == nil && !isDocument {
		timeKeys = usualTimeKeys
	}
	when, whenIndex := "", len(timeKeys)
	for key, value := range jsondoc.Members(object) {
		if value == "null" {
			continue
		}
		if key = jsondoc.Unquote(key); v.DedupeOn != "" && key == v.DedupeOn {
			v.dedupeOn = dedupeValue(value)
		}
		switch i := slices.Index(timeKeys, key); {
		case isDocument && key == "_id":
		case isDocument && key == "_rev":
			v.addOwn("doc_rev", scalarOf(value), Key{As: AsField, Type: typeInt})
		case i < 0:
			as, rest := unmark(key)
			v.walk(place{as: as}, rest, value)
		case i < whenIndex:
			when, whenIndex = value, i
		}
	}
	if v.DedupeOn != "" && v.dedupeOn == "" {
		v.flaw(PolicyLog, "the key of dedupeOn is missing", v.DedupeOn)
	}
	switch {
	case v.err != nil || when == "":
	case v.EnvMode && when[0] != '"':
		v.flaw(v.CastFailure, "cast failure: a time must be RFC 3339 text", timeKeys[whenIndex])
	default:
		v.point.time, v.err = scalarOf(when).toTime(v.TimeUnit)
	}
}

// readSingle takes a whole payload as one field.
func (v *converter) readSingle(key string, isBool bool, payload string) {
	if !utf8.ValidString(payload) {
		v.err = errors.New("not text: the payload is not valid UTF-8")
		return
	}
	name, value := keyName(key), scalar{text: payload}
	hints := v.hints[name]
	if hints.As == AsDrop && !v.EnvMode {
		return
	}
	if isBool {
		hints.Type = typeBool
	} else if _, err := value.toFloat(); hints.Type == "" && !v.EnvMode && !errors.Is(err, errCast) {
		hints.Type = typeFloat
	}
	v.leaf(place{as: AsField, reserved: reserved(name)}, name, hints, value)
}

// place is what a key inherits from the levels above it.
type place struct {
	prefix   string
	as       string
	reserved bool
}

func (v *converter) walk(at place, key, json string) {
	if v.err != nil {
		return
	}
	level := keyName(key)
	name := at.prefix + level
	if v.size += len(name); v.size > maxPoint {
		v.err = errPointSize
	}
	hints := v.hints[name]
	at.as = cmp.Or(at.as, hints.As)
	at.reserved = at.reserved || reserved(level)
	switch {
	case at.as == AsDrop, json == "null":
	case json[0] == '{':
		at.enter(name, level)
		for key, value := range jsondoc.Members(json) {
			v.walk(at, jsondoc.Unquote(key), value)
		}
	case json[0] == '[':
		at.enter(name, level)
		index := 0
		for value := range jsondoc.Elements(json) {
			v.walk(at, strconv.Itoa(index), value)
			index++
		}
	default:
		v.size += len(json)
		v.leaf(at, name, hints, scalarOf(json))
	}
}

// enter goes one level down. An empty level, as a bare mark leaves, adds no dot.
func (at *place) enter(name, level string) {
	if level != "" {
		at.prefix = name + "."
	}
}

func (v *converter) leaf(at place, name string, hints Key, value scalar) {
	switch {
	case at.as == "" && v.Unmarked != AsField:
		v.flaw(v.Unmarked, "a key is neither a field nor a tag: mark it with f_ or t_, or give it a hint", name)
	case hints.Rename != "":
		v.add(name, at.as, hints, value, rankRenamed)
	case at.reserved || name == "":
		v.flaw(PolicyLog, "a name is empty, or has a level "+reservedNames+": rename or drop it", name)
	default:
		v.add(name, at.as, hints, value, rankKey)
	}
}

// addOwn adds what the database says of a document. Hints apply to it as to any key.
func (v *converter) addOwn(name string, value scalar, defaults Key) {
	hints := v.hints[name]
	hints.Type = cmp.Or(hints.Type, defaults.Type)
	if as := cmp.Or(hints.As, defaults.As); as != AsDrop {
		v.add(name, as, hints, value, rankDocument)
	}
}

func (v *converter) add(name, as string, hints Key, value scalar, rank rank) {
	written := cleanName(cmp.Or(hints.Rename, name))
	if as == AsTag {
		v.point.tags = append(v.point.tags, entry{written, scalar{text: cleanTag(value.toText(v.EnvMode))}, rank})
		return
	}
	switch field, err := value.cast(hints.Type, v.EnvMode); {
	case err == nil:
		v.point.fields = append(v.point.fields, entry{written, field, rank})
	case errors.Is(err, errCast):
		v.flaw(v.CastFailure, "cast failure: a value is no "+cmp.Or(hints.Type, typeFloat), name)
	}
}

// flaw applies a policy to something that keeps one key from being written.
func (v *converter) flaw(policy, problem, name string) {
	const shown = 200
	name = name[:min(len(name), shown)]
	switch {
	case v.err != nil:
	case policy == PolicyFatal || v.Strict:
		v.err = fatalError{fmt.Errorf("%s (key %q)", problem, name)}
	case policy == PolicyLog:
		v.logger.Warn(problem, "topic", v.topic, "key", name)
	}
}
