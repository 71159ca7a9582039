package main

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

const (
	maxRequests = 500     // in flight
	maxBytes    = 8 << 20 // in flight, which bounds the requests for large documents
	endless     = 1 << 30
	stallTime   = time.Minute
)

// request makes the nth message of a phase.
type request func(n int) (topic string, payload []byte)

func (b *benchmark) report(name string, value float64) {
	fmt.Fprintf(b.out, "%-22s %12.2f\n", name, value)
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// rate reports the requests a second of a pipeline.
func (b *benchmark) rate(name string, c *client, count int, period time.Duration, next request) error {
	start := time.Now()
	done, err := b.pipeline(c, count, period, next)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	b.report(name, float64(done)/time.Since(start).Seconds())
	return nil
}

// pipeline keeps a window of requests in flight and counts one live message as each one's answer.
func (b *benchmark) pipeline(c *client, count int, period time.Duration, next request) (int, error) {
	window := min(maxRequests, max(2, maxBytes/max(1, b.size*max(1, b.batch))))
	sent, answered := 0, 0
	for stop := time.Now().Add(period); ; {
		now := time.Now()
		for sent < count && sent-answered < window && now.Before(stop) {
			topic, payload := next(sent)
			c.publish(topic, payload, false)
			sent++
		}
		if answered == sent {
			return sent, nil
		}
		m, err := c.next(now.Add(stallTime))
		if err != nil {
			return 0, fmt.Errorf("%d of %d requests answered: %w", answered, sent, err)
		}
		if bytes.HasPrefix(m.payload, []byte(`{"ok":false`)) {
			return 0, fmt.Errorf("a request failed: %.300s", m.payload)
		}
		if !m.retained {
			answered++
		}
	}
}

// latency repeats a round trip for one phase, and reports its median and 99th percentile.
func (b *benchmark) latency(name string, roundTrip func(int) error) error {
	var times []time.Duration
	for stop := time.Now().Add(b.phase()); len(times) < 10 || time.Now().Before(stop); {
		start := time.Now()
		if err := roundTrip(len(times)); err != nil {
			return fmt.Errorf("%s latency: %w", name, err)
		}
		times = append(times, time.Since(start))
	}
	b.reportTimes(name, times)
	return nil
}

func (b *benchmark) reportTimes(name string, times []time.Duration) {
	slices.Sort(times)
	b.report(name+"_p50_ms", millis(times[len(times)/2]))
	b.report(name+"_p99_ms", millis(times[len(times)*99/100]))
}
