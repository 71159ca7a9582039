package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/tidwall/gjson"

	"mqttdb/internal/testbed"
)

const increment = `{"method":"inc","prop":"n","val":1}`

func runCommand(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	p := testbed.Start(t, testbed.Command(t, args...))
	if code := p.Wait(); code != wantCode {
		t.Fatalf("%s: exit code %d", args[0], code)
	}
	return p.Log()
}

func TestBackupMovesADatabaseIntoAClusterAndBack(t *testing.T) {
	t.Parallel()
	etcd, file := testbed.StartEtcd(t, 1).URLs()[0], filepath.Join(t.TempDir(), "backup")
	first, last := testbed.StartServer(t, nil), testbed.NewServer(t, nil)
	first.Connect().Publish("$db/req/x", `{"op":"schema","id":"s","filter":"#","schema":{"required":["n"]}}`)
	viewRev := int64(-1)
	use := func(s *testbed.Server, n int) {
		c := s.Connect("$db/view/v", "$db/error/#")
		c.Publish("$db/query/v", `{"map":"emit(this.n)"}`)
		c.Publish("$db/extend/a", `{"n":`+fmt.Sprint(n)+"}")
		c.Publish("$db/set/b", "{}")
		mentions(t, c.Next("$db/error/set/b").Payload, `"schema"`)
		awaitResult(c, "v", fmt.Sprint("[", n, "]"))
		retained := testbed.Retained(t, s.Addr, "$db/#")
		holds(t, retained, map[string]string{"$db/doc/a": fmt.Sprintf(`{"n":%d,"_id":"a","_rev":%d}`, n, n-1), "$db/rev": fmt.Sprint(n)})
		before := viewRev
		if viewRev = gjson.Get(retained["$db/view/v"], "_rev").Int(); viewRev <= before {
			t.Errorf("the view went from _rev %d to %d", before, viewRev)
		}
		runCommand(t, 0, "backup", file, "--url", s.Addr)
		s.Stop()
	}
	use(first, 1)
	runCommand(t, 0, "restore", file, "--etcd", etcd)
	node := testbed.StartServer(t, nil, "--etcd", etcd)
	mentions(t, runCommand(t, 1, "restore", file, "--etcd", etcd), "holds a database already")
	use(node, 2)
	runCommand(t, 0, "restore", file, "--data-dir", last.Dir)
	last.Start()
	use(last, 3)

	first.Args, node.Args = node.Args, nil
	mentions(t, refusal(t, first), "a database of its own", "backup")
	mentions(t, refusal(t, node), "node of a cluster", "--etcd")
}

func TestNodeTellsItsSessionsAndArchiverWhatTheyMissed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 2, nil)
	away, archive := c.except(c.awaitWhole())[0], t.TempDir()
	away.Args = append(away.Args, "--archive-dir", archive)
	away.Restart()
	persistent := func(o *mqtt.ClientOptions) { o.SetClientID("panel").SetCleanSession(false) }
	panel, writer := testbed.Connect(t, away.Addr, persistent).Subscribe("$db/doc/#"), c.except(away)[0].Connect()
	writer.Publish("$db/set/gone", "{}")
	panel.Next("$db/doc/gone")
	away.Stop()
	writer.Publish("$db/set/gone", "")
	writer.Publish("$db/set/new", `{"v":"missed"}`)
	away.Start()

	panel = testbed.Connect(t, away.Addr, persistent)
	panel.Expect("$db/doc/gone", "")
	mentions(t, panel.Next("$db/doc/new").Payload, "missed")
	testbed.Eventually(t, func() error {
		if files := fmt.Sprint(readTree(t, archive)); !strings.Contains(files, "missed") {
			return fmt.Errorf("the archive holds %s", files)
		}
		return nil
	})
}

func TestOutsideBrokerHearsOfQuorumButNotOfStandbys(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 2, testbed.StartMosquitto(t, testbed.Tuned))
	leader := c.awaitWhole()
	standby, web := c.except(leader)[0], testbed.FreeAddr(t)
	client := leader.Connect("$db/connected", "$db/doc/#", "$db/error/#")
	client.Publish("$db/set/a", `{"n":0}`)
	standby.Kill()
	_, port, _ := net.SplitHostPort(web)
	standby.Args = append(standby.Args, "--web-port", port)
	c.launch(standby)
	awaitPage(t, web, "/healthz", http.StatusOK)
	mentions(t, awaitPage(t, web, "/metrics", http.StatusOK), "mqttdb_cluster_quorum 1", `mqttdb_cluster_node_leader{node="`+leader.name+`"} 1`)
	if client.Sync(); slices.ContainsFunc(client.Messages(), func(m testbed.Message) bool { return m.Payload == "0" }) {
		t.Error("the standby has set connected to 0")
	}

	member := c.etcd.Members[0]
	member.End(os.Kill)
	client.Expect("$db/connected", "1")
	client.Publish("$db/prop/a", increment)
	mentions(t, client.Next("$db/error/prop/a").Payload, `"unavailable"`, "quorum")
	awaitPage(t, web, "/healthz", http.StatusServiceUnavailable)
	mentions(t, awaitPage(t, web, "/metrics", http.StatusOK), "mqttdb_cluster_quorum 0")

	must(t, member.Start())
	client.Expect("$db/connected", "2")
	client.Expect("$db/doc/a", `{"n":1,"_id":"a","_rev":1}`)
	c.awaitWhole().Kill()
	client.Publish("$db/prop/a", increment)
	client.Expect("$db/doc/a", `{"n":2,"_id":"a","_rev":2}`)
	leader.await(t, `{"op":"get","id":"a"}`, "doc.n", "2")
}

func awaitPage(t *testing.T, addr, path string, status int) (page string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		response, err := http.Get("http://" + addr + path)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if page = string(body); response.StatusCode != status {
			return fmt.Errorf("%s: %s", path, response.Status)
		}
		return err
	})
	return page
}

func TestAReleasedNodeReportsItsGap(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 2, nil, "--log-age", "1s")
	leader, etcd, archive := c.awaitWhole(), c.etcd.URLs()[0], t.TempDir()
	gone, writer := c.except(leader)[0], leader.Connect()
	gone.Args = append(gone.Args, "--archive-dir", archive)
	gone.Restart()
	writer.Publish("$db/set/a", `{"v":"archived"}`)
	leader.await(t, `{"op":"status"}`, "cluster.holds.0.rev", "1")
	mentions(t, runCommand(t, 1, "release", gone.name, "--etcd", etcd), "is running")
	gone.Stop()
	leader.await(t, `{"op":"status"}`, "cluster.holds.0.running", "false")
	writer.Publish("$db/set/a", `{"v":"skipped"}`)
	writer.Publish("$db/set/a", `{"v":"current"}`)
	writer.Publish("$db/set/b", "{}")

	mentions(t, runCommand(t, 0, "release", gone.name, "--etcd", etcd), gone.name, "up to rev 1")
	leader.await(t, `{"op":"changes","since":2}`, "error", "gone")
	mentions(t, runCommand(t, 0, "check", "--etcd", etcd), "sound", `"rev":4,"documents":2`)
	mentions(t, runCommand(t, 1, "check", "--etcd", etcd, "--name", "other"), "no database other")
	gone.Start()
	mentions(t, gone.Log(), "gap", "archivedRev=1", "databaseRev=4")
	testbed.Eventually(t, func() error {
		if files := fmt.Sprint(readTree(t, archive)); !strings.Contains(files, "current") {
			return fmt.Errorf("the archive holds %s", files)
		}
		return nil
	})
}
