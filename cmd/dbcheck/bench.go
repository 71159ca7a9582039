package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// groups are the groups of figures, in the order in which they are taken. Each has a file
// bench_<name>.go. It finds the fleet loaded, and leaves the fleet and the server in agreement.
var groups = []struct {
	name     string
	measure  func(*benchmark) error
	oursOnly bool // needs more than the topics of mqttDB
}{
	{"documents", (*benchmark).documents, false},
	{"writers", (*benchmark).writers, false},
	{"commands", (*benchmark).commands, true},
	{"archivers", (*benchmark).archivers, true},
	{"views", (*benchmark).views, false},
	{"restart", (*benchmark).coldStart, false},
	{"heavyviews", (*benchmark).heavyViews, true},
	{"reducers", (*benchmark).reducers, true},
	{"requests", (*benchmark).requests, true},
	{"http", (*benchmark).web, true},
}

func groupNames() (names []string) {
	for _, g := range groups {
		names = append(names, g.name)
	}
	return names
}

type benchmark struct {
	*server
	*fleet
	out     io.Writer
	batch   int      // documents in each request, if more than one
	defined []string // the views that exist
}

func bench(out io.Writer, t target, f *fleet, chosen []string) error {
	for _, name := range chosen {
		if !slices.Contains(groupNames(), name) {
			return fmt.Errorf("there is no group %q, only %s", name, strings.Join(groupNames(), ", "))
		}
	}
	return t.with(func(s *server) error {
		b := &benchmark{server: s, fleet: f, out: out}
		b.settle()
		b.report("idle_mb", b.proc.MemoryMB())
		err := b.load()
		for _, g := range groups {
			if err == nil && slices.Contains(chosen, g.name) && (!g.oursOnly || !t.isPeer()) {
				err = g.measure(b)
			}
		}
		return err
	})
}

func (b *benchmark) load() error {
	c, err := b.watchDocuments()
	if err != nil {
		return err
	}
	defer c.close()
	return b.rate("load_per_s", c, len(b.devices), time.Hour, func(i int) (string, []byte) {
		return "set/" + deviceID(i), b.document(i)
	})
}

// watchDocuments returns a subscriber to doc/# that has read past the retained documents.
func (b *benchmark) watchDocuments() (*client, error) {
	c, err := dial(b.addr, "doc/#")
	if err != nil {
		return nil, err
	}
	if _, err := b.pipeline(c, 1, time.Hour, b.get); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// ceiling measures mosquitto alone. A write crosses the broker twice, so no server
// behind it can do better than about half of this rate.
func ceiling(out io.Writer, f *fleet) error {
	return target{external: true}.prepare(func(s *server) error {
		return (&benchmark{server: s, fleet: f, out: out}).hops(s.addr)
	})
}

func (b *benchmark) hops(broker string) error {
	c, err := dial(broker, "doc/#")
	if err != nil {
		return err
	}
	defer c.close()
	return b.rate("broker_hops_per_s", c, endless, b.phase(), func(n int) (string, []byte) {
		return "doc/" + deviceID(n%len(b.devices)), b.document(n % len(b.devices))
	})
}
