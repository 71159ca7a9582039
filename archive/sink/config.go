package sink

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"mqttdb/internal/tlsconfig"
)

// Config is the settings of one sink.
type Config interface {
	// Validate returns a KeyError for the first bad setting.
	Validate() error
	// Traits describes the sink of the archiver with the given name.
	Traits(name string) Traits
	// New builds the sink. It writes nothing and asks no server, so that it also serves a dry run.
	New(Env) (Sink, error)
}

// Traits is what the pipeline must know of a sink.
type Traits struct {
	// Output, if not empty, names a place that no other archiver may write to.
	Output string
	// Retries is the number of failed writes in a row that turn the state to "retrying". 0 counts as 1.
	Retries int
	// Batch, if not 0, is how many records the sink prefers in a batch.
	Batch int
}

// Env is what a sink is told about its archiver.
type Env struct {
	Name string
	// StateDir is the archiver's own folder, for a manifest. It exists by the time of Open,
	// and is empty if the archiver runs without state.
	StateDir string
	// Logger passes on each message text at most once a second, so details belong in attributes.
	Logger *slog.Logger
}

// KeyError is a bad setting.
type KeyError struct {
	Key string // as in the YAML file, with a dot between levels
	Err error
}

func (e *KeyError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// BadKey returns a KeyError. Its text should name the accepted values.
func BadKey(key, format string, args ...any) error {
	return &KeyError{key, fmt.Errorf(format, args...)}
}

// Need returns nil if ok, and else a KeyError that says what key must be.
func Need(ok bool, key, what string) error {
	if ok {
		return nil
	}
	return BadKey(key, "must be %s", what)
}

// OneOf returns a KeyError unless value is among the accepted ones.
func OneOf(key, value string, accepted ...string) error {
	return Need(slices.Contains(accepted, value), key, "one of "+strings.Join(accepted, ", "))
}

// Under returns err as a KeyError one level down from key, or nil for nil.
func Under(key string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*KeyError](err); ok {
		return &KeyError{key + "." + inner.Key, inner.Err}
	}
	return &KeyError{key, err}
}

// Path is a setting that names a file or folder. In a configuration file, a relative one starts at that file.
type Path string

// TLS is how to trust a server, and how to prove oneself to it.
type TLS struct {
	CA       Path `yaml:"ca"`
	Cert     Path `yaml:"cert"`
	Key      Path `yaml:"key"`
	Insecure bool `yaml:"insecure"`
}

// Options returns t as the MQTT client takes it.
func (t TLS) Options() tlsconfig.Options {
	return tlsconfig.Options{CA: string(t.CA), Cert: string(t.Cert), Key: string(t.Key), Insecure: t.Insecure}
}

// Load reads the files that t names.
func (t TLS) Load() (*tls.Config, error) { return t.Options().Config() }
