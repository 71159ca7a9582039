package main

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/internal/child"
)

const (
	httpConnections = 50
	httpUser        = "bench"
	httpPassword    = "for the benchmark"
)

// web starts the server again with its HTTP port open: without users, and with one who has ten rules.
func (b *benchmark) web() error {
	addr, release, err := child.ReserveAddr()
	if err != nil {
		return err
	}
	defer release()
	users := filepath.Join(b.dir, "bench-users.yaml")
	add := exec.Command(b.bin, "user", "add", httpUser, "--users", users)
	for site := range 10 {
		add.Args = append(add.Args, fmt.Sprintf("--read=site%d/#", site), fmt.Sprintf("--write=site%d/#", site))
	}
	add.Stdin = strings.NewReader(httpPassword + "\n")
	if said, err := add.CombinedOutput(); err != nil {
		return fmt.Errorf("adding a user: %w: %s", err, said)
	}
	login := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(httpUser+":"+httpPassword)) + "\r\n"

	if err := b.dropViews(); err != nil {
		return err
	}
	if err := b.httpWrites("http_write_per_s", addr, "", ""); err != nil {
		return err
	}
	if err := b.httpWrites("http_login_write_per_s", addr, "--users '"+users+"'", login); err != nil {
		return err
	}
	b.shutDown()
	return b.start()
}

func (b *benchmark) httpWrites(name, addr, flags, headers string) error {
	b.shutDown()
	if err := b.startWeb(addr, flags); err != nil {
		return err
	}
	var writers sync.WaitGroup
	var generating sync.Mutex
	var done atomic.Int64
	connections := min(httpConnections, len(b.devices))
	failures, start := make([]error, connections), time.Now()
	for c := range connections {
		writers.Go(func() {
			failures[c] = repeatHTTP(addr, start.Add(b.phase()), func(n int) []byte {
				generating.Lock()
				defer generating.Unlock()
				done.Add(1)
				// A device belongs to one connection, so its writes stay in order.
				topic, payload := b.changeDevice(b.random.IntN(len(b.devices)/connections)*connections+c, n)
				return httpRequest(addr, headers, topic, payload)
			})
		})
	}
	writers.Wait()
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	b.report(name, float64(done.Load())/time.Since(start).Seconds())
	return nil
}

func (s *server) startWeb(addr, flags string) (err error) {
	_, port, _ := net.SplitHostPort(addr)
	open := *s
	open.args += " --web-disable=false --web-port " + port + " " + flags
	if s.proc, err = child.Start(open.command()); err != nil {
		return err
	}
	return s.proc.Await(func() error {
		return repeatHTTP(addr, time.Time{}, func(int) []byte { return []byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n") })
	})
}

// httpRequest spells one of the fleet's changes for HTTP.
func httpRequest(host, headers, topic string, payload []byte) []byte {
	op, id, _ := strings.Cut(topic, "/")
	line := "PUT /api/docs/" + id
	switch op {
	case "extend":
		line = "PATCH /api/docs/" + id
	case "prop":
		line, payload = "POST /api/req", asRequest(topic, payload)
	}
	return fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: %s\r\n%sContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", line, host, headers, len(payload), payload)
}

// repeatHTTP makes one request after another on one connection: at least one, and then until stop.
// http.Client would take more of the shared cores than the server does.
func repeatHTTP(addr string, stop time.Time, next func(n int) []byte) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	err = conn.SetDeadline(time.Now().Add(stallTime))
	in := bufio.NewReader(conn)
	for n := 0; err == nil && (n == 0 || time.Now().Before(stop)); n++ {
		if _, err = conn.Write(next(n)); err == nil {
			err = readSuccess(in)
		}
	}
	return err
}

func readSuccess(in *bufio.Reader) error {
	response, err := http.ReadResponse(in, nil)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %.300s", response.Status, said)
	}
	return response.Body.Close() // which reads it to its end
}
