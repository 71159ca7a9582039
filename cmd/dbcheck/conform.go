package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	casesAtOnce  = 3
	expectWithin = 20 * time.Second
	silenceFor   = 150 * time.Millisecond
)

type testCase struct {
	Name   string
	Origin string // "recorded" from mqttDB, or "corrected"
	Why    string // the reason for a correction
	Steps  []step
}

type step struct {
	Pub      string
	Payload  json.RawMessage
	Raw      string
	Retain   bool
	Expect   map[string]any
	Contains map[string]string
	Silent   []string
	Retained map[string]any
	Restart  bool
}

func conform(out io.Writer, t target, files []string, match string) error {
	cases, err := readCases(files)
	if err != nil {
		return err
	}
	cases = slices.DeleteFunc(cases, func(c testCase) bool { return !strings.Contains(c.Name, match) })

	var failed atomic.Int64
	eachCase(cases, func(c testCase) {
		if err := c.run(t); err != nil {
			failed.Add(1)
			fmt.Fprintf(out, "FAIL %s: %v\n", c.Name, err)
		}
	})
	summary := fmt.Sprintf("%d passed, %d failed", int64(len(cases))-failed.Load(), failed.Load())
	if failed.Load() > 0 || len(cases) == 0 {
		return errors.New(summary)
	}
	fmt.Fprintln(out, summary)
	return nil
}

func readCases(files []string) (cases []testCase, err error) {
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields() // a misspelt "expect" would check nothing
		var more []testCase
		if err := decoder.Decode(&more); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		cases = append(cases, more...)
	}
	return cases, nil
}

// eachCase calls run for several cases at a time: they mostly wait.
func eachCase(cases []testCase, run func(testCase)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, casesAtOnce)
	for _, c := range cases {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			run(c)
		})
	}
	running.Wait()
}

func (tc testCase) run(t target) error {
	t.args += " --script-timeout 1000"
	return t.with(func(s *server) error {
		for i := 0; i < len(tc.Steps); i++ {
			var err error
			if i, err = s.runUntilRestart(tc.Steps, i); err == nil && i < len(tc.Steps) {
				s.shutDown()
				err = s.start()
			}
			if err != nil {
				return fmt.Errorf("step %d: %w", i+1, err)
			}
		}
		return nil
	})
}

// runUntilRestart returns the index of the step that failed or is a restart, or len(steps).
func (s *server) runUntilRestart(steps []step, i int) (int, error) {
	s.settle()
	c, err := dial(s.addr, "#")
	if err != nil {
		return i, err
	}
	defer c.close()
	for ; i < len(steps) && !steps[i].Restart; i++ {
		if err := s.runStep(c, steps[i]); err != nil {
			return i, err
		}
	}
	return i, nil
}

func (s *server) runStep(c *client, st step) error {
	if _, err := drain(c, 20*time.Millisecond); err != nil { // the tail of the step before
		return err
	}
	if st.Pub != "" {
		payload := []byte(st.Raw)
		if st.Payload != nil {
			payload = st.Payload
		}
		c.publish(st.Pub, payload, st.Retain)
	}
	seen, err := awaitExpected(c, st)
	if err != nil || len(st.Silent) == 0 && st.Retained == nil {
		return errors.Join(err, c.out.Flush())
	}
	late, err := drain(c, silenceFor)
	if err != nil {
		return err
	}
	for _, m := range append(seen, late...) {
		if !m.retained && slices.Contains(st.Silent, m.topic) {
			return fmt.Errorf("%s should be silent, got %.300s", m.topic, m.payload)
		}
	}
	return s.checkRetained(st.Retained)
}

func awaitExpected(c *client, st step) (seen []message, err error) {
	open := maps.Clone(st.Expect)
	for topic := range st.Contains {
		if _, listed := open[topic]; !listed {
			if open == nil {
				open = map[string]any{}
			}
			open[topic] = anyValue
		}
	}
	last := map[string]string{}
	for deadline := time.Now().Add(expectWithin); len(open) > 0; {
		m, err := c.next(deadline)
		if err != nil {
			want, _ := json.Marshal(open)
			return nil, fmt.Errorf("want %.600s (containing %v), last got %.600v: %w", want, st.Contains, last, err)
		}
		seen = append(seen, m)
		if want, wanted := open[m.topic]; wanted && !m.retained {
			last[m.topic] = string(m.payload)
			if payloadMatches(want, m.payload) && bytes.Contains(m.payload, []byte(st.Contains[m.topic])) {
				delete(open, m.topic)
			}
		}
	}
	return seen, nil
}

func (s *server) checkRetained(want map[string]any) error {
	if want == nil {
		return nil
	}
	c, err := dial(s.addr, "#")
	if err != nil {
		return err
	}
	defer c.close()
	messages, err := drain(c, silenceFor)
	if err != nil {
		return err
	}
	got := map[string][]byte{}
	for _, m := range messages {
		if m.retained {
			got[m.topic] = m.payload
		}
	}
	for topic, value := range want {
		if !payloadMatches(value, got[topic]) {
			return fmt.Errorf("retained %s: want %v, got %q", topic, value, got[topic])
		}
	}
	return nil
}

// drain returns what arrives until the server has answered a get, and for a period after.
// Commands run in order, so on a slow machine too the earlier ones have had their say.
func drain(c *client, period time.Duration) (messages []message, err error) {
	marker := "doc/dbcheck/" + rand.Text()
	c.publish("get/"+marker, nil, false)
	answered := false
	for deadline := time.Now().Add(expectWithin); ; {
		m, err := c.next(deadline)
		switch {
		case answered && errors.Is(err, os.ErrDeadlineExceeded):
			return messages, nil
		case err != nil:
			return nil, fmt.Errorf("waiting for the answer to a get: %w", err)
		case m.topic == marker:
			answered, deadline = true, time.Now().Add(period)
		default:
			messages = append(messages, m)
		}
	}
}
