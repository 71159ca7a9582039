package archive

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/mqttconn"
	"mqttdb/internal/wildcard"
)

const (
	// forwardAtOnce is how many records one attempt publishes, and so the most that a failure repeats.
	forwardAtOnce = 1000
	// forwardTimeout is enough for that many on a slow link.
	forwardTimeout = 5 * time.Minute
)

// forwarder publishes what has been archived.
type forwarder struct {
	*Publish
	filters []string // of the source
	broker  *mqttconn.Broker
	conn    *mqttconn.Conn
	log     *slog.Logger
}

func (p *pipeline) newForwarder(opts Options) (*forwarder, error) {
	if p.Publish == nil {
		return nil, nil
	}
	connection := p.Publish.options(opts.Home)
	connection.ClientID = cmp.Or(connection.ClientID, newClientID())
	broker, err := mqttconn.New(connection)
	return &forwarder{Publish: p.Publish, filters: database(opts.Name).filters(p.Source), broker: broker, log: p.log}, err
}

// destination returns the topic, with wildcards, for what a filter of the source matches, or nothing.
func (p *Publish) destination(filter string) string { return cmp.Or(p.Topics[filter], p.Topic) }

// topic returns where a message of the source is to be published, if anywhere.
func (f *forwarder) topic(source string) (string, bool) {
	for _, filter := range f.filters {
		if pattern := f.destination(filter); pattern != "" && matches(filter, source) {
			matched, _ := wildcard.Capture(unshared(filter), source)
			return fill(pattern, matched), true
		}
	}
	return "", false
}

// send returns once the broker has the records.
func (f *forwarder) send(ctx context.Context, records []sink.Record) (err error) {
	if f == nil || len(records) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, forwardTimeout, errors.New("the broker has not acknowledged what was published"))
	defer cancel()
	if f.conn == nil || f.conn.Err() != nil {
		f.close()
		if f.conn, err = f.broker.Connect(ctx, nil); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	for _, record := range records {
		topic, forwarded := f.topic(record.Topic)
		if !forwarded {
			continue
		}
		if topic == "" || len(topic) > maxTopicSize {
			f.log.Warn("not published, as its topic would be empty or too long", "topic", record.Topic)
		} else if err := f.conn.Publish(ctx, mqttconn.Message{Topic: topic, Payload: record.Payload, QoS: f.QoS, Retain: f.Retain}); err != nil {
			return err
		}
	}
	return f.conn.Flush(ctx)
}

func (f *forwarder) close() {
	if f != nil && f.conn != nil {
		f.conn.Close()
		f.conn = nil
	}
}
