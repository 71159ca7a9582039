package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"mqttdb/internal/testbed"
	"mqttdb/store"
)

func TestSIGTERMFinishesAcceptedWrites(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		const count = 2000
		s.Start()
		watcher, writer := s.Connect("$db/doc/#", "$db/connected"), s.Connect()
		sets := make(chan mqtt.Token, count)
		go func() {
			defer close(sets)
			burst(writer, count, func(set mqtt.Token) { sets <- set })
		}()
		watcher.Next("$db/doc/n/10")
		s.Stop()
		watcher.Expect("$db/connected", "0")

		published := watcher.Latest()
		if m := watcher.Messages(); m[len(m)-1].Topic != "$db/connected" {
			t.Errorf("%s came after connected 0", m[len(m)-1].Topic)
		}
		s.Start()
		if s.External { // the broker has kept the rest
			for set := range sets {
				must(t, set.Error())
			}
			writer.Sync()
			requireBurst(t, s, watcher, count)
			return
		}
		delete(published, "$db/connected")
		if stored := testbed.Retained(t, s.Addr, "$db/doc/#"); !maps.Equal(stored, published) {
			t.Errorf("%d documents were published, and %d stored, or they differ", len(published), len(stored))
		}
		for i := range len(sets) { // the writer may still be stuck in its last Send
			set := <-sets
			select {
			case <-set.Done():
				if set.Error() == nil && published[fmt.Sprint("$db/doc/n/", i)] == "" {
					t.Fatalf("n/%d was acknowledged and not published", i)
				}
			default:
			}
		}
	}, testbed.Tuned)
}

func TestASecondProcessIsRefused(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, first *testbed.Server) {
		first.Start()
		c := first.Connect("$db/doc/#", "$db/connected")
		second := *first
		mentions(t, refusal(t, &second), "in use by another process", first.Dir)

		c.Publish("$db/set/a", "{}")
		c.Next("$db/doc/a")
		if states := connectedSince(c); states != "" {
			t.Errorf("the first was disturbed: connected went through %s", states)
		}
	})
}

func TestSeveralNamesShareADataDirectory(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		dir := t.TempDir()
		var servers []*testbed.Server
		for _, name := range []string{"$db", "site/barn", "site_barn"} {
			s := testbed.NewServer(t, broker)
			s.Name, s.Dir = name, dir
			s.Start()
			c := s.Connect(name + "/rev")
			c.Publish(name+"/set/who", fmt.Sprintf(`{"name":%q}`, name))
			c.Expect(name+"/rev", "1")
			servers = append(servers, s)
		}
		for _, s := range servers {
			s.Restart()
			c := s.Connect(s.Name + "/doc/who")
			c.Publish(s.Name+"/extend/who", `{"n":1}`)
			c.Expect(s.Name+"/doc/who", fmt.Sprintf(`{"name":%q,"n":1,"_id":"who","_rev":1}`, s.Name))
		}
	}, testbed.Tuned)
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		s.Start()
		s.Stop()
		newer := strconv.Itoa(store.Format + 1)
		must(t, os.WriteFile(filepath.Join(store.Dir(s.Dir, s.Name), "format"), []byte(newer), 0o600))
		before := readTree(t, s.Dir)
		mentions(t, refusal(t, s), "format "+newer, "newer mqttdb")
		if !maps.Equal(readTree(t, s.Dir), before) {
			t.Error("the data directory has changed")
		}
	})
}

func TestTakesOverFromMqttDB(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		must(t, os.CopyFS(s.Dir, os.DirFS("../testdata/sample-data")))
		files := readTree(t, s.Dir)
		docs := filepath.Join(s.Dir, "$db.docs")
		must(t, os.Rename(docs, docs+".bak"))
		mentions(t, refusal(t, s), "$db.docs is missing", "$db.docs.bak")
		must(t, os.Rename(docs+".bak", docs))

		s.Start()
		retained := testbed.Retained(t, s.Addr, "$db/#")
		holds(t, retained, map[string]string{
			"$db/rev":                "12",
			"$db/doc/room/kitchen":   `{"type":"room","name":"Küche","floor":0,"_id":"room/kitchen","_rev":0}`,
			"$db/view/battery/low":   `{"_id":"battery/low","_rev":1,"result":["sensor/bedroom/window"],"length":1}`,
			"$db/view/count-by-type": `{"_id":"count-by-type","_rev":0,"result":{"gateway":1,"room":2,"light":2,"sensor":2,"scene":1}}`,
		})
		c := s.Connect("$db/#")
		c.Publish("$db/extend/sensor/kitchen/climate", `{"battery":5}`)
		c.Expect("$db/view/battery/low", `{"_id":"battery/low","_rev":2,"result":["sensor/kitchen/climate","sensor/bedroom/window"],"length":2}`)

		for topic := range retained {
			if id, isDoc := strings.CutPrefix(topic, "$db/doc/"); isDoc {
				c.Send("$db/set/"+id, "")
			}
		}
		c.Expect("$db/rev", "21")
		s.Restart()
		if left := testbed.Retained(t, s.Addr, "$db/doc/#"); len(left) > 0 {
			t.Errorf("deleted documents are back: %v", left)
		}
		s.Stop()
		holds(t, readTree(t, s.Dir), files)
	}, testbed.Tuned)
}
