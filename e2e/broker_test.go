package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"mqttdb/internal/testbed"
)

func TestHearsAgainAfterTheBrokerForgetsEverything(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t)
	s := testbed.StartServer(t, broker)
	c := s.Connect("$db/#")
	c.Publish("$db/set/lamp", `{"on":true}`)
	c.Publish("$db/set/door", `{}`)
	c.Publish("$db/query/ids", `{"map":"emit(this._id)"}`)
	awaitResult(c, "ids", `["lamp","door"]`)
	view := c.Latest()["$db/view/ids"]

	broker.Restart()
	c = s.Connect("$db/#")
	c.Expect("$db/connected", "2")
	c.Publish("$db/extend/lamp", `{"level":3}`)
	c.Expect("$db/rev", "3")
	holds(t, testbed.Retained(t, s.Addr, "$db/#"), map[string]string{
		"$db/doc/lamp": `{"on":true,"level":3,"_id":"lamp","_rev":1}`,
		"$db/doc/door": `{"_id":"door","_rev":0}`,
		"$db/view/ids": view,
	})
}

// burst sends, without waiting, that many new documents, each followed by a step of the
// document "counter". That one shows a command which is lost or runs twice.
// It gives sent the token of each new document.
func burst(c *testbed.Client, count int, sent func(mqtt.Token)) {
	c.Send("$db/set/counter", `{"n":0}`)
	for i := range count {
		sent(c.Send(fmt.Sprint("$db/set/n/", i), `{}`))
		c.Send("$db/prop/counter", `{"method":"inc","prop":"n","val":1}`)
	}
}

func requireBurst(t *testing.T, s *testbed.Server, c *testbed.Client, count int) {
	t.Helper()
	settle(c)
	want := map[string]string{"$db/doc/counter": fmt.Sprintf(`{"n":%d,"_id":"counter","_rev":%[1]d}`, count)}
	for i := range count {
		want[fmt.Sprint("$db/doc/n/", i)] = fmt.Sprintf(`{"_id":"n/%d","_rev":0}`, i)
	}
	holds(t, c.Latest(), want)
	holds(t, testbed.Retained(t, s.Addr, "$db/doc/#"), want)
}

// connectedSince returns the payloads of connected that c got after it subscribed.
func connectedSince(c *testbed.Client) (states string) {
	for _, m := range c.Messages() {
		if m.Topic == "$db/connected" && !m.Retained {
			states += m.Payload
		}
	}
	return states
}

func TestABurstIsStoredWithoutADisconnect(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		s.Start()
		c := s.Connect("$db/doc/#", "$db/connected")
		burst(c, 2500, func(mqtt.Token) {})
		requireBurst(t, s, c, 2500)
		if states := connectedSince(c); states != "" {
			t.Errorf("connected went through %s", states)
		}
	}, testbed.Tuned)
}

func TestComesBackWhenItsLinkIsCutInABurst(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t, testbed.Tuned)
	s := testbed.NewServer(t, broker)
	cmd := s.Command()
	cmd.Args[slices.Index(cmd.Args, broker.URL())] = "mqtt://" + faultyLink(t, broker.Addr, 100_000) // about half of the burst
	s.StartCommand(cmd)

	c := s.Connect("$db/doc/#", "$db/connected")
	burst(c, 2500, func(mqtt.Token) {})
	c.Await("$db/connected", func(m testbed.Message) bool { return !m.Retained && m.Payload == "2" })
	requireBurst(t, s, c, 2500)
	s.Stop()
}

const manyDocuments = 20_000

// startWithMany starts s on dev/0 to dev/19999, which come quickest from a file of mqttDB.
func startWithMany(t *testing.T, s *testbed.Server) {
	entries := make([]string, manyDocuments)
	for i := range entries {
		entries[i] = fmt.Sprintf(`"dev/%d":{"note":"%0400d","_rev":0}`, i, 0) // together more than a socket buffers
	}
	must(t, os.WriteFile(filepath.Join(s.Dir, "$db.docs"), []byte(`{"db":{`+strings.Join(entries, ",")+`}}`), 0o600))
	s.Start()
}

func TestASlowSubscriberGetsEveryRetainedDocument(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		startWithMany(t, s)
		for qos := range byte(2) {
			seen := map[string]bool{}
			var count atomic.Int64
			s.Connect().Paho.Subscribe("$db/doc/#", qos, func(_ mqtt.Client, m mqtt.Message) {
				if len(seen)%5000 == 0 {
					time.Sleep(300 * time.Millisecond)
				}
				seen[m.Topic()] = true
				count.Store(int64(len(seen)))
			})
			testbed.Eventually(t, func() error {
				if n := count.Load(); n != manyDocuments {
					return fmt.Errorf("%d documents at QoS %d", n, qos)
				}
				return nil
			})
		}
	}, testbed.Tuned)
}

func TestEveryDocumentCanBeReadThroughADefaultMosquitto(t *testing.T) {
	t.Parallel()
	s := testbed.NewServer(t, testbed.StartMosquitto(t))
	startWithMany(t, s)
	c := s.Connect("$db/doc/dev/19999")
	c.Publish("$db/get/doc/dev/19999", "")
	for _, retained := range []bool{true, false} {
		if m := c.Next("$db/doc/dev/19999"); m.Retained != retained || !strings.Contains(m.Payload, `"_id":"dev/19999"`) {
			t.Errorf("got %+v", m)
		}
	}
}

// A broker tells an MQTT 5 subscriber how long a message has left, so no day need pass.
func TestRetainedMessagesDoNotExpire(t *testing.T) {
	pub, sub := testbed.Need(t, "mosquitto_pub"), testbed.Need(t, "mosquitto_sub")
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		s.Start()
		c := s.Connect("$db/#")
		c.Publish("$db/set/site", `{"name":"barn"}`)
		c.Publish("$db/query/names", `{"map":"emit(this.name)"}`)
		c.PublishRetained("other", "kept")
		awaitResult(c, "names", `["barn"]`)
		run := func(program, topic string, args ...string) string {
			p := testbed.Start(t, exec.Command(program, append(args, "-V", "5", "-q", "1", "-L", "mqtt://"+s.Addr+"/"+topic)...))
			if p.Wait() != 0 {
				t.Fatalf("%s on %s failed", program, topic)
			}
			return strings.TrimSpace(p.Log())
		}
		run(pub, "control", "-r", "-m", "x", "-D", "publish", "message-expiry-interval", "3600")
		for _, topic := range []string{"control", "$db/doc/site", "$db/view/names", "$db/rev", "$db/connected", "other"} {
			if left := run(sub, topic, "-C", "1", "-F", "%E"); (left != "") != (topic == "control") {
				t.Errorf("%s expires in %q seconds", topic, left)
			}
		}
	})
}
