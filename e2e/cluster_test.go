package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mqttdb/internal/child"
	"mqttdb/internal/testbed"
)

// cluster is nodes of the real binary on a real etcd.
type cluster struct {
	t     *testing.T
	etcd  *child.Etcd
	nodes []*node
}

// node reaches each member of etcd through a link of its own.
type node struct {
	*testbed.Server
	name  string
	links []*testbed.Link
}

// startCluster gives the nodes embedded brokers if broker is nil.
func startCluster(t *testing.T, members, nodes int, broker *testbed.Mosquitto, args ...string) *cluster {
	c := &cluster{t: t, etcd: testbed.StartEtcd(t, members)}
	for i := range nodes {
		n := &node{name: fmt.Sprint("node", i)}
		var urls []string
		for _, member := range c.etcd.Members {
			link := testbed.StartLink(t, member.Addr)
			n.links, urls = append(n.links, link), append(urls, link.Addr)
		}
		n.Server = testbed.NewServer(t, broker, append([]string{"--etcd", strings.Join(urls, ","), "--node", n.name}, args...)...)
		c.nodes = append(c.nodes, n)
		c.launch(n)
	}
	c.awaitWhole()
	return c
}

// launch does not wait for connected, which a standby does not publish.
func (c *cluster) launch(n *node) { n.Process = testbed.Start(c.t, n.Command()) }

func (n *node) cutOff() {
	for _, link := range n.links {
		link.Up.Paused.Store(true)
		link.Down.Paused.Store(true)
	}
}

// reconnect delivers late what has waited on the links.
func (n *node) reconnect() {
	for _, link := range n.links {
		link.Up.Paused.Store(false)
		link.Down.Paused.Store(false)
	}
}

// ask returns the reply of the node, or of the leader on an outside broker. Without one it is empty.
func (n *node) ask(request string) gjson.Result {
	asker := testbed.Asker{Addr: func() string { return n.Addr }, Path: "test"}
	defer asker.Close()
	reply, _ := asker.Ask(request)
	return gjson.Parse(reply)
}

// await repeats a request until its reply has that value at path.
func (n *node) await(t *testing.T, request, path, want string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if reply := n.ask(request); reply.Get(path).String() != want {
			return fmt.Errorf("%s: %s should be %s in %.500s", n.name, path, want, reply.Raw)
		}
		return nil
	})
}

func (c *cluster) except(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

// awaitLeader returns it once each of the nodes serves and knows just these.
func (c *cluster) awaitLeader(nodes []*node) (leader *node) {
	c.t.Helper()
	testbed.Eventually(c.t, func() error {
		for _, n := range nodes {
			status := n.ask(`{"op":"status"}`)
			i := slices.IndexFunc(nodes, func(n *node) bool { return n.name == status.Get("cluster.leader").Str })
			if i < 0 || status.Get("cluster.nodes.#").Int() != int64(len(nodes)) || !status.Get("ready").Bool() {
				return errors.New(n.name + " says " + status.Raw)
			}
			leader = nodes[i]
		}
		return nil
	})
	return leader
}

func (c *cluster) awaitWhole() (leader *node) {
	c.t.Helper()
	return c.awaitLeader(c.nodes)
}

func (c *cluster) anyAddr() string { return c.nodes[rand.IntN(len(c.nodes))].Addr }
