package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"mqttdb/internal/child"
)

func (b *benchmark) archivers() error {
	if err := b.archivedUpdates(); err != nil {
		return err
	}
	return target{external: true}.prepare(func(broker *server) error {
		if err := b.hops(broker.addr); err != nil {
			return err
		}
		return errors.Join(b.outsideTopic(broker, 0, 100_000), b.outsideTopic(broker, 1, 20_000))
	})
}

// fileArchivers is a configuration with an archiver for each format, and their health ports.
type fileArchivers struct {
	path     string
	health   []string
	releases []func()
}

func newFileArchivers(parent, settings string, formats ...string) (*fileArchivers, error) {
	dir, err := os.MkdirTemp(parent, "archive")
	if err != nil {
		return nil, err
	}
	a := &fileArchivers{path: filepath.Join(dir, "archivers.yaml")}
	text := []byte("stateDir: state\narchivers:\n")
	for _, format := range formats {
		addr, release, err := child.ReserveAddr()
		if err != nil {
			a.close()
			return nil, err
		}
		a.health, a.releases = append(a.health, addr), append(a.releases, release)
		_, port, _ := net.SplitHostPort(addr)
		text = fmt.Appendf(text, "- {name: %s, %s, file: {dir: out, format: %[1]s}, heartbeat: {healthPort: %[3]s}}\n", format, settings, port)
	}
	return a, os.WriteFile(a.path, text, 0o600)
}

func (a *fileArchivers) close() {
	for _, release := range a.releases {
		release()
	}
}

// await returns once each archiver of the process is connected and has archived count records.
func (a *fileArchivers) await(process *child.Process, count int) error {
	return process.Await(func() error {
		for _, addr := range a.health {
			response, err := http.Get("http://" + addr)
			if err != nil {
				return err
			}
			var status struct {
				Connected bool
				Archived  int
			}
			if err := errors.Join(json.NewDecoder(response.Body).Decode(&status), response.Body.Close()); err != nil {
				return err
			}
			if !status.Connected || status.Archived != count {
				return fmt.Errorf("%d of %d records are archived", status.Archived, count)
			}
		}
		return nil
	})
}

// archivedUpdates takes the update rate of a freshly started server with two archivers, and then without.
func (b *benchmark) archivedUpdates() error {
	a, err := newFileArchivers(b.dir, "source: {start: now}", "jsonl", "csv")
	if err != nil {
		return err
	}
	defer a.close()
	plain := b.args
	count, err := b.updateAfterRestart("update_archived_per_s", plain+" --config '"+a.path+"'")
	if err != nil {
		return err
	}
	start := time.Now()
	if err := a.await(b.proc, count); err != nil {
		return err
	}
	b.report("archive_catch_up_ms", millis(time.Since(start)))
	_, err = b.updateAfterRestart("update_plain_per_s", plain)
	return err
}

// updateAfterRestart returns how many updates it has made.
func (b *benchmark) updateAfterRestart(name, args string) (count int, err error) {
	b.shutDown()
	b.args = args
	if err := b.start(); err != nil {
		return 0, err
	}
	c, err := b.watchDocuments()
	if err != nil {
		return 0, err
	}
	defer c.close()
	err = b.rate(name, c, endless, b.phase(), func(n int) (string, []byte) {
		count++
		return b.change(n)
	})
	return count, err
}

// outsideTopic times messages from their publisher until `mqttdb archive` has them in JSON Lines.
func (b *benchmark) outsideTopic(broker *server, qos byte, count int) error {
	count = min(count, 10*len(b.devices), (256<<20)/max(1, b.size))
	topic := fmt.Sprint("qos", qos, "/")
	settings := fmt.Sprintf("flush: 20ms, source: {broker: %q, topics: '%s/%s#'}", broker.addr, instance, topic)
	a, err := newFileArchivers(broker.dir, settings, "jsonl")
	if err != nil {
		return err
	}
	defer a.close()
	process, err := child.Start(exec.Command(b.bin, "archive", "--config", a.path))
	if err != nil {
		return err
	}
	defer process.End(os.Kill)
	c, err := dial(broker.addr)
	if err != nil {
		return err
	}
	defer c.close()
	if err := a.await(process, 0); err != nil {
		return err
	}

	c.qos = qos
	start := time.Now()
	for n := range count {
		i := n % len(b.devices)
		c.publish(topic+deviceID(i), b.document(i), false)
	}
	if err := errors.Join(c.out.Flush(), a.await(process, count)); err != nil {
		return err
	}
	b.report(fmt.Sprintf("archive_qos%d_per_s", qos), float64(count)/time.Since(start).Seconds())
	return nil
}
