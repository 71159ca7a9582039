package archive

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/archive/spool"
	"mqttdb/internal/mqttconn"
)

// cutSize is what a dead letter keeps of a payload that is too large.
const cutSize = 64 << 10

// options returns c as the MQTT client takes it. home leads to the database's own broker.
func (c Connection) options(home mqttconn.Options) mqttconn.Options {
	opts := home
	if c.Broker != "" {
		opts = mqttconn.Options{URL: c.Broker, TLS: c.TLS.Options()}
	}
	if c.Broker != "" || c.Username != "" {
		opts.Username, opts.Password = c.Username, c.Password
	}
	opts.ClientID, opts.KeepAlive, opts.ConnectTimeout = c.ClientID, c.KeepAlive, c.ConnectTimeout
	return opts
}

func (w *Will) message() *mqttconn.Message {
	if w == nil {
		return nil
	}
	decoded, _ := base64.StdEncoding.DecodeString(w.PayloadBase64) // validated
	return &mqttconn.Message{Topic: w.Topic, Payload: w.Payload + string(decoded), QoS: w.QoS, Retain: w.Retain}
}

// subscriber keeps a session with a broker, and holds its messages until they may be acknowledged.
type subscriber struct {
	*job
	database database
	filters  []string
	unwanted []string // the filters of the archivers' status, and of this one's own output
	session  *mqttconn.Broker
	fresh    *mqttconn.Broker // the same with a clean session, until cleanStart has been done
	memory   memory
	resuming bool // the broker should know the session

	held    atomic.Int64 // messages that are not yet acknowledged
	size    atomic.Int64 // of their payloads
	freed   signal
	queue   chan arrival
	arrived signal
	taken   []arrival

	receiving  sync.Mutex
	refused    *mqttconn.Conn // a message of it was left to the broker, and so must all later ones be
	intake     context.Context
	stopIntake context.CancelFunc
	disconnect func()
}

type arrival struct {
	mqttconn.Delivery
	time   int64
	wanted bool
}

func (p *pipeline) newSubscriber(opts Options) (s *subscriber, err error) {
	s = &subscriber{
		job: &p.job, database: database(opts.Name), memory: memory{retained: p.Source.Retained},
		queue:   make(chan arrival, p.Source.ReceiveBuffer),
		arrived: newSignal(), freed: newSignal(),
	}
	s.filters = widest(s.database.filters(p.Source))
	s.intake, s.stopIntake = context.WithCancel(context.Background())
	connection := p.Source.options(opts.Home)
	if p.Source.CleanStart && !p.Source.CleanSession {
		if s.fresh, err = mqttconn.New(connection); err != nil {
			return nil, err
		}
	}
	connection.Persistent, connection.Will = !p.Source.CleanSession, p.Source.Will.message()
	if s.session, err = mqttconn.New(connection); err != nil {
		return nil, err
	}
	s.unwanted = []string{s.database.statusPrefix() + "#"}
	if p.forwarder != nil && sameBroker(p.forwarder.broker, s.session) {
		for _, filter := range p.forwarder.filters {
			if err := checkDestination(p.Publish.destination(filter), filter, true); err != nil {
				return nil, sink.Under("publish.topic", err)
			}
			s.unwanted = append(s.unwanted, p.Publish.destination(filter))
		}
	}
	return s, nil
}

// sameBroker sees through the several names of this machine's loopback address.
func sameBroker(a, b *mqttconn.Broker) bool {
	loopback := strings.NewReplacer("127.0.0.1:", "localhost:", "[::1]:", "localhost:")
	return strings.EqualFold(loopback.Replace(a.Address()), loopback.Replace(b.Address()))
}

func (s *subscriber) connect() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.resuming = s.memory.Time != 0 && s.fresh == nil && !s.Source.CleanSession
	s.disconnect = func() { s.stopIntake(); cancel(); running.Wait() }
	running.Go(func() {
		if s.fresh != nil { // MQTT 3.1.1 can only drop a session by a connection that keeps none
			once, done := context.WithCancel(ctx)
			s.fresh.Stay(once, mqttconn.Hooks{Serve: func(*mqttconn.Conn) error { done(); return nil }, Lost: s.lost})
			done()
		}
		s.session.Stay(ctx, mqttconn.Hooks{
			Receive: s.receive,
			Serve:   func(conn *mqttconn.Conn) error { return s.subscribe(ctx, conn) },
			Lost:    s.lost,
		})
	})
}

// subscribe asks again for what the broker refuses, and meanwhile takes the topics that it grants.
func (s *subscriber) subscribe(ctx context.Context, conn *mqttconn.Conn) error {
	if s.resuming && !conn.Resumed {
		s.log.Warn("the broker has lost the session, and with it any messages since the last connection", "broker", s.session.String())
	}
	s.resuming = !s.Source.CleanSession
	for wanted := s.filters; ; {
		var refused []string
		var refusal error
		for _, filter := range wanted {
			if err := conn.Subscribe(ctx, s.Source.QoS, filter); errors.Is(err, mqttconn.ErrRefused) {
				refused, refusal = append(refused, filter), err
			} else if err != nil {
				return err
			}
		}
		if wanted = refused; refusal == nil {
			s.log.Info("subscribed", "broker", s.session.String(), "clientId", s.Source.ClientID, "topics", s.filters)
			s.progress.report(connecting, nil)
			return nil
		}
		s.lost(refusal)
		select {
		case <-time.After(maxPause):
		case <-conn.Done():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *subscriber) lost(err error) {
	s.log.Warn("the source is not available", "broker", s.session.String(), "error", err)
	s.progress.report(connecting, err)
}

// receive blocks while the receive buffer is full, which stops the reading of the connection.
func (s *subscriber) receive(message mqttconn.Delivery) {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if message.Conn == s.refused || s.intake.Err() != nil || !s.awaitRoom(message.Conn) {
		s.refused = message.Conn
		return
	}
	s.held.Add(1)
	s.size.Add(int64(len(message.Payload())))
	s.queue <- arrival{Delivery: message, time: time.Now().UnixNano()}
	s.arrived.send()
}

func (s *subscriber) bufferFull() bool {
	return s.held.Load() >= int64(cap(s.queue)) || s.size.Load() >= receiveBytes
}

func (s *subscriber) awaitRoom(conn *mqttconn.Conn) bool {
	for s.bufferFull() {
		select {
		case <-s.freed:
		case <-conn.Done():
			return false
		case <-s.intake.Done():
			return false
		}
	}
	return true
}

// stop returns once no more messages join the queue.
func (s *subscriber) stop() {
	s.stopIntake()
	s.receiving.Lock()
	defer s.receiving.Unlock()
}

// take returns those of the next count queued messages that are to be archived. One goroutine uses it.
func (s *subscriber) take(count int) []spool.Entry {
	count = min(count, len(s.queue))
	entries, docPrefix := make([]spool.Entry, 0, count), s.database.docPrefix()
	for size := 0; count > 0 && size < batchBytes; count-- {
		message := <-s.queue
		payload, cut := message.Payload(), int64(len(message.Payload())) > int64(s.MaxPayload)
		if cut {
			payload = payload[:min(len(payload), cutSize)]
		}
		entry := spool.Entry{
			Time: message.time, Seq: uint64(message.MessageID()), Topic: message.Topic(), Payload: string(payload),
			QoS: message.Qos(), Dup: message.Duplicate(), Retained: message.Retained(), Cut: cut,
		}
		isDocument := strings.HasPrefix(entry.Topic, docPrefix)
		if message.wanted = s.wants(entry.Topic) && s.memory.admit(&entry, isDocument); message.wanted {
			entries = append(entries, entry)
			size += len(payload)
		}
		s.taken = append(s.taken, message)
	}
	return entries
}

// wants goes by the settings, as the session may still hold the subscriptions of earlier ones.
func (s *subscriber) wants(topic string) bool {
	return matchesAny(s.filters, topic) && !matchesAny(s.unwanted, topic)
}

// acknowledge lets go of the taken messages, as far as the first count of those that were wanted.
func (s *subscriber) acknowledge(count int) {
	for _, message := range s.taken {
		if message.wanted {
			if count--; count < 0 {
				break
			}
		}
		message.Ack()
		s.held.Add(-1)
		s.size.Add(-int64(len(message.Payload())))
	}
	s.freed.send()
	clear(s.taken)
	s.taken = s.taken[:0]
}

// batchOf returns entries, which end before the index next, as records.
func (s *subscriber) batchOf(entries []spool.Entry, from cursor, next uint64) batch {
	b := batch{records: make([]sink.Record, len(entries)), cut: map[int]bool{}, end: from}
	for i, entry := range entries {
		record := s.database.record(entry.Topic, entry.Payload, time.Unix(0, entry.Time))
		if s.Source.Meta {
			record.Meta = &sink.Meta{QoS: entry.QoS, Dup: entry.Dup, Retained: entry.Retained}
		}
		if b.records[i] = record; entry.Cut {
			b.cut[i] = true
		}
	}
	b.end.Message = next
	b.after = func(i int) cursor {
		from.Message = next - uint64(len(entries)-1-i)
		return from
	}
	return b
}
