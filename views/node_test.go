package views

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"mqttdb/db"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/testbed"
)

// BenchmarkBesideNode prints how long each of userScripts takes here and on Node.js:
//
//	go test ./views -run '^$' -bench BesideNode -benchtime 1x
//
// Our times run from the request until the view is published, so they include a sync to disk.
// Those of Node.js are a complete run over parsed documents with JSON.stringify, and no more.
// An update is the mean over writes that each replace a device, whether the view changes or not.
func BenchmarkBesideNode(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			c := newContest(b, count, 20)
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
			fmt.Fprintf(table, "\n| %d documents, ms\t| Tier\t| Incremental\t| Build\t| Node.js\t| Update\t| Node.js\t|\n|%s\n", count, strings.Repeat(" ---\t|", 7))
			for _, script := range userScripts {
				ours, node, status := c.run(script.name, script.spec)
				fmt.Fprintf(table, "| %s\t| %v\t| %v\t| %.1f\t| %.1f\t| %.1f\t| %.1f\t|\n", script.name, status.Tier, status.Incremental,
					ours.Build.Seconds()*1e3, node.Build.Seconds()*1e3, ours.Update.Seconds()*1e3, node.Update.Seconds()*1e3)
			}
			_ = table.Flush()
		})
	}
}

func TestUserScriptsAgreeWithNode(t *testing.T) {
	c := newContest(t, 400, 2)
	for _, script := range userScripts {
		c.run(script.name, script.spec)
	}
}

// contest runs scripts here and on Node.js, over the same documents and writes.
type contest struct {
	*rig
	node   string
	random *rand.Rand
	writes int
}

// outing is what one side made of one script.
type outing struct {
	First, Last   string // the result after the build, and after the writes
	Build, Update time.Duration
}

func newContest(t testing.TB, count, writes int) *contest {
	c := &contest{node: testbed.Need(t, "node"), rig: newRig(t, Options{}), random: rand.New(rand.NewPCG(1, 2)), writes: writes}
	c.fill(count, func(i int) string { return userDocument(c.random, i) })
	return c
}

func (c *contest) run(name string, q spec) (ours, node outing, status Status) {
	before := c.db.Snapshot().Docs()
	start := time.Now()
	c.define("v", q)
	ours.Build, ours.First = c.settle(start)
	var writes []*db.Record
	for range c.writes {
		i := userRooms + c.random.IntN(before.Len()-userRooms)
		id, doc := fmt.Sprint("d/", i), userDocument(c.random, i)
		time.Sleep(transfer(len(ours.First))) // the pause that spares the broker is no part of a lone write
		start = time.Now()
		c.set(id, doc)
		took, outcome := c.settle(start)
		ours.Update, ours.Last = ours.Update+took/time.Duration(c.writes), outcome
		writes = append(writes, c.db.Snapshot().Docs().Get(id))
	}
	status = c.status("v")
	c.define("v", spec{})

	node = c.runNode(q, before, writes)
	for _, pair := range [][2]string{{ours.First, node.First}, {ours.Last, node.Last}} {
		if want, err := jsondoc.Normalize([]byte(pair[1])); err != nil || pair[0] != want || len(want) <= len("[]") {
			c.t.Errorf("%s: got %.200s, and from Node.js %.200s", name, pair[0], pair[1])
		}
	}
	return ours, node, status
}

// settle waits for the view to be current.
func (c *contest) settle(start time.Time) (took time.Duration, outcome string) {
	payload, err := c.Await(context.Background(), "v")
	if took = time.Since(start); err != nil {
		c.t.Fatal(err)
	}
	return took, parse(c.t, payload).outcome()
}

func (c *contest) runNode(q spec, docs db.Table, writes []*db.Record) (node outing) {
	entry := func(r *db.Record) [2]any { return [2]any{r.ID, json.RawMessage(r.Value)} }
	job := struct {
		spec
		Docs   [][2]any `json:"docs"`
		Writes [][2]any `json:"writes"`
	}{spec: q}
	for doc := range docs.All() {
		job.Docs = append(job.Docs, entry(doc))
	}
	for _, doc := range writes {
		job.Writes = append(job.Writes, entry(doc))
	}
	input, _ := json.Marshal(job)
	command := exec.Command(c.node, "testdata/run.js")
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal(output, &node)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return node
}
