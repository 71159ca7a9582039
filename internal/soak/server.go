package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"mqttdb/internal/child"
)

// chore is work in the background, with the lines that the server logs before and after it.
type chore struct{ name, begins, ends string }

var (
	checkpoint = chore{"a checkpoint", "writing a checkpoint", "done with the checkpoint"}
	trimming   = chore{"trimming", "trimming the change log", "done with the trimming"}
)

// server is one life of the server.
type server struct {
	*child.Process
	log     child.Output
	starved bool                    // its disk has had no byte left
	began   map[chore]chan struct{} // reaches only a receiver that is waiting
}

func (s *server) Write(text []byte) (int, error) {
	for chore, began := range s.began {
		if bytes.Contains(text, []byte(chore.begins)) {
			select {
			case began <- struct{}{}:
			default:
			}
		}
	}
	return s.log.Write(text)
}

func (s *server) isBusyWith(c chore) bool {
	log := s.log.String()
	return strings.LastIndex(log, c.begins) > strings.LastIndex(log, c.ends)
}

// launch starts the server. Its log is so short that it checkpoints and trims every second.
func (r *rig) launch() (err error) {
	_, webPort, _ := net.SplitHostPort(r.webAddr)
	args := []string{
		"--data-dir", r.disk, "--config", "archivers.yaml", "--web-port", webPort,
		"--log-size", "256KiB", "--log-age", "1s", "--workers", "2", "--script-timeout", "60000", "--verbosity", "debug",
	}
	if r.External {
		args = append(args, "--url", "mqtt://"+r.toBroker.Addr)
	} else {
		args = append(args, "--listen", r.mqttAddr)
	}
	s := &server{began: map[chore]chan struct{}{checkpoint: make(chan struct{}), trimming: make(chan struct{})}}
	cmd := exec.Command(r.Binary, args...)
	cmd.Dir, cmd.Stderr = r.dir, io.MultiWriter(s, r.journal)
	r.note("start")
	if s.Process, err = child.Start(cmd); err == nil {
		r.server = s
	}
	return err
}

func (r *rig) ready() error {
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	status, body, err := call(ctx, http.MethodGet, "http://"+r.webAddr+"/healthz", nil)
	if err == nil && status != http.StatusOK {
		err = errors.New(string(body))
	}
	return err
}

// start returns once the server is ready, with the time that it took.
func (r *rig) start() (time.Duration, error) {
	began := time.Now()
	if err := r.launch(); err != nil {
		return 0, err
	}
	if err := r.server.Await(r.ready); err != nil {
		return 0, fmt.Errorf("the server did not get ready: %w", err)
	}
	return time.Since(began), nil
}
