package archive

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"mqttdb/archive/httpsend"
	"mqttdb/archive/sink"
	"mqttdb/internal/mqttconn"
)

// ConfigError is a fault in the settings of one archiver.
type ConfigError struct {
	Index        int // in Config.Archivers
	Name, Origin string
	InSink       bool  // the key is one of the sink's own
	Err          error // a *sink.KeyError, as a rule
}

func (e *ConfigError) Error() string {
	text := fmt.Sprintf("archiver %q: %v", e.Name, e.Err)
	if e.Origin != "" {
		return e.Origin + ": " + text
	}
	return text
}

func (e *ConfigError) Unwrap() error { return e.Err }

// Validate returns a *ConfigError for the first bad setting. It reads certificates and touches nothing else.
func (c Config) Validate() error {
	for i, a := range c.Archivers {
		if err := a.validate(); err != nil {
			return c.errorAt(i, false, err)
		}
		if err := a.Sink.Validate(); err != nil {
			return c.errorAt(i, true, err)
		}
		if _, err := a.Sink.New(sink.Env{Name: a.Name, Logger: slog.New(slog.DiscardHandler)}); err != nil {
			return c.errorAt(i, true, err)
		}
		for _, earlier := range c.Archivers[:i] {
			if err := a.clash(earlier); err != nil {
				return c.errorAt(i, false, err)
			}
		}
	}
	return nil
}

func (c Config) errorAt(i int, inSink bool, err error) error {
	return &ConfigError{i, c.Archivers[i].Name, c.Archivers[i].Origin, inSink, err}
}

func (a Archiver) clash(b Archiver) error {
	other := fmt.Sprintf("archiver %q", b.Name)
	if b.Origin != "" {
		other += " at " + b.Origin
	}
	output := a.Sink.Traits(a.Name).Output
	switch {
	case strings.EqualFold(a.Name, b.Name): // they name folders, and some file systems ignore case
		return sink.BadKey("name", "is taken by %s", other)
	case output != "" && output == b.Sink.Traits(b.Name).Output:
		return fmt.Errorf("writes to %s, as does %s; change dir, pattern or table", output, other)
	case a.Heartbeat.HealthPort != 0 && a.Heartbeat.HealthPort == b.Heartbeat.HealthPort:
		return sink.BadKey("heartbeat.healthPort", "is taken by %s", other)
	case a.Source.sharesSession(b.Source.Connection), b.Publish != nil && a.Source.sharesSession(b.Publish.Connection):
		return sink.BadKey("source.clientId", "is taken by %s on the same broker", other)
	case a.Publish == nil:
	case a.Publish.sharesSession(b.Source.Connection), b.Publish != nil && a.Publish.sharesSession(b.Publish.Connection):
		return sink.BadKey("publish.clientId", "is taken by %s on the same broker", other)
	}
	return nil
}

func (c Connection) sharesSession(other Connection) bool {
	return c.ClientID != "" && c.ClientID == other.ClientID && c.Broker == other.Broker
}

func (a Archiver) validate() error {
	plainName := regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]{0,59}$`)
	return cmp.Or(
		sink.Need(plainName.MatchString(a.Name), "name", `1 to 60 letters, digits, "_", "-" and ".", and not start with "-" or "."`),
		sink.Need(a.Batch >= 1 && a.Batch <= 1_000_000, "batch", "from 1 to 1000000"),
		sink.Need(a.Flush >= 0, "flush", "0 or more"),
		sink.Need(a.Drain >= 0, "drain", "0 or more"),
		sink.Need(a.MaxPayload > 0, "maxPayload", "more than 0"),
		sink.Under("source", a.Source.validate()),
		sink.Under("publish", a.Publish.validate(a.Source)),
		sink.Under("heartbeat", a.Heartbeat.validate()),
	)
}

func (s Source) validate() error {
	for _, filter := range s.Topics {
		if err := cmp.Or(checkFilter(filter), checkFilter(unshared(filter))); err != nil {
			return sink.BadKey("topics", "%q: %w", filter, err)
		}
	}
	return cmp.Or(
		s.Connection.validate(),
		sink.Need(s.Topics == nil || len(s.Topics) > 0, "topics", "at least one filter, or left out for all documents"),
		sink.OneOf("start", s.Start, StartSnapshot, StartNow),
		sink.OneOf("retained", s.Retained, RetainedChanged, RetainedSkip, RetainedKeep),
		sink.Need(s.QoS <= 2, "qos", "0, 1 or 2"),
		sink.Need(s.ReceiveBuffer >= 1 && s.ReceiveBuffer <= 65535, "receiveBuffer", "from 1 to 65535"),
		sink.Need(s.SpoolMax >= 4<<10, "spoolMax", "at least 4KiB"),
		sink.Under("will", s.Will.validate()),
	)
}

func (c Connection) validate() error {
	if err := cmp.Or(
		sink.Need(c.ConnectTimeout > 0, "connectTimeout", "more than 0"),
		sink.Need(c.KeepAlive >= 0 && c.KeepAlive <= 18*time.Hour, "keepAlive", "from 0 to 18h"),
	); err != nil {
		return err
	}
	if c.Broker == "" {
		return sink.Need(c.TLS == sink.TLS{}, "tls", "given together with broker")
	}
	if _, err := c.TLS.Load(); err != nil {
		return sink.Under("tls", err)
	}
	_, err := mqttconn.New(c.options(mqttconn.Options{}))
	return sink.Under("broker", err)
}

func (w *Will) validate() error {
	if w == nil {
		return nil
	}
	_, err := base64.StdEncoding.DecodeString(w.PayloadBase64)
	return cmp.Or(
		sink.Need(!strings.ContainsAny(w.Topic, "+#"), "topic", "free of wildcards"),
		sink.Under("topic", checkFilter(w.Topic)),
		sink.Need(w.Payload == "" || w.PayloadBase64 == "", "payloadBase64", "left out if there is a payload"),
		sink.Need(err == nil, "payloadBase64", "base64"),
		sink.Need(w.QoS <= 2, "qos", "0, 1 or 2"),
	)
}

func (p *Publish) validate(from Source) error {
	if p == nil {
		return nil
	}
	var badTopic error
	if p.Topics == nil {
		badTopic = checkFilter(p.Topic)
	}
	for _, filter := range from.Topics {
		badTopic = cmp.Or(badTopic, checkDestination(p.destination(filter), filter, p.Broker == from.Broker))
	}
	return cmp.Or(
		p.Connection.validate(),
		sink.Under("topic", badTopic),
		sink.Need(p.QoS <= 2, "qos", "0, 1 or 2"),
		sink.Need(!p.sharesSession(from.Connection), "clientId", "another than that of the source"),
	)
}

func checkDestination(topic, filter string, sameBroker bool) error {
	switch {
	case topic == "":
		return nil
	case !strings.HasSuffix(filter, "#") && wildcards(topic) > wildcards(filter):
		return fmt.Errorf("has more wildcards than %q can fill", filter)
	case sameBroker && covers(topic, unshared(filter)):
		return fmt.Errorf("covers %q on the same broker, so the archiver could not tell its input from its output", filter)
	}
	return checkFilter(topic)
}

func wildcards(filter string) int { return strings.Count(filter, "+") + strings.Count(filter, "#") }

func (h Heartbeat) validate() error {
	if _, err := httpsend.ParseURL(h.URL); err != nil && h.URL != "" {
		return sink.Under("url", err)
	}
	return cmp.Or(
		sink.Need(h.Interval > 0, "interval", "more than 0"),
		sink.Need(h.Threshold >= 0, "threshold", "0 or more"),
		sink.Need(h.HealthBind != "", "healthBind", "an address, such as 127.0.0.1 or 0.0.0.0"),
	)
}
