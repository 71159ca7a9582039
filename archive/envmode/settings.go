package envmode

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"mqttdb/archive"
	"mqttdb/archive/influx"
)

// setting is one variable. An empty one counts as unset.
type setting struct {
	name     string
	key      string // in errors of Validate
	set      func(value string) error
	required bool
}

// settings lists the variables. Of two that set the same thing, the later wins.
func settings(a *archive.Archiver, to *influx.Config) []setting {
	from, beat := &a.Source, &a.Heartbeat
	port := number(math.MaxUint16, func(n int) { beat.HealthPort = uint16(n) })
	unused := func(string) error { return nil }
	return []setting{
		{name: "MQTT_SERVER", key: "source.broker", set: text(&from.Broker), required: true},
		{name: "MQTT_TOPIC", key: "source.topics", set: func(topic string) error { from.Topics = []string{topic}; return nil }, required: true},
		{name: "MQTT_USER", set: text(&from.Username)},
		{name: "MQTT_PASSWORD", set: text(&from.Password)},
		{name: "MQTT_PASS", set: text(&from.Password)},
		{name: "MQTT_QOS", set: number(2, func(n int) { from.QoS = byte(n) })},
		{name: "MQTT_CLIENT_ID", set: text(&from.ClientID)},
		{name: "MQTT_CLEAN_START", set: boolean(&from.CleanStart)},
		{name: "MQTT_KEEP_ALIVE_S", key: "source.keepAlive", set: seconds(&from.KeepAlive)},
		{name: "MQTT_SESSION_EXPIRY_S", set: number(math.MaxUint32, func(n int) { from.CleanSession = n == 0 })},

		{name: "INFLUX_SERVER", key: "url", set: server(&to.URL), required: true},
		{name: "INFLUX_VERSION", key: "version", set: word(&to.Version)},
		{name: "INFLUX_USER", set: text(&to.Username)},
		{name: "INFLUX_PASSWORD", set: text(&to.Password)},
		{name: "INFLUX_PASS", set: text(&to.Password)},
		{name: "INFLUX_TOKEN", key: "token", set: text(&to.Token)},
		{name: "INFLUX_ORG", set: text(&to.Org)},
		{name: "INFLUX_BUCKET", set: text(&to.Bucket), required: true},
		{name: "INFLUX_MEASUREMENT_NAME", key: "measurement", set: text(&to.Measurement), required: true},
		{name: "INFLUX_TIMEOUT_S", key: "timeout", set: seconds(&to.Timeout)},
		{name: "INFLUX_RETRIES", set: number(math.MaxInt32, func(n int) { to.Retries = n })},
		{name: "INFLUX_TAGS", key: "tags", set: tags(&to.Tags)},

		{name: "M2I_MODE", key: "mode", set: word(&to.Mode)},
		{name: "M2I_SINGLE_FIELDNAME", key: "field", set: text(&to.Field)},
		{name: "M2I_ESPHOME_TRIM_SENSOR_PREFIX", set: text(&to.TrimPrefix)},
		{name: "M2I_STATE_DIR", set: unused}, // makeStateDir reads it
		{name: "FIELDTAG_DETERMINATION_FAILURE", key: "unmarked", set: word(&to.Unmarked)},
		{name: "CAST_FAILURE", key: "castFailure", set: word(&to.CastFailure)},
		{name: "DEFAULT_NUMBERS_TO_FLOAT", set: unused}, // they are floats either way
		{name: "DEDUPE_ON", key: "dedupeOn", set: text(&to.DedupeOn)},

		{name: "HEARTBEAT_GET_URL", key: "heartbeat.url", set: text(&beat.URL)},
		{name: "HEARTBEAT_INTERVAL_S", key: "heartbeat.interval", set: seconds(&beat.Interval)},
		{name: "HEARTBEAT_THRESHOLD_S", set: seconds(&beat.Threshold)},
		{name: "HEALTH_PORT", set: port},
		{name: "HEARTBEAT_HEALTH_PORT", set: port},
		{name: "HEALTH_BIND", set: text(&beat.HealthBind)},
	}
}

// Names returns the variables, without the hints.
func Names() (names []string) {
	for _, s := range settings(new(archive.Archiver), new(influx.Config)) {
		names = append(names, s.name)
	}
	return names
}

var hints = []struct {
	suffix, key string
	field       func(*influx.Key) *string
}{
	{"_ISA", ".as", func(k *influx.Key) *string { return &k.As }},
	{"_TYPE", ".type", func(k *influx.Key) *string { return &k.Type }},
	{"_RENAME", ".rename", func(k *influx.Key) *string { return &k.Rename }},
}

// addHint reports whether the variable is a hint. mqtt2influxdb looks them up in capitals only.
func addHint(keys map[string]influx.Key, variable, value string) bool {
	for _, h := range hints {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(variable, "M2I_"), h.suffix); ok && name == strings.ToUpper(name) {
			key := keys[strings.ToLower(name)]
			*h.field(&key) = strings.ToLower(value)
			keys[strings.ToLower(name)] = key
			return true
		}
	}
	return false
}

func text(to *string) func(string) error {
	return func(value string) error { *to = value; return nil }
}

func word(to *string) func(string) error {
	return func(value string) error { *to = strings.ToLower(value); return nil }
}

func server(to *string) func(string) error {
	return func(value string) error {
		if *to = value; !strings.Contains(value, "://") {
			*to = "http://" + value
		}
		return nil
	}
}

func boolean(to *bool) func(string) error {
	return func(value string) (err error) {
		if *to, err = strconv.ParseBool(value); err != nil {
			return errors.New("must be true or false")
		}
		return nil
	}
}

func number(limit uint64, set func(int)) func(string) error {
	return func(value string) error {
		n, err := strconv.ParseUint(value, 10, 64)
		if err != nil || n > limit {
			return fmt.Errorf("must be a whole number from 0 to %d", limit)
		}
		set(int(n))
		return nil
	}
}

func seconds(to *time.Duration) func(string) error {
	return number(math.MaxInt32, func(n int) { *to = time.Duration(n) * time.Second })
}

func tags(to *map[string]string) func(string) error {
	return func(value string) error {
		*to = map[string]string{}
		for item := range strings.SplitSeq(value, ",") {
			name, value, ok := strings.Cut(item, "=")
			if !ok {
				return fmt.Errorf("must be name=value,name=value, but %q has no =", item)
			}
			(*to)[name] = value
		}
		return nil
	}
}
