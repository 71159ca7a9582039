package mqttapi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/listeners"
	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/db"
	"mqttdb/internal/child"
	"mqttdb/internal/testbed"
)

const increment = `{"method":"inc","prop":"n","val":1}`

// awaitBytes waits until something has gone into one direction of a link since it had carried that many.
func awaitBytes(t *testing.T, d *child.Direction, since int64) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if d.Bytes.Load() == since {
			return os.ErrNotExist
		}
		return nil
	})
}

// expectCount holds the document "count" to n, after all that the broker has queued.
func expectCount(t *testing.T, s *server, n int) {
	t.Helper()
	c := s.connect("res/count")
	defer c.Close()
	c.Publish("$db/req/count", `{"op":"get","id":"count"}`)
	if got := c.Next("$db/res/count").Payload; !strings.Contains(got, fmt.Sprintf(`{"n":%d,`, n)) {
		t.Errorf("got %s, want n to be %d", got, n)
	}
}

func TestReconcilePublishesOnlyTheDifference(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	s.store(`{"k":"stays"}`, "same", "changed", "tampered")
	s.store(`{"k":"goes"}`, "deleted")
	s.define("kept", `{"map":"emit(this.k, 1)","reduce":"_count"}`)
	s.define("dropped", `{"map":"emit('k', 1)","reduce":"_count"}`)
	s.start().stop()

	s.store(`{"k":"stays","n":1}`, "changed", "new")
	s.store("", "deleted")
	s.define("dropped", "")
	c := s.connect()
	for _, subtopic := range []string{"doc/tampered", "doc/foreign", "view/foreign", "group/foreign/k"} {
		c.PublishRetained("$db/"+subtopic, `{"by":"somebody"}`)
	}
	c.Subscribe("$db/#")
	s.start()
	c.Expect("$db/connected", "2")

	got := live(c)
	slices.Sort(got[1 : len(got)-2])
	expectLines(t, got, []string{
		"connected 1",
		"doc/changed {…", "doc/deleted", "doc/new {…", `doc/tampered {"k":"stays",…`,
		"group/dropped/k", "group/kept/goes", "group/kept/stays 4", "view/dropped", "view/kept {…",
		"rev 7", "connected 2",
	})
	s.awaitLog("documents=1 example=$db/doc/foreign")
}

// Such a broker drops part of a long replay, so a stale topic may be missing from it.
func TestReconcileOnAnUnconfiguredBroker(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	padded := `{"pad":"` + strings.Repeat("x", 3000) + `"}`
	for _, prefix := range numbered("", 4) {
		s.store(padded, numbered(prefix+"/", 800)...)
	}
	s.start().stop()
	for _, prefix := range numbered("", 4) {
		s.store("", prefix+"/0", prefix+"/799")
		s.store(`{}`, prefix+"/1", prefix+"/798")
	}
	c := s.connect()
	s.store(`{"n":0}`, "count")
	for range 100 { // more than it lets be in flight
		c.Publish("$db/prop/count", increment)
	}
	s.start()
	expectCount(t, s, 100)
	for _, prefix := range numbered("", 4) {
		s.expectAgreement(prefix + "/")
	}
	if log := s.log.String(); strings.Contains(log, "level=ERROR") || strings.Contains(log, "level=WARN") {
		t.Error("it complained")
	}
}

func TestBrokerRestart(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t)
	s := newServer(t, broker).start()
	s.store(`{"n":0}`, "count")
	s.api.Retain("archiver/x", "{}")
	broker.Stop()
	s.store(`{}`, "meanwhile")
	broker.Start()
	s.awaitReady()
	s.expectAgreement("")
	s.expectRetained("$db/archiver/#", map[string]string{"$db/archiver/x": "{}"})
	s.connect().Publish("$db/prop/count", increment)
	expectCount(t, s, 1)
}

func TestADeletionOutlastsTheLogUntilTheBrokerHasIt(t *testing.T) {
	t.Parallel()
	s := newServerWith(t, testbed.StartMosquitto(t), db.Options{LogAge: time.Millisecond})
	link := s.behindLink()
	s.store(`{}`, "deleted")
	s.start()
	ctx, cancel := context.WithCancel(t.Context())
	var upkeep sync.WaitGroup
	upkeep.Go(func() { s.db.Maintain(ctx) })
	defer upkeep.Wait()
	defer cancel()
	writeUntil := func(done func() bool) {
		testbed.Eventually(t, func() error {
			if s.store(fmt.Sprintf(`{"n":%d}`, s.db.Snapshot().Rev()), "other"); !done() {
				return errors.New("the log has not been trimmed")
			}
			return nil
		})
	}

	link.Up.Paused.Store(true)
	s.store("", "deleted")
	for range 2 { // the first trimming is over once the second has begun
		rev := s.db.Snapshot().Rev()
		writeUntil(func() bool { return s.db.LogStart() > rev })
	}
	c := s.connect("doc/deleted")
	link.Cut()
	c.Await("$db/doc/deleted", func(m testbed.Message) bool { return m.Payload == "" })
	writeUntil(func() bool { return !s.db.Snapshot().Deleted(db.Docs, "deleted") })
}

func TestRetainedCommandRunsOnce(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	s.store(`{"n":0}`, "count")
	s.start().connect().PublishRetained("$db/prop/count", increment)
	expectCount(t, s, 1)
	for range 22 { // copies that were not acknowledged would use up the messages in flight
		s.connect().PublishRetained("$db/set/"+fmt.Sprint(s.db.Snapshot().Rev()), `{}`)
		expectCount(t, s, 1)
	}
	s.stop()
	expectCount(t, s.start(), 1)
}

func TestRedeliveredCommandsRunOnce(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*server, *testbed.Link){
		"lost connection": func(_ *server, link *testbed.Link) { link.Cut() },
		"restart":         func(s *server, link *testbed.Link) { s.stop(); link.Cut(); s.launch() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t, testbed.StartMosquitto(t))
			link := s.behindLink()
			c := s.start().connect("connected")
			link.Up.Paused.Store(true)
			c.Publish("$db/prop/count", increment) // fails, and must not succeed the second time
			c.Publish("$db/set/count", `{"n":0}`)
			for range 5 {
				c.Publish("$db/prop/count", increment)
				c.Publish("$db/req/me", `{"op":"prop","id":"count",`+increment[1:])
			}
			s.awaitStored("count", `"n":10`)
			interrupt(s, link)
			c.Expect("$db/connected", "1")
			c.Expect("$db/connected", "2")
			s.expectAgreement("")
			expectCount(t, s, 10)
			testbed.Eventually(t, func() error {
				if n := s.db.Snapshot().Table("receipts").Len(); n > 0 {
					return fmt.Errorf("%d receipts are left", n)
				}
				return nil
			})
		})
	}
}

// A broker that has lost the session counts its packet ids from the start again.
// paho falls back to MQTT 3.1 whenever a connection fails before CONNACK, which then cannot tell of the session.
func TestRedeliveryAfterAFailedFirstTryRunsOnce(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	link := s.behindLink()
	var dials atomic.Int64
	s.dial = func() (net.Conn, error) {
		conn, err := net.Dial("tcp", link.Addr)
		if err == nil && dials.Add(1) == 2 {
			err = conn.Close()
		}
		return conn, err
	}
	s.store(`{"n":0}`, "count")
	c := s.start().connect()
	link.Up.Paused.Store(true)
	c.Publish("$db/prop/count", increment)
	s.awaitStored("count", `"n":1`)
	link.Cut()
	expectCount(t, s, 1)
}

func TestNewCommandWithAnOldPacketIDRuns(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t)
	s := newServer(t, broker)
	link := s.behindLink()
	s.store(`{"n":0}`, "count")
	s.start()
	link.Up.Paused.Store(true)
	s.connect().Publish("$db/prop/count", increment)
	s.awaitStored("count", `"n":1`)
	broker.Restart()
	link.Cut()
	s.awaitReady()
	s.expectAgreement("")

	link.Down.Paused.Store(true)
	carried := link.Down.Bytes.Load()
	s.connect().Publish("$db/prop/count", increment)
	awaitBytes(t, &link.Down, carried)
	link.Cut() // so it comes marked as a duplicate
	expectCount(t, s, 2)
}

func TestRefusedCommandsRunOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	s.store(`{"n":0}`, "count")
	c := s.start().connect("error/#", "doc/count", "res/#")
	c.Next("$db/doc/count")
	s.disk.full.Store(true)

	c.Publish("$db/req/me", `{"op":"prop","id":"count",`+increment[1:])
	if got := c.Next("$db/res/me").Payload; !strings.Contains(got, `"unavailable"`) {
		t.Errorf("got %s", got)
	}
	c.Publish("$db/set/count", `{"n":100}`)
	for range 30 {
		c.Publish("$db/prop/count", increment)
	}
	if got := c.Next("$db/error/set/count").Payload; !strings.Contains(got, `"unavailable"`) {
		t.Errorf("got %s", got)
	}
	for range 19 { // with the set, all that mosquitto lets be in flight
		c.Next("$db/error/prop/count")
	}
	s.disk.full.Store(false)
	expectCount(t, s, 130)
	c.Sync()
	if errors := slices.DeleteFunc(live(c), func(line string) bool { return !strings.HasPrefix(line, "error/") }); len(errors) != 20 {
		t.Errorf("%d errors for 20 refused commands", len(errors))
	}
}

func TestASmallWriteDoesNotOvertakeARefusedOne(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	s.disk.room = 500
	s.store(`{"n":0}`, "count")
	c := s.start().connect("error/#", "res/#")
	s.disk.full.Store(true)
	c.Publish("$db/set/count", fmt.Sprintf(`{"n":100,"pad":%q}`, strings.Join(numbered("", 1000), "")))
	c.Next("$db/error/set/count")
	c.Publish("$db/prop/count", increment)
	c.Publish("$db/req/me", `{"op":"get","id":"count"}`)
	if got := c.Next("$db/res/me").Payload; !strings.Contains(got, `"n":0`) {
		t.Errorf("got %s", got)
	}
	s.disk.full.Store(false)
	expectCount(t, s, 101)
}

func TestNothingIsAcknowledgedPastAFullWindow(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t, "max_inflight_messages 500"))
	s.store(`{"n":0}`, "count")
	c := s.start().connect("res/#")
	s.disk.full.Store(true)
	errors := s.connect("error/#")
	for range 20 {
		c.Publish("$db/prop/count", increment)
	}
	for range 20 {
		errors.Next("$db/error/prop/count")
	}
	c.Publish("$db/req/waits", `{"op":"get","id":"count"}`)
	c.Paho.Publish("$db/req/passes", 0, false, `{"op":"get","id":"count"}`)
	c.Next("$db/res/passes")
	s.disk.full.Store(false)
	if got := c.Next("$db/res/waits").Payload; !strings.Contains(got, `"n":20`) {
		t.Errorf("got %s", got)
	}
}

func TestStalledBrokerDoesNotHoldUpTheDatabase(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	link := s.behindLink()
	s.store(`{"pad":"`+strings.Repeat("x", 1<<20)+`"}`, "big")
	s.store(`{}`, "deleted")
	c := s.start().connect("connected")
	link.Up.Paused.Store(true)
	for _, wave := range numbered("wave", 2) { // the sender is stuck with the first, and the second piles up
		for range 70 {
			c.Paho.Publish("$db/get/doc/big", 0, false, "")
		}
		c.Paho.Publish("$db/set/"+wave, 0, false, "{}")
		s.awaitStored(wave, wave)
	}
	s.store("", "deleted")
	s.store("", "big")
	link.Up.Paused.Store(false)
	s.awaitLog("fallen far behind")
	c.Expect("$db/connected", "1")
	c.Expect("$db/connected", "2")
	s.expectAgreement("")
}

// The broker's acknowledgements queue up behind the flood, and the database needs them to go on.
func TestFloodIsStoredAndPublished(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t, testbed.Tuned))
	link := s.behindLink()
	c := s.start().connect("rev", "connected")
	link.Down.Paused.Store(true)
	const count = 10_000
	var sent mqtt.Token
	for _, id := range numbered("", count) {
		sent = c.Paho.Publish("$db/set/"+id, 0, false, "{}")
	}
	sent.Wait()
	c.Sync()
	link.Down.Paused.Store(false)
	c.Expect("$db/rev", fmt.Sprint(count))
	if lines := live(c); slices.Contains(lines, "connected 1") {
		t.Error("it started again")
	}
}

func TestTopicsTooDeepForTheBrokerAreLeftOut(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	s.store(`{}`, strings.Repeat("a/", 300))
	s.store(`{"n":0}`, "count")
	c := s.start().connect("connected")
	c.Publish("$db/set"+strings.Repeat("/a", 199), "its error is one level too deep")
	expectCount(t, s, 0)
	expectLines(t, live(c), nil)
}

func TestBrokerThatDiscardsOurTopicsIsNoticed(t *testing.T) {
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "acl")
	must(t, os.WriteFile(rules, []byte("topic readwrite #\n"), 0o600)) // # leaves out $db
	s := newServer(t, testbed.StartMosquitto(t, "acl_file "+rules))
	s.launch()
	s.awaitLog("choose a --name without it")
}

// noDollar is a broker's hook that refuses topics which begin with $.
type noDollar struct{ mochi.HookBase }

func (*noDollar) Provides(event byte) bool {
	return event == mochi.OnConnectAuthenticate || event == mochi.OnACLCheck
}

func (*noDollar) OnConnectAuthenticate(*mochi.Client, packets.Packet) bool { return true }

func (*noDollar) OnACLCheck(_ *mochi.Client, topic string, write bool) bool {
	return write || !strings.HasPrefix(topic, "$")
}

func TestBrokerThatRefusesOurSubscriptionsIsNoticed(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil)
	broker := mochi.New(&mochi.Options{Logger: slog.New(slog.DiscardHandler)})
	must(t, broker.AddHook(&noDollar{}, nil))
	must(t, broker.AddListener(listeners.NewTCP(listeners.Config{ID: "tcp", Address: s.addr})))
	must(t, broker.Serve())
	defer func() { must(t, broker.Close()) }()
	s.url = s.addr
	s.launch()
	defer s.stop()
	s.awaitLog("refused the subscription to $db/set/#; some brokers refuse topics that begin with $: choose a --name")
}

func TestDoesNotHearItself(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	link := s.behindLink()
	s.store(`{"n":0}`, "count")
	s.start()
	before := link.Down.Bytes.Load()
	s.store(`{"pad":"`+strings.Repeat("x", 10_000)+`"}`, "big")
	expectCount(t, s, 0)
	expectCount(t, s, 0) // this one follows whatever the broker has sent back
	if heard := link.Down.Bytes.Load() - before; heard > 1000 {
		t.Errorf("the broker sent %d bytes", heard)
	}
}

func TestStopsInAnyState(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t)
	s := newServer(t, broker)
	link := s.behindLink()

	link.Down.Paused.Store(true)
	s.launch()
	awaitBytes(t, &link.Down, 0)
	s.stop() // while connecting
	link.Cut()

	c := s.start().connect("connected")
	link.Down.Paused.Store(true)
	s.stop() // on a silent link
	c.Expect("$db/connected", "0")
	link.Cut()

	s.start()
	broker.Stop()
	s.awaitLog("no connection to the broker")
	s.stop()
}

// The broker hangs up on each packet above its limit, and delivers the command that caused it again.
func TestMessagesTooLargeForTheBrokerAreLeftOut(t *testing.T) {
	t.Parallel()
	padded := func(size int) string { return `{"pad":"` + strings.Repeat("x", size) + `"}` }
	s := newServer(t, testbed.StartMosquitto(t, "max_packet_size 100000"))
	s.store(padded(90_000), "fits/1")
	s.store(padded(200_000), "large")
	s.store(padded(95_000), "fits/2")
	s.store(`{"n":0}`, "count")
	s.start().awaitLog("topic=$db/doc/large")
	s.expectAgreement("fits/")

	s.store(padded(60_000), "half/1", "half/2")
	s.connect().Publish("$db/req/me", `{"op":"batch","ops":[{"op":"get","id":"half/1"},{"op":"get","id":"half/2"}]}`)
	s.awaitLog("topic=$db/res/me")
	s.connect().Publish("$db/get/doc/large", "")
	s.store(padded(99_000), "fits/3")
	s.awaitReady()
	expectCount(t, s, 0)
	s.expectAgreement("fits/")
}

// mute is a connection that carries nothing after the first refusal.
type mute struct {
	net.Conn
	muted bool
}

func (m *mute) Write(p []byte) (int, error) {
	if m.muted {
		return len(p), nil
	}
	end := len(p)
	if at := bytes.Index(p, []byte(`"unavailable"`)); at >= 0 {
		end, m.muted = at+bytes.IndexByte(p[at:], '}')+1, true
	}
	_, err := m.Conn.Write(p[:end])
	return len(p), err
}

func TestARefusedRequestIsNotDeliveredAgain(t *testing.T) {
	t.Parallel()
	s := newServer(t, testbed.StartMosquitto(t))
	link := s.behindLink()
	s.dial = func() (net.Conn, error) {
		conn, err := net.Dial("tcp", link.Addr)
		return &mute{Conn: conn}, err
	}
	s.store(`{"n":0}`, "count")
	c := s.start().connect("res/#")
	s.disk.full.Store(true)
	c.Publish("$db/req/me", `{"op":"set","id":"count","doc":{"n":1}}`)
	c.Next("$db/res/me")
	s.disk.full.Store(false)
	link.Cut()
	expectCount(t, s, 0)
}
