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

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/tidwall/gjson"

	"mqttdb/archive/sink"
	"mqttdb/internal/jsondoc"
)

// skipError says why a record rightly gives no point. Any other error makes a dead letter.
type skipError string

func (e skipError) Error() string { return string(e) }

// fatalError is a flaw whose policy is to stop the archiver.
type fatalError struct{ error }

// converter turns records into lines. Below the settings, its fields belong to the current record.
type converter struct {
	*Config
	hints     map[string]Key // by name
	timeKeys  []string
	fixedTags []entry[string]
	logger    *slog.Logger

	encoder  lineprotocol.Encoder
	topic    string
	point    point
	size     int
	dedupeOn gjson.Result
	err      error
}

func newConverter(c *Config, env sink.Env) *converter {
	v := &converter{Config: c, hints: map[string]Key{}, timeKeys: c.TimeKeys, logger: env.Logger}
	// In a document, a time that stays the same would make its revisions overwrite each other.
	if c.TimeKeys == nil && !env.Own {
		v.timeKeys = []string{"at", "ts", "time"}
	}
	for name, hints := range c.Keys {
		hints.Rename = strings.ToLower(hints.Rename)
		v.hints[keyName(name)] = hints
	}
	for name, value := range c.Tags {
		v.fixedTags = append(v.fixedTags, entry[string]{cleanName(name), cleanTag(value), rankConfigured})
	}
	return v
}

// appendLine adds the point of r to dst.
func (v *converter) appendLine(dst []byte, r *sink.Record) ([]byte, error) {
	v.point = point{tags: append(v.point.tags[:0], v.fixedTags...), fields: v.point.fields[:0], time: r.Time}
	v.topic, v.size, v.dedupeOn, v.err = r.Topic, 0, gjson.Result{}, nil

	isDocument := r.ID != "" && !v.EnvMode
	if isDocument {
		v.addOwn("doc_id", gjson.Result{Type: gjson.String, Str: r.ID}, Key{As: AsTag})
	}
	switch {
	case r.Payload == "" && isDocument:
		v.addOwn("doc_deleted", gjson.Parse("true"), Key{As: AsField})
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
	return v.point.appendLine(dst, &v.encoder, v.Measurement)
}

func (v *converter) readObject(r *sink.Record, isDocument bool) {
	object := r.Payload
	if !r.Own {
		if object, v.err = jsondoc.Object([]byte(object)); v.err != nil {
			return
		}
	}
	var when gjson.Result
	whenIndex := len(v.timeKeys)
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		if v.DedupeOn != "" && key.Str == v.DedupeOn {
			v.dedupeOn = value
		}
		switch i := slices.Index(v.timeKeys, key.Str); {
		case value.Type == gjson.Null, isDocument && key.Str == "_id":
		case isDocument && key.Str == "_rev":
			v.addOwn("doc_rev", value, Key{As: AsField, Type: typeInt})
		case i < 0:
			as, rest := unmark(key.Str)
			v.walk(place{as: as}, rest, value)
		case i < whenIndex:
			when, whenIndex = value, i
		}
		return v.err == nil
	})
	if v.DedupeOn != "" && v.dedupeOn.Type == gjson.Null {
		v.flaw(PolicyLog, "the key of dedupeOn is missing", v.DedupeOn)
	}
	switch {
	case v.err != nil || !when.Exists():
	case v.EnvMode && when.Type != gjson.String:
		v.flaw(v.CastFailure, "cast failure: a time must be RFC 3339 text", v.timeKeys[whenIndex])
	default:
		v.point.time, v.err = parseTime(when, v.TimeUnit)
	}
}

// readSingle takes a whole payload as one field.
func (v *converter) readSingle(key string, isBool bool, payload string) {
	if !utf8.ValidString(payload) {
		v.err = errors.New("not text: the payload is not valid UTF-8")
		return
	}
	name, value := keyName(key), gjson.Result{Type: gjson.String, Str: payload}
	hints := v.hints[name]
	if hints.As == AsDrop && !v.EnvMode {
		return
	}
	if isBool {
		hints.Type = typeBool
	} else if _, err := toFloat(value); hints.Type == "" && !v.EnvMode && !errors.Is(err, errCast) {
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

func (v *converter) walk(at place, key string, value gjson.Result) {
	level := keyName(key)
	name := at.prefix + level
	if v.size += len(name); v.size > maxPoint {
		v.err = fmt.Errorf("point too large: its names and values have over %d bytes", maxPoint)
		return
	}
	hints := v.hints[name]
	at.as = cmp.Or(at.as, hints.As)
	at.reserved = at.reserved || reserved(level)
	switch {
	case at.as == AsDrop, value.Type == gjson.Null:
	case value.Type != gjson.JSON:
		v.size += len(value.Raw)
		v.leaf(at, name, hints, value)
	default:
		v.descend(at, name, level, value)
	}
}

func (v *converter) descend(at place, name, level string, container gjson.Result) {
	if level != "" {
		at.prefix = name + "."
	}
	container.ForEach(func(key, value gjson.Result) bool {
		if key.Type == gjson.Number {
			key.Str = strconv.Itoa(int(key.Num))
		}
		v.walk(at, key.Str, value)
		return v.err == nil
	})
}

func (v *converter) leaf(at place, name string, hints Key, value gjson.Result) {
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
func (v *converter) addOwn(name string, value gjson.Result, defaults Key) {
	hints := v.hints[name]
	hints.Type = cmp.Or(hints.Type, defaults.Type)
	if as := cmp.Or(hints.As, defaults.As); as != AsDrop {
		v.add(name, as, hints, value, rankDocument)
	}
}

func (v *converter) add(name, as string, hints Key, value gjson.Result, rank rank) {
	written := cleanName(cmp.Or(hints.Rename, name))
	if as == AsTag {
		v.point.tags = append(v.point.tags, entry[string]{written, cleanTag(toText(value, v.EnvMode)), rank})
		return
	}
	switch field, err := cast(value, hints.Type, v.EnvMode); {
	case err == nil:
		v.point.fields = append(v.point.fields, entry[lineprotocol.Value]{written, field, rank})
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
