package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"mqttdb/internal/child"
)

// takeovers times how long an outside broker is without a leader: from the signal to the old one,
// until connected is 2 and a write has its reply.
func (b *benchmark) takeovers() error {
	c, err := dial(b.addr, "res/bench")
	if err != nil {
		return err
	}
	defer c.close()
	for _, end := range []struct {
		name   string
		signal os.Signal
	}{{"takeover_stop_ms", syscall.SIGTERM}, {"takeover_kill_ms", os.Kill}} {
		standby := *b.server
		standby.dir += "/next"
		if standby.proc, err = child.Start(standby.command()); err != nil {
			return err
		}
		defer standby.stop(os.Kill)
		watch, err := dial(b.addr, "connected")
		if err != nil {
			return err
		}
		defer watch.close()
		if err := standby.proc.Await(standby.greeted); err != nil {
			return err
		}
		start := time.Now()
		b.stop(end.signal)
		r := requester{&benchmark{server: &standby, fleet: b.fleet, out: b.out}, c}
		if err := errors.Join(standby.awaitReady(watch), r.ask(`{"op":"set","id":%q,"doc":{}}`, end.name)); err != nil {
			return err
		}
		b.report(end.name, millis(time.Since(start)))
		b = r.benchmark
	}
	return nil
}

func (s *server) greeted() error {
	if !strings.Contains(s.proc.Log(), "mqttdb is") {
		return fmt.Errorf("the standby has not started: %s", s.proc.Log())
	}
	return nil
}
