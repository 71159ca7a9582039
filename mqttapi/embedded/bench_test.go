package embedded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"mqttdb/internal/testbed"
)

// These benchmarks run the real binary. Each takes turns between the two things that it compares.

const reading = `{"type":"sensor","room":"hall","firmware":"2.14.7","battery":80,"state":{"on":true,"watts":12,"temperature":21.5},"seen":%d}`

var readings int

// write sends documents without waiting, each of them a change.
func (c *client) write(topic string, count int) {
	var out []byte
	for range count {
		readings++
		d := delivery{message: &message{Topic: topic, Payload: blob(fmt.Sprintf(reading, readings))}}
		out = append(d.appendHeader(out, c.version, false), d.message.Payload...)
	}
	c.raw(out...)
}

// skip reads packets at little cost, as it shares the cores with the server.
func (c *client) skip(count int) {
	_ = c.conn.SetReadDeadline(time.Now().Add(testbed.Patience))
	for range count {
		_, _ = c.in.ReadByte()
		size, err := binary.ReadUvarint(c.in)
		if err == nil {
			_, err = c.in.Discard(int(size))
		}
		if err != nil {
			c.t.Fatal(err)
		}
	}
}

func subscribers(b *testing.B, addr string, count int, filter func(int) string) (clients []*client) {
	for i := range count {
		clients = append(clients, dial(b, addr).hello().subscribe(filter(i), 0))
	}
	return clients
}

// compare reports the median time of each job, and that of the second over that of the first.
func compare(b *testing.B, names [2]string, jobs ...func(round int)) {
	var times [2][]time.Duration
	for round := 0; b.Loop(); round++ {
		for i, job := range jobs {
			start := time.Now()
			job(round)
			times[i] = append(times[i], time.Since(start))
		}
	}
	var medians [2]float64
	for i, name := range names {
		slices.Sort(times[i])
		medians[i] = times[i][len(times[i])/2].Seconds() * 1000
		b.ReportMetric(medians[i], name+"-ms")
	}
	b.ReportMetric(medians[1]/medians[0], "ratio")
	b.ReportMetric(0, "ns/op")
}

func residentKB(b *testing.B, s *testbed.Server) (kb float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	if err != nil {
		b.Skip("this needs Linux")
	}
	_, rest, _ := bytes.Cut(status, []byte("VmRSS:"))
	_, err = fmt.Sscan(string(rest), &kb)
	must(b, err)
	return kb
}

// BenchmarkManyClients times one write until its writer sees it, with one client and with 5,000.
func BenchmarkManyClients(b *testing.B) {
	var perClient float64
	fleet := func(size int) func(int) {
		server := testbed.StartServer(b, nil)
		before := residentKB(b, server)
		clients := subscribers(b, server.Addr, size, func(i int) string { return fmt.Sprint("$db/doc/", i) })
		perClient = (residentKB(b, server) - before) / float64(size)
		return func(round int) {
			i := round % size
			clients[i].write(fmt.Sprint("$db/set/", i), 1)
			clients[i].skip(1)
		}
	}
	compare(b, [2]string{"alone", "5000"}, fleet(1), fleet(5000))
	b.ReportMetric(perClient, "kB/client")
}

// BenchmarkFanOut times one change until 1,000 subscribers have it. Mosquitto only passes it on; we sync it first.
func BenchmarkFanOut(b *testing.B) {
	fanOut := func(addr, topic string) func(int) {
		clients := subscribers(b, addr, 1000, func(int) string { return "$db/doc/a" })
		writer := dial(b, addr).hello()
		return func(int) {
			writer.write(topic, 1)
			for _, c := range clients {
				c.skip(1)
			}
		}
	}
	compare(b, [2]string{"mosquitto", "mqttdb"},
		fanOut(testbed.StartMosquitto(b, testbed.Tuned).Addr, "$db/doc/a"), fanOut(testbed.StartServer(b, nil).Addr, "$db/set/a"))
}

// BenchmarkAccessRules times 2,000 writes without users, and by a user whom only the last of ten rules allows them.
func BenchmarkAccessRules(b *testing.B) {
	rules := "[" + strings.Repeat("site/+/other/#, ", 9) + `"site/+/{user}/#"]`
	users := newUsers(b, "users: {lamp: {password: HASH, read: "+rules+", write: "+rules+"}}")
	writes := func(addr string) func(int) {
		c := dial(b, addr).hello(users.as("lamp")).subscribe("$db/doc/#", 0)
		return func(round int) {
			const window = 250
			for i := range 8 {
				if c.write(fmt.Sprintf("$db/set/site/%d/lamp/%d", i, round%100), window); i > 0 {
					c.skip(window)
				}
			}
			c.skip(window)
		}
	}
	guarded := testbed.NewServer(b, nil, "--users", users.path)
	guarded.Process = testbed.Start(b, guarded.Command())
	must(b, guarded.AwaitListener(guarded.Addr))
	compare(b, [2]string{"open", "rules"}, writes(testbed.StartServer(b, nil).Addr), writes(guarded.Addr))
}
