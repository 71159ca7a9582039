package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"mqttdb/internal/child"
)

const instance = "$db"

// target says which server to start, and on which broker.
type target struct {
	bin      string
	args     string
	template string
	external bool
	etcd     int // members of a private etcd to keep the database in
	period   time.Duration
}

// phase is how long a rate or a latency is measured.
func (t target) phase() time.Duration { return cmp.Or(t.period, 2*time.Second) }

// isPeer tells another server, which has only the topics of mqttDB, from ours.
func (t target) isPeer() bool { return t.template != "" }

// server is one running target with a scratch directory and a loopback port of its own.
type server struct {
	target
	dir   string
	addr  string
	proc  *child.Process
	races error
}

// with runs job on a started server, and clears up after it.
func (t target) with(job func(*server) error) error {
	if t.etcd > 0 {
		return t.withEtcd(func(t target, _ *child.Etcd) error { return t.with(job) })
	}
	return t.prepare(func(s *server) error {
		err := s.start()
		if err == nil {
			err = job(s)
		}
		if s.proc == nil {
			return err
		}
		s.stop(os.Kill)
		if err != nil {
			log := s.proc.Log()
			err = fmt.Errorf("%w\nthe server's log ends: %s", err, log[max(0, len(log)-2000):])
		}
		return errors.Join(err, s.races)
	})
}

// prepare gives job the directory, the port and, for an external target, a running broker.
func (t target) prepare(job func(*server) error) error {
	addr, release, err := child.ReserveAddr()
	if err != nil {
		return err
	}
	defer release()
	s := &server{target: t, addr: addr}
	if s.dir, err = os.MkdirTemp("", "dbcheck"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(s.dir) }()
	if t.external {
		broker, err := child.Mosquitto(s.dir, addr, child.TunedMosquitto)
		if err != nil {
			return err
		}
		defer broker.End(os.Kill)
	}
	return job(s)
}

func (s *server) command() *exec.Cmd {
	line := s.template
	if !s.isPeer() {
		broker := "--listen 127.0.0.1:{port}"
		if s.external {
			broker = "--url mqtt://127.0.0.1:{port}"
		}
		line = `"$0" ` + broker + ` --name '{name}' --data-dir '{dir}/data' --web-disable ` + s.args
	}
	_, port, _ := net.SplitHostPort(s.addr)
	line = strings.NewReplacer("{port}", port, "{dir}", s.dir, "{name}", instance).Replace(line)
	cmd := exec.Command("sh", "-c", "exec "+line, s.bin)
	cmd.Env = append(os.Environ(), "HOME="+s.dir)
	return cmd
}

// start runs the server and returns once it has published connected = 2.
func (s *server) start() error {
	var watch *client
	subscribe := func() (err error) {
		watch, err = dial(s.addr, "connected")
		return err
	}
	if s.external { // subscribe first: a retained 2 could be the last run's
		if err := subscribe(); err != nil {
			return err
		}
		defer watch.close()
	}
	proc, err := child.Start(s.command())
	if err != nil {
		return err
	}
	s.proc = proc
	if !s.external {
		if err := proc.Await(subscribe); err != nil {
			return fmt.Errorf("no broker on the port: %w", err)
		}
		defer watch.close()
	}
	return s.awaitReady(watch)
}

func (s *server) awaitReady(watch *client) error {
	for deadline := time.Now().Add(2 * time.Minute); ; {
		m, err := watch.next(time.Now().Add(time.Second))
		switch {
		case err == nil && string(m.payload) == "2" && (!s.external || !m.retained):
			return nil
		case err == nil:
		case !errors.Is(err, os.ErrDeadlineExceeded), s.proc.Exited(), time.Now().After(deadline):
			return fmt.Errorf("connected never became 2: %w", err)
		}
	}
}

func (s *server) stop(signal os.Signal) {
	s.proc.End(signal)
	if s.races == nil && s.proc.Raced() {
		s.races = fmt.Errorf("the server has a data race: %s", s.proc.Log())
	}
}

// shutDown stops the server in good order.
func (s *server) shutDown() {
	s.settle()
	s.stop(syscall.SIGTERM)
}

// settle gives another server, which may save or start its workers late, time to do so.
func (s *server) settle() {
	if s.isPeer() {
		time.Sleep(700 * time.Millisecond)
	}
}
