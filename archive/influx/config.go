package influx

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"mqttdb/archive/httpsend"
	"mqttdb/archive/sink"
)

// Config is the settings under the key influx. Start from DefaultConfig.
type Config struct {
	URL      string        `yaml:"url"`
	Version  string        `yaml:"version"`
	Username string        `yaml:"username"`
	Password string        `yaml:"password"`
	Token    string        `yaml:"token"`
	Org      string        `yaml:"org"`
	Bucket   string        `yaml:"bucket"`
	TLS      sink.TLS      `yaml:"tls"`
	Timeout  time.Duration `yaml:"timeout"`
	Retries  int           `yaml:"retries"`

	Measurement string            `yaml:"measurement"`
	Tags        map[string]string `yaml:"tags"`
	Mode        string            `yaml:"mode"`
	Field       string            `yaml:"field"`
	TrimPrefix  string            `yaml:"trimPrefix"`
	Keys        map[string]Key    `yaml:"keys"`
	Unmarked    string            `yaml:"unmarked"`
	CastFailure string            `yaml:"castFailure"`
	DedupeOn    string            `yaml:"dedupeOn"`
	TimeKeys    []string          `yaml:"timeKeys"` // nil: at, ts and time, but none for documents
	TimeUnit    string            `yaml:"timeUnit"`

	// EnvMode makes the very points that mqtt2influxdb makes, so that its series go on.
	EnvMode bool `yaml:"-"`
	// Strict makes every flaw in a message fatal, whatever the policies say.
	Strict bool `yaml:"-"`
}

// Key is the hints for one name.
type Key struct {
	As     string `yaml:"as"`
	Type   string `yaml:"type"`
	Rename string `yaml:"rename"`
}

// How a message is read.
const (
	ModeJSON    = "json"
	ModeSingle  = "single"
	ModeESPHome = "esphome"
)

// What a key becomes.
const (
	AsField = "field"
	AsTag   = "tag"
	AsDrop  = "drop"
)

// What is done about a value that cannot be written.
const (
	PolicyIgnore = "ignore"
	PolicyLog    = "log"
	PolicyFatal  = "fatal"
)

const auto = "auto"

// DefaultConfig returns the defaults. URL, Bucket and Measurement have none.
func DefaultConfig() Config {
	return Config{
		Version:     auto,
		Timeout:     5 * time.Second,
		Retries:     2,
		Mode:        ModeJSON,
		Unmarked:    AsField,
		CastFailure: PolicyLog,
		TimeUnit:    auto,
	}
}

// Traits implements sink.Config.
func (c *Config) Traits(string) sink.Traits { return sink.Traits{Retries: c.Retries} }

// Validate implements sink.Config.
func (c *Config) Validate() error {
	if _, err := httpsend.ParseURL(c.URL); err != nil {
		return sink.Under("url", err)
	}
	if _, err := c.TLS.Load(); err != nil {
		return sink.Under("tls", err)
	}
	switch {
	case c.Bucket == "":
		return sink.BadKey("bucket", "is required")
	case c.Measurement == "":
		return sink.BadKey("measurement", "is required")
	case strings.HasPrefix(c.Measurement, "#"):
		return sink.BadKey("measurement", "must not start with #, which makes each line a comment")
	case cleanName(c.Measurement) != c.Measurement:
		return sink.BadKey("measurement", "must not hold a control character, or a backslash at its end or before a comma, space, quote or =")
	case strings.ContainsFunc(c.Token, isControl):
		return sink.BadKey("token", "must not hold a line break or other control character")
	case c.Timeout <= 0:
		return sink.BadKey("timeout", "must be more than 0")
	case c.Retries < 0:
		return sink.BadKey("retries", "must be 0 or more")
	case c.Mode == ModeSingle && (c.Field == "" || reserved(keyName(c.Field))):
		return sink.BadKey("field", "must name a field in mode single, other than %s", reservedNames)
	case c.DedupeOn != "" && c.Mode != ModeJSON:
		return sink.BadKey("dedupeOn", "needs mode json")
	}
	for name := range c.Tags {
		if name == "" || reserved(name) {
			return sink.BadKey("tags", "each tag needs a name, other than %s", reservedNames)
		}
	}
	return cmp.Or(
		sink.OneOf("version", c.Version, auto, "1", "2", "3"),
		sink.OneOf("mode", c.Mode, ModeJSON, ModeSingle, ModeESPHome),
		sink.OneOf("unmarked", c.Unmarked, AsField, PolicyIgnore, PolicyLog, PolicyFatal),
		sink.OneOf("castFailure", c.CastFailure, PolicyIgnore, PolicyLog, PolicyFatal),
		sink.OneOf("timeUnit", c.TimeUnit, auto, "s", "ms", "us", "ns"),
		c.validateKeys(),
	)
}

func (c *Config) validateKeys() error {
	spelling := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Keys)) {
		if other, taken := spelling[keyName(name)]; taken {
			return sink.BadKey("keys."+name, "is the same name as %s, since names are lowercased", other)
		}
		spelling[keyName(name)] = name
		if err := c.Keys[name].validate(); err != nil {
			return sink.Under("keys."+name, err)
		}
	}
	return nil
}

func (k Key) validate() error {
	if reserved(strings.ToLower(k.Rename)) {
		return sink.BadKey("rename", "must be a name other than %s", reservedNames)
	}
	return cmp.Or(
		sink.OneOf("as", cmp.Or(k.As, AsField), AsField, AsTag, AsDrop),
		sink.OneOf("type", cmp.Or(k.Type, typeFloat), typeInt, typeFloat, typeDouble, typeString, typeBool),
	)
}
