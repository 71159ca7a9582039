package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
	"mqttdb/store"
)

// dataFiles returns badger's files that match a pattern, in order.
func dataFiles(t *testing.T, s *testbed.Server, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(store.Dir(s.Dir, s.Name), "data", pattern))
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

// requireStored asks the server itself for documents, as an outside broker retains them anyway.
func requireStored(t *testing.T, s *testbed.Server, docs map[string]string) {
	t.Helper()
	c := s.Connect("$db/doc/#")
	for topic := range docs {
		c.Send(strings.Replace(topic, "$db/", "$db/get/", 1), "")
	}
	settle(c)
	answers := map[string]string{}
	for _, m := range c.Messages() {
		if !m.Retained {
			answers[m.Topic] = m.Payload
		}
	}
	holds(t, answers, docs)
}

func TestOpensAfterAKillThatLeftEmptyLogFiles(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		s.Start()
		c := s.Connect("$db/doc/#")
		for i := range 500 {
			c.Send(fmt.Sprint("$db/set/c/", i), noise(i*10))
		}
		c.Next("$db/doc/c/200")
		s.Kill()
		confirmed := c.Latest()
		for _, ending := range []string{".mem", ".vlog"} {
			paths := dataFiles(t, s, "*"+ending)
			dir, last := filepath.Split(strings.TrimSuffix(paths[len(paths)-1], ending))
			number, err := strconv.Atoi(last)
			must(t, err)
			must(t, os.WriteFile(fmt.Sprintf("%s%0*d%s", dir, len(last), number+1, ending), nil, 0o600))
		}
		s.Start()
		requireStored(t, s, confirmed)
	}, testbed.Tuned)
}

func TestRealDamageIsNamed(t *testing.T) {
	t.Parallel()
	damages := map[string]func(path string) error{
		"emptied":   func(path string) error { return os.Truncate(path, 0) },
		"cut short": func(path string) error { return os.Truncate(path, 21) },
		"overwritten": func(path string) error {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			_, err = file.WriteAt(bytes.Repeat([]byte{0x5a}, 30), 24)
			return errors.Join(err, file.Close())
		},
	}
	for _, pattern := range []string{"*.mem", "*.vlog", "*.sst", "MANIFEST"} {
		for name, damage := range damages {
			t.Run(pattern+" "+name, func(t *testing.T) {
				t.Parallel()
				// A clean stop leaves a table, and a kill a write-ahead log.
				s := testbed.StartServer(t, nil)
				s.Connect().Publish("$db/set/a", noise(5000))
				s.Restart()
				s.Connect().Publish("$db/set/b", noise(5000))
				s.Kill()
				path := dataFiles(t, s, pattern)[0]
				must(t, damage(path))
				said := refusal(t, s)
				mentions(t, said, filepath.Base(path))
				if strings.Contains(said, "goroutine ") {
					t.Error("it panicked")
				}
			})
		}
	}
}
