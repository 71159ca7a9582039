package main

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	batchSize    = 100
	expiringDocs = 100_000
	// deviceSchema has ten properties.
	deviceSchema = `{"type":"object","required":["type","name","room"],"properties":{` +
		`"type":{"enum":["light","plug","sensor","blind","valve"]},"name":{"type":"string","maxLength":80},"room":{"type":"string"},` +
		`"vendor":{"type":"string"},"firmware":{"type":"string","pattern":"^[0-9.]+$"},"battery":{"type":"integer","minimum":0,"maximum":100},` +
		`"state":{"type":"object","properties":{"watts":{"type":"number","minimum":0}}},` +
		`"tags":{"type":"array","items":{"type":"string"}},"seen":{"type":"integer"},"notes":{"type":"string"}}}`
)

// requester is a benchmark's client of the req/ topics.
type requester struct {
	*benchmark
	c *client
}

func (b *benchmark) requests() error {
	if err := b.dropViews(); err != nil {
		return err
	}
	c, err := dial(b.addr, "res/bench")
	if err != nil {
		return err
	}
	defer c.close()
	r := requester{b, c}
	for _, phase := range []func() error{r.writes, r.pages, r.batches, r.expiry} {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

// send is pipeline for requests, each of which must succeed.
func (r requester) send(count int, period time.Duration, next func(n int) []byte) (int, error) {
	return r.pipeline(r.c, count, period, func(n int) (string, []byte) { return "req/bench", next(n) })
}

func (r requester) ask(format string, args ...any) error {
	_, err := r.send(1, time.Hour, func(int) []byte { return fmt.Appendf(nil, format, args...) })
	return err
}

func (r requester) write(n int) (string, []byte) { return "req/bench", asRequest(r.change(n)) }

// asRequest spells one of the fleet's changes as a request.
func asRequest(topic string, payload []byte) []byte {
	op, id, _ := strings.Cut(topic, "/")
	if op == "prop" {
		return fmt.Appendf(nil, `{"op":"prop","id":"%s",%s`, id, payload[1:])
	}
	return fmt.Appendf(nil, `{"op":"%s","id":"%s","doc":%s}`, op, id, payload)
}

func (r requester) writes() error {
	if err := r.rate("request_per_s", r.c, endless, r.phase(), r.write); err != nil {
		return err
	}
	if err := r.ask(`{"op":"schema","id":"device","filter":"#","schema":%s}`, deviceSchema); err != nil {
		return err
	}
	if err := r.rate("schema_per_s", r.c, endless, r.phase(), r.write); err != nil {
		return err
	}
	return r.ask(`{"op":"schema","id":"device","schema":null}`)
}

// pages times pages of 100 from random places.
func (r requester) pages() error {
	anyID := func() string { return deviceID(r.random.IntN(len(r.devices))) }
	if err := r.latency("list", func(int) error { return r.ask(`{"op":"list","after":%q,"limit":100}`, anyID()) }); err != nil {
		return err
	}
	if err := r.latency("history", func(int) error { return r.ask(`{"op":"history","id":%q,"limit":100}`, anyID()) }); err != nil {
		return err
	}
	rev, err := r.rev()
	if err != nil {
		return err
	}
	return r.latency("changes", func(int) error { // the oldest may have left the log
		return r.ask(`{"op":"changes","since":%d,"limit":100}`, rev-1-r.random.IntN(len(r.devices)))
	})
}

func (r requester) rev() (int, error) {
	c, err := dial(r.addr, "rev")
	if err != nil {
		return 0, err
	}
	defer c.close()
	m, err := c.next(time.Now().Add(stallTime))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(m.payload))
}

// inBatches applies an operation to count documents, size at a time.
func (r requester) inBatches(count, size int, op func(batch []byte, i int) []byte) error {
	r.batch = size
	defer func() { r.batch = 0 }()
	var batch []byte
	_, err := r.send((count+size-1)/size, time.Hour, func(n int) []byte {
		batch = append(batch[:0], `{"op":"batch","ops":[`...)
		for i := n * size; i < min(count, (n+1)*size); i++ {
			batch = append(op(batch, i), ',')
		}
		return append(bytes.TrimSuffix(batch, []byte(",")), "]}"...)
	})
	return err
}

// batches fills an empty database, as load_per_s does.
func (r requester) batches() error {
	return r.with(func(empty *server) error {
		c, err := dial(empty.addr, "res/bench")
		if err != nil {
			return err
		}
		defer c.close()
		size, start := min(batchSize, max(1, maxBytes/2/max(1, r.size))), time.Now()
		err = requester{r.benchmark, c}.inBatches(len(r.devices), size, func(batch []byte, i int) []byte {
			return fmt.Appendf(batch, `{"op":"set","id":"%s","doc":%s}`, deviceID(i), r.document(i))
		})
		if err == nil {
			r.report("batch_load_per_s", float64(len(r.devices))/time.Since(start).Seconds())
		}
		return err
	})
}

// expiry reports the slowest write of those made while many documents expire in the same second.
func (r requester) expiry() error {
	due := time.Now().Add(r.phase())
	err := r.inBatches(expiringDocs, batchSize, func(batch []byte, i int) []byte {
		return fmt.Appendf(batch, `{"op":"set","id":"brief/%d","doc":{},"ttl":%.3f}`, i, max(time.Until(due).Seconds(), 0.001))
	})
	var slowest time.Duration
	stop := time.Now().Add(max(time.Until(due), 0) + r.phase())
	for n := 0; err == nil && time.Now().Before(stop); n++ {
		start := time.Now()
		_, err = r.pipeline(r.c, 1, time.Hour, func(int) (string, []byte) { return r.write(n) })
		slowest = max(slowest, time.Since(start))
	}
	r.report("expiry_write_max_ms", millis(slowest))
	return err
}
