package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mqttdb/internal/child"
	"mqttdb/internal/testbed"
)

func TestAFullDiskRefusesWritesAndRecovers(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		if err := syscall.Mount("tmpfs", s.Dir, "tmpfs", 0, "size=100m"); err != nil {
			t.Skipf("mounting a tmpfs is not allowed: %v", err)
		}
		t.Cleanup(func() { must(t, syscall.Unmount(s.Dir, syscall.MNT_DETACH)) })
		ballast := filepath.Join(s.Dir, "ballast")
		must(t, os.WriteFile(ballast, make([]byte, 30<<20), 0o600))
		s.Start()
		c := s.Connect("$db/doc/#", "$db/error/#")

		// At QoS 0 a refused write is gone. At QoS 1 it would be sent again.
		accepted := func(id string) bool {
			c.Paho.Publish("$db/set/"+id, 0, false, noise(100_000))
			c.Paho.Publish("$db/get/doc/"+id, 0, false, "")
			return c.Next("$db/doc/"+id).Payload != ""
		}
		count := 0
		for ; accepted(fmt.Sprint("fill/", count)); count++ {
			if count > 1000 {
				t.Fatal("more was accepted than the disk holds")
			}
		}
		refused := fmt.Sprint("fill/", count)
		mentions(t, c.Next("$db/error/set/"+refused).Payload, `"unavailable"`, "disk")

		// Another program takes the very last byte.
		if err := os.WriteFile(ballast, make([]byte, 100<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		if accepted("none") || count == 0 {
			t.Fatalf("%d writes were accepted before the disk was full, or one after", count)
		}
		confirmed := c.Latest()
		for topic := range confirmed {
			if !strings.HasPrefix(topic, "$db/doc/") {
				delete(confirmed, topic)
			}
		}
		confirmed["$db/doc/"+refused], confirmed["$db/doc/none"] = "", ""
		requireStored(t, s, confirmed)

		must(t, os.Remove(ballast))
		if !accepted("after") {
			t.Fatal("a write is refused although there is room again")
		}
		confirmed["$db/doc/after"] = c.Latest()["$db/doc/after"]
		s.Kill()
		s.Start()
		requireStored(t, s, confirmed)
	}, testbed.Tuned)
}

func TestTheDirectoryLevelsOffUnderOverwrites(t *testing.T) {
	t.Parallel()
	const (
		written = 300              // MB
		bound   = 4<<20 + 3*64<<20 // the log, and three value-log files
	)
	s := testbed.StartServer(t, nil, "--log-size", "4MiB")
	c := s.Connect()
	doc := noise(2_000_000)
	var peak int64
	for i := range written / 2 {
		c.Publish("$db/set/cam/last", fmt.Sprintf(`{"i":%d,%s`, i, doc[1:]))
		peak = max(peak, child.DiskUse(s.Dir))
	}
	t.Logf("the directory grew to %d MB while %d MB were written", peak/1e6, written)
	if peak > bound {
		t.Errorf("that is more than %d MB", bound/1_000_000)
	}
	s.Restart()
	requireStored(t, s, map[string]string{
		"$db/doc/cam/last": fmt.Sprintf(`{"i":%d,%s,"_id":"cam/last","_rev":%[1]d}`, written/2-1, doc[1:len(doc)-1]),
	})
}
