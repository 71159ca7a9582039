package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"
)

// crash kills the server under load, again and again. Every revision that a subscriber
// saw must still be there afterwards, and a view over the documents must agree with them.
func crash(out io.Writer, t target, rounds int) error {
	return t.with(func(s *server) error { return s.crash(out, rounds) })
}

func (s *server) crash(out io.Writer, rounds int) error {
	s.settle()

	c, err := dial(s.addr, "view/sum")
	if err != nil {
		return err
	}
	c.publish("query/sum", []byte(`{"map":"emit(this.n)","reduce":"return [result.reduce((a, b) => a + b, 0)]"}`), false)
	_, err = c.next(time.Now().Add(expectWithin))
	c.close()
	if err != nil {
		return fmt.Errorf("defining the view: %w", err)
	}
	s.settle()

	writes, lost, counter := 0, 0, 0
	for range rounds {
		seen, count, err := s.writeUntilKilled(&counter)
		if err != nil {
			return err
		}
		if err := s.start(); err != nil {
			return err
		}
		s.settle()
		missing, err := s.countLost(seen)
		if err != nil {
			return err
		}
		writes, lost = writes+count, lost+missing
	}
	summary := fmt.Sprintf("%d kills, %d writes seen, %d documents lost a published revision or differ from their retained copy", rounds, writes, lost)
	if lost > 0 || writes == 0 {
		return errors.New(summary)
	}
	fmt.Fprintln(out, summary)
	return nil
}

const crashDocs = 500

type counterDoc struct {
	N   int
	Rev int `json:"_rev"`
}

func (s *server) writeUntilKilled(counter *int) (seen map[string]counterDoc, count int, err error) {
	c, err := dial(s.addr, "doc/#")
	if err != nil {
		return nil, 0, err
	}
	defer c.close()
	send := func() {
		*counter++
		c.publish(fmt.Sprint("set/c/", *counter%crashDocs), fmt.Appendf(nil, `{"n":%d}`, *counter), false)
	}
	for range 200 {
		send()
	}
	seen = map[string]counterDoc{}
	killed := false
	for deadline := time.Now().Add(100*time.Millisecond + rand.N(400*time.Millisecond)); ; {
		if !killed && time.Now().After(deadline) {
			s.stop(os.Kill)
			killed, deadline = true, time.Now().Add(silenceFor) // what is on its way was published too
		}
		m, err := c.next(deadline)
		switch {
		case err != nil && killed:
			return seen, count, nil
		case errors.Is(err, os.ErrDeadlineExceeded), err == nil && m.retained:
			continue
		case err != nil:
			return nil, 0, fmt.Errorf("before the kill: %w", err)
		}
		var doc counterDoc
		if err := json.Unmarshal(m.payload, &doc); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", m.topic, err)
		}
		seen[m.topic] = doc
		count++
		if !killed {
			send()
			_ = c.out.Flush() // a failure shows in the next read
		}
	}
}

// countLost counts the documents that are older than a subscriber saw them, or whose retained copy differs.
func (s *server) countLost(seen map[string]counterDoc) (int, error) {
	time.Sleep(200 * time.Millisecond) // a broker may still deliver commands from before the kill
	c, err := dial(s.addr, "doc/#", "view/sum")
	if err != nil {
		return 0, err
	}
	defer c.close()
	for i := range crashDocs {
		c.publish(fmt.Sprint("get/doc/c/", i), nil, false)
	}
	now, retained := map[string]counterDoc{}, map[string]counterDoc{}
	var view struct{ Result [1]int }
	for deadline := time.Now().Add(expectWithin); ; {
		m, err := c.next(deadline)
		if err != nil {
			return 0, fmt.Errorf("after a kill, %d of %d gets were answered and the view says %d: %w", len(now), crashDocs, view.Result[0], err)
		}
		if m.topic == "view/sum" {
			_ = json.Unmarshal(m.payload, &view)
		} else {
			var doc counterDoc
			_ = json.Unmarshal(m.payload, &doc) // empty: no such document
			if m.retained {
				retained[m.topic] = doc
			} else {
				now[m.topic] = doc
			}
		}
		if len(now) < crashDocs {
			continue
		}
		sum := 0
		for _, doc := range now {
			sum += doc.N
		}
		if sum == view.Result[0] {
			break
		}
	}
	lost := 0
	for topic, doc := range now {
		if doc.N < seen[topic].N || doc.Rev < seen[topic].Rev || doc != retained[topic] {
			lost++
		}
	}
	return lost, nil
}
