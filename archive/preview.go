package archive

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/db"
)

// Preview returns what the archiver would store for a message, and touches nothing. Without a topic,
// one that fits its first filter is made up. An archiver of the own database gets the payload as a new document.
func (a Archiver) Preview(opts Options, topic string, payload []byte) (string, error) {
	name := database(cmp.Or(opts.Name, defaultName))
	filters := name.filters(a.Source)
	topic = cmp.Or(topic, strings.NewReplacer("+", "sample", "#", "sample").Replace(unshared(filters[0])))
	if !matchesAny(filters, topic) {
		return "", errors.New("it does not read that topic")
	}
	record := name.record(topic, string(payload), time.Now())
	if record.Own = name.serves(a.Source); record.Own {
		record.Seq = 1
		if len(payload) > 0 {
			document, err := db.Document(record.ID, 0, payload)
			if err != nil {
				return "", fmt.Errorf("the database would refuse it: %w", err)
			}
			record.Payload = document.Value
		}
	} else if a.Source.Meta {
		record.Meta = &sink.Meta{QoS: a.Source.QoS}
	}
	if reason, _ := screen(record, !record.Own && int64(len(payload)) > int64(a.MaxPayload)); reason != "" {
		return "", errors.New(reason)
	}
	to, err := a.Sink.New(sink.Env{Name: a.Name, Logger: cmp.Or(opts.Logger, slog.Default())})
	if err != nil {
		return "", err
	}
	return to.Preview(record)
}
