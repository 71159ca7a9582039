package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/tidwall/gjson"

	"mqttdb/internal/linear"
	"mqttdb/internal/testbed"
)

var moreFaults = flag.Int("faults", 0, "how many random faults a cluster meets after one of each kind")

var faults = []struct {
	name  string
	cause func(c *cluster, leader *node, meanwhile func())
}{
	{"kill the leader", func(c *cluster, leader *node, meanwhile func()) {
		leader.Kill()
		c.awaitLeader(c.except(leader))
		meanwhile()
		c.launch(leader)
	}},
	{"pause the leader", func(c *cluster, leader *node, meanwhile func()) {
		must(c.t, syscall.Kill(leader.Pid(), syscall.SIGSTOP))
		c.awaitLeader(c.except(leader))
		meanwhile()
		must(c.t, syscall.Kill(leader.Pid(), syscall.SIGCONT))
	}},
	{"kill a member of etcd", func(c *cluster, _ *node, meanwhile func()) {
		member := c.etcd.Members[rand.IntN(len(c.etcd.Members))]
		member.End(os.Kill)
		meanwhile()
		must(c.t, member.Start())
		must(c.t, member.Await(member.Healthy))
	}},
	{"cut the leader off", func(c *cluster, leader *node, meanwhile func()) {
		leader.cutOff()
		c.awaitLeader(c.except(leader))
		meanwhile()
		if !leader.External {
			leader.Connect("$db/connected").Expect("$db/connected", "1")
			leader.await(c.t, `{"op":"set","id":"never","doc":{"n":1}}`, "error", "unavailable")
		}
		leader.reconnect()
	}},
	{"stop the leader", func(c *cluster, leader *node, meanwhile func()) {
		leader.Stop()
		meanwhile()
		c.launch(leader)
	}},
}

func TestClusterSurvivesFaults(t *testing.T) {
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		c := startCluster(t, 3, 3, broker)
		c.nodes[0].await(t, `{"op":"define","id":"sum","query":{"map":"emit(this._id, this.n)","reduce":"_sum"}}`, "ok", "true")
		watchers := c.watchView("sum")
		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		history := c.startRequests(ctx, &load)
		increments := c.startIncrements(ctx, &load)

		for i := range len(faults) + *moreFaults {
			if i >= len(faults) {
				i = rand.IntN(len(faults))
			}
			leader, began := c.awaitWhole(), time.Now()
			faults[i].cause(c, leader, func() { awaitMore(t, history, 50) })
			c.awaitWhole()
			awaitMore(t, history, 50)
			t.Logf("%s (%s): %.1f s", faults[i].name, leader.name, time.Since(began).Seconds())
		}
		stop()
		load.Wait()
		if err := history.Check(); err != nil {
			t.Error(err)
		}
		if broker != nil {
			c.nodes[0].await(t, `{"op":"get","id":"counter"}`, "doc.n", strconv.Itoa(*increments))
		} else {
			c.nodes[0].await(t, `{"op":"get","id":"never"}`, "error", "not_found")
		}
		testbed.Eventually(t, c.agrees)
		for _, w := range watchers {
			checkRevs(t, w.Messages())
		}
		t.Logf("%d requests, %d increments", history.Len(), *increments)
	}, testbed.Tuned)
}

// startRequests runs clients that move from node to node.
func (c *cluster) startRequests(ctx context.Context, load *sync.WaitGroup) *linear.History {
	history, seed := new(linear.History), rand.Uint64()
	for number := range 5 {
		load.Go(func() {
			asker := testbed.Asker{Addr: c.anyAddr, Path: fmt.Sprint("client", number)}
			defer asker.Close()
			ask := func(request string) (string, bool) {
				if time.Sleep(10 * time.Millisecond); rand.IntN(10) == 0 {
					asker.Close()
				}
				return asker.Ask(request)
			}
			if err := history.Client(number, seed, ask, ctx.Done()); err != nil {
				c.t.Error(err)
			}
		})
	}
	return history
}

// startIncrements sends commands without a key to an outside broker, and counts them. Each must take effect once.
func (c *cluster) startIncrements(ctx context.Context, load *sync.WaitGroup) (count *int) {
	count = new(int)
	if !c.nodes[0].External {
		return count
	}
	client := c.nodes[0].Connect()
	client.Publish("$db/set/counter", `{"n":0}`)
	load.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if sent := client.Send("$db/prop/counter", increment); sent.Wait() && sent.Error() != nil {
				c.t.Error(sent.Error())
				return
			}
			*count++
		}
	})
	return count
}

// watchView returns a subscriber on each node's broker, which comes back after a restart.
func (c *cluster) watchView(id string) (watchers []*testbed.Client) {
	for _, n := range c.nodes {
		watchers = append(watchers, testbed.Connect(c.t, n.Addr, func(o *mqtt.ClientOptions) {
			o.SetAutoReconnect(true).SetMaxReconnectInterval(200 * time.Millisecond)
			o.SetOnConnectHandler(func(client mqtt.Client) { client.Subscribe("$db/view/"+id, 0, nil) })
		}))
	}
	return watchers
}

func checkRevs(t *testing.T, views []testbed.Message) {
	if len(views) < 10 {
		t.Errorf("the view was published only %d times", len(views))
	}
	for i := 1; i < len(views); i++ {
		before, after := views[i-1].Payload, views[i].Payload
		if gjson.Get(after, "_rev").Int() <= gjson.Get(before, "_rev").Int() && after != before {
			t.Errorf("%s came after %s", after, before)
		}
	}
}

// agrees fails unless each broker has retained just the stored documents, and the view that follows from them.
func (c *cluster) agrees() error {
	list := c.nodes[0].ask(`{"op":"list","limit":100}`)
	if !list.Get("ok").Bool() {
		return fmt.Errorf("no list: %s", list.Raw)
	}
	want := map[string]string{"$db/connected": "2", "$db/rev": list.Get("rev").Raw}
	var sums []string
	for _, doc := range list.Get("docs").Array() {
		id := doc.Get("_id").Str
		want["$db/doc/"+id] = doc.Raw
		want["$db/group/sum/"+strings.ReplaceAll(id, "/", "%2F")] = doc.Get("n").Raw
		sums = append(sums, fmt.Sprintf(`{"key":%q,"value":%s}`, id, doc.Get("n").Raw))
	}
	want["$db/view/sum"] = "[" + strings.Join(sums, ",") + "]"
	for _, n := range c.nodes {
		got := testbed.Retained(c.t, n.Addr, "$db/#")
		if got["$db/view/sum"] = outcome(got["$db/view/sum"]); !maps.Equal(got, want) {
			return fmt.Errorf("%s has retained\n%v, want\n%v", n.name, got, want)
		}
	}
	status := c.nodes[0].ask(`{"op":"status"}`)
	if revs := status.Get("cluster.nodes.#(rev==" + list.Get("rev").Raw + ")#"); len(revs.Array()) != len(c.nodes) {
		return fmt.Errorf("not all nodes are at rev %s: %s", list.Get("rev"), status.Get("cluster"))
	}
	return nil
}
