// Package archive mirrors the database's changes, or any MQTT topics, into sinks, and loses nothing on the way.
package archive

import (
	"cmp"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/bytesize"
)

// Config is a set of archivers.
type Config struct {
	// StateDir holds cursors, spools and dead letters. Without one, nothing is spooled:
	// a message is acknowledged once the sink has it, and dead letters are only logged.
	StateDir  string
	Archivers []Archiver
}

// Archiver reads one source and writes one sink. Start from NewArchiver.
type Archiver struct {
	Name       string        `yaml:"name"`
	Source     Source        `yaml:"source"`
	Sink       sink.Config   `yaml:"-"`
	Batch      int           `yaml:"batch"`
	Flush      time.Duration `yaml:"flush"`
	Drain      time.Duration `yaml:"drain"`
	MaxPayload bytesize.Size `yaml:"maxPayload"`
	Publish    *Publish      `yaml:"publish"`
	Heartbeat  Heartbeat     `yaml:"heartbeat"`
	// Strict stops the archiver once it has saved a dead letter.
	Strict bool `yaml:"-"`
	// Origin is where the archiver is defined, as "file:line", for error messages.
	Origin string `yaml:"-"`
}

// Connection is the way to a broker. Without Broker it leads to the database's own.
type Connection struct {
	Broker         string        `yaml:"broker"`
	Username       string        `yaml:"username"`
	Password       string        `yaml:"password"`
	ClientID       string        `yaml:"clientId"` // if empty, made once and kept in the state directory
	TLS            sink.TLS      `yaml:"tls"`
	ConnectTimeout time.Duration `yaml:"connectTimeout"`
	KeepAlive      time.Duration `yaml:"keepAlive"`
}

// Source says what is archived. No Topics means every document of the database.
type Source struct {
	Connection    `yaml:",inline"`
	Topics        []string      `yaml:"topics"`
	Start         string        `yaml:"start"`    // StartSnapshot or StartNow
	Retained      string        `yaml:"retained"` // RetainedChanged, RetainedSkip or RetainedKeep
	QoS           byte          `yaml:"qos"`
	CleanStart    bool          `yaml:"cleanStart"` // drop the broker's session at the first connect
	CleanSession  bool          `yaml:"-"`          // never keep a session
	Will          *Will         `yaml:"will"`
	ReceiveBuffer int           `yaml:"receiveBuffer"`
	SpoolMax      bytesize.Size `yaml:"spoolMax"`
	Meta          bool          `yaml:"meta"`
}

// What a new archiver of the own database does with the documents that exist already.
const (
	StartSnapshot = "snapshot"
	StartNow      = "now"
)

// What becomes of the retained messages that a broker replays on subscribing.
const (
	RetainedChanged = "changed"
	RetainedSkip    = "skip"
	RetainedKeep    = "keep"
)

// Will is what the broker publishes when the source's connection breaks.
type Will struct {
	Topic         string `yaml:"topic"`
	Payload       string `yaml:"payload"`
	PayloadBase64 string `yaml:"payloadBase64"`
	QoS           byte   `yaml:"qos"`
	Retain        bool   `yaml:"retain"`
}

// Publish forwards each archived payload. Start from NewPublish.
type Publish struct {
	Connection `yaml:",inline"`
	Topic      string `yaml:"topic"` // its wildcards take what those of the source's filter matched
	QoS        byte   `yaml:"qos"`
	Retain     bool   `yaml:"retain"`
	// Topics, in place of Topic, gives some of the source's filters each its own. The others are not forwarded.
	Topics map[string]string `yaml:"-"`
}

// Heartbeat tells a monitor that the archiver is healthy.
type Heartbeat struct {
	URL        string        `yaml:"url"`
	Interval   time.Duration `yaml:"interval"`
	Threshold  time.Duration `yaml:"threshold"`
	HealthPort uint16        `yaml:"healthPort"`
	HealthBind string        `yaml:"healthBind"`
}

var defaultConnection = Connection{ConnectTimeout: 30 * time.Second, KeepAlive: 20 * time.Second}

// NewArchiver returns an archiver of all documents with the default settings.
func NewArchiver(name string, to sink.Config) Archiver {
	return Archiver{
		Name: name,
		Source: Source{
			Connection:    defaultConnection,
			Start:         StartSnapshot,
			Retained:      RetainedChanged,
			QoS:           1,
			ReceiveBuffer: 256,
			SpoolMax:      1 << 30,
		},
		Sink:       to,
		Batch:      DefaultBatch(to),
		Flush:      time.Second,
		Drain:      10 * time.Second,
		MaxPayload: 32 << 20,
		Heartbeat:  Heartbeat{Interval: time.Minute, HealthBind: "127.0.0.1"},
	}
}

// DefaultBatch returns the number of records at which a batch for a sink closes. The sink may be nil.
func DefaultBatch(to sink.Config) int {
	const usual = 1000
	if to == nil {
		return usual
	}
	return cmp.Or(to.Traits("").Batch, usual)
}

// NewPublish returns the default settings for forwarding to topic.
func NewPublish(topic string) *Publish {
	return &Publish{Connection: defaultConnection, Topic: topic, QoS: 1}
}
