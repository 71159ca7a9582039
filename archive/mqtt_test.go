package archive

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"mqttdb/archive/sink"
	"mqttdb/db"
	"mqttdb/internal/testbed"
)

func TestRetainedReplays(t *testing.T) {
	t.Parallel()
	for rule, replays := range map[string]int{RetainedChanged: 1, RetainedSkip: 0, RetainedKeep: 4} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			r, _, client := mqttRig(t)
			r.Source.Retained, r.Source.Meta = rule, true
			client.PublishRetained("in/meter", `{"watts":60}`)
			r.start()
			for marks := range uint64(4) {
				if marks > 0 {
					r.restart()
				}
				client.Publish("in/mark", "dull")
				r.await(func(s Status) bool { return s.Skipped == marks+1 })
			}
			client.PublishRetained("in/meter", `{"watts":60}`)
			for i, record := range r.expect(slices.Repeat([]string{`{"watts":60}`}, replays+1)...) {
				if *record.Meta != (sink.Meta{QoS: 1, Retained: i < replays}) {
					t.Errorf("record %d has %+v", i, record.Meta)
				}
			}
		})
	}
}

// A database publishes a document again for each get, and at each start.
func TestARevisionThatIsPublishedAgainIsArchivedOnce(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.Source.Topics = nil
	r.start()
	const first, second = `{"_id":"a","_rev":0}`, `{"_id":"a","_rev":1}`
	send(client, "$db/doc/a", first, first, "", "", first, second)
	r.expect(first, "", first, second)
}

func TestChangedReplayIsArchivedAlsoAfterTheSpoolHasMovedOn(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.Source.CleanSession, r.Source.SpoolMax = true, 4096
	client.PublishRetained("in/same", "1")
	r.start()
	want := []string{"1"}
	for range 3 {
		want = append(want, strings.Repeat("x", 2000))
		client.Publish("in/filler", want[1])
		r.expect(want...)
	}
	client.PublishRetained("in/other", "2")
	r.expect(append(want, "2")...)
	r.group.Stop()
	client.PublishRetained("in/other", "3")
	r.start()
	client.Publish("in/mark", "4")
	r.expect(append(want, "2", "3", "4")...)
}

func TestSessionOutlivesTheProcess(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	r.start()
	r.group.Stop()
	send(client, "in/a", numbers(5)...)
	r.start()
	if records := r.expect(numbers(5)...); records[0].Meta != nil || records[0].Own || records[0].Topic != "in/a" {
		t.Errorf("the first record is %+v", records[0])
	}
	ids := regexp.MustCompile(`as (mqttdb\w+) \(p\d, c0, k20`).FindAllString(broker.Log(), -1)
	if len(ids) != 2 || ids[0] != ids[1] || strings.Contains(r.log.String(), "lost the session") {
		t.Errorf("the broker saw %v in %s", ids, broker.Log())
	}
}

func TestCleanStartDropsTheSessionOnce(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	r.Source.CleanStart, r.Source.ClientID, r.Source.KeepAlive = true, "chosen", 7*time.Second
	r.start()
	r.group.Stop()
	client.Publish("in/a", "dropped")
	r.start()
	r.group.Stop()
	client.Publish("in/a", "kept")
	r.Source.CleanStart = false
	r.start()
	r.expect("kept")
	if !regexp.MustCompile(`as chosen \(p\d, c0, k7`).MatchString(broker.Log()) {
		t.Errorf("the broker's log is %s", broker.Log())
	}
}

func TestTopicsAloneDecide(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.start()
	r.Source.Topics = []string{"new/+", "new/#", "$db/#", "$share/g/shared"}
	r.restart()
	for _, topic := range []string{"in/old", "$db/archiver/a", "new/a", "$db/doc/x/y", "shared"} {
		client.Publish(topic, topic)
	}
	send(client, "new/a", "")
	send(client, "$db/doc/x/y", "")
	records := r.expect("new/a", "$db/doc/x/y", "shared", "")
	if records[0].ID != "" || records[3].ID != "x/y" || r.status().Skipped != 1 {
		t.Errorf("the records are %+v, the status %s", records, r.status().JSON())
	}
}

func TestOversizedPayloadIsADeadLetter(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.MaxPayload = 100_000
	r.start()
	largest := strings.Repeat("x", 100_000)
	send(client, "in/a", largest+"x", strings.Repeat("[", 90_000)+"bad", largest)
	r.expect(largest)
	letters := r.deadLetters()
	if len(letters) != 2 || len(letters[0].Payload) != cutSize || len(letters[1].Payload) != cutSize || !strings.Contains(letters[0].Reason, "maxPayload") {
		t.Errorf("%d dead letters; the first is because %s", len(letters), letters[0].Reason)
	}
}

func TestFullSpoolStopsAcknowledgementsAndLosesNothing(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t, "max_inflight_messages 0")
	r.Source.SpoolMax, r.Source.ReceiveBuffer, r.Source.KeepAlive = 4096, 8, 2*time.Second
	r.got.fail(errors.New("down"))
	r.start()
	send(client, "in/a", numbers(1000)...)
	from := r.group.pipelines[0].source.(*spooled)
	r.await(func(Status) bool {
		return strings.Contains(r.log.String(), "the spool is full") && len(from.queue) == 8
	})
	time.Sleep(4 * time.Second) // the broker would drop a silent client after three
	if lag := r.status().Lag; lag > 4096/40+8 {
		t.Errorf("%d messages are spooled", lag)
	}
	r.got.fail(nil)
	r.expect(numbers(1000)...)
	if files, _ := os.ReadDir(r.path("spool")); len(files) > 2 || strings.Count(broker.Log(), " as mqttdb") != 1 {
		t.Errorf("the spool holds %v; the broker's log is %s", files, broker.Log())
	}
}

func TestFullSpoolClosesTheBatch(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.Source.SpoolMax, r.Source.ReceiveBuffer, r.Flush = 4096, 8, time.Hour
	r.start()
	send(client, "in/a", numbers(900)...)
	r.await(func(s Status) bool { return s.Archived > 600 })
}

func TestLargeMessagesFillTheReceiveBufferSooner(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t, "max_inflight_messages 0")
	r.Source.SpoolMax = 4096
	r.got.fail(errors.New("down"))
	r.start()
	frames := slices.Repeat([]string{strings.Repeat("x", receiveBytes/4)}, 12)
	send(client, "in/a", frames...)
	from := r.group.pipelines[0].source.(*spooled)
	r.await(func(Status) bool {
		return strings.Contains(r.log.String(), "the spool is full") && len(from.queue) >= 4
	})
	time.Sleep(500 * time.Millisecond) // for more to come, which none may
	if held := len(from.queue); held != 4 {
		t.Errorf("%d messages wait in memory", held)
	}
	r.got.fail(nil)
	r.expect(frames...)
}

func TestStopSpoolsWhatHasArrived(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	r.got.fail(errors.New("down"))
	r.start()
	send(client, "in/a", numbers(100)...)
	r.await(func(s Status) bool { return s.Lag == 100 })
	r.group.Stop()
	broker.Stop()
	r.got.fail(nil)
	r.launch()
	r.expect(numbers(100)...)
	r.await(func(s Status) bool { return s.State == StateRetrying && !s.Connected })
	broker.Start()
	r.await(func(s Status) bool { return s.State == StateOK && s.Connected })
	if !strings.Contains(r.log.String(), "lost the session") {
		t.Errorf("the log is %s", r.log)
	}
}

func TestRestartsUnderLoadRepeatNothing(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.start()
	var sending sync.WaitGroup
	sending.Go(func() { send(client, "in/a", numbers(5000)...) })
	for range 5 {
		r.restart()
	}
	sending.Wait()
	r.expect(numbers(5000)...)
}

func TestWithoutStateAMessageIsAcknowledgedAfterTheSinkHasIt(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.stateDir, r.Source.ClientID = "", "stateless"
	r.got.fail(errors.New("down"))
	r.start()
	want := slices.Concat(numbers(5), []string{"fatal"}, numbers(100))
	send(client, "in/a", slices.Insert(slices.Clone(want), 2, "bad", "")...)
	r.await(func(s Status) bool { return s.State == StateRetrying })
	r.group.Stop()
	r.got.fail(nil)
	r.launch()
	r.await(func(s Status) bool { return s.State == StateStopped })
	r.expect(want[:6]...)
	r.restart()
	r.expect(want...)
}

func TestPublishForwardsWhatIsArchivedAndDoesNotReadIt(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	r.opts.Home.URL, r.Publish = strings.Replace(broker.URL(), "127.0.0.1", "localhost", 1), NewPublish("in/copy/#")
	r.Publish.Retain = true
	client.Subscribe("in/copy/#")
	r.start()
	send(client, "in/a/b", "bad", "\xff raw")
	client.Expect("in/copy/a/b", "\xff raw")
	client.Publish("in/c", "last")
	client.Next("in/copy/c")
	r.expect("\xff raw", "last")
	if retained := testbed.Retained(t, broker.Addr, "in/#"); len(retained) != 2 || len(client.Messages()) != 2 {
		t.Errorf("retained %v, forwarded %v", retained, client.Messages())
	}
	r.group.Stop()
	r.Publish.Topic = "in/#"
	if _, err := Start(r.config(), r.opts); err == nil || !strings.Contains(err.Error(), "its input from its output") {
		t.Errorf("Start returned %v", err)
	}
}

func TestPublishWaitsForItsBroker(t *testing.T) {
	t.Parallel()
	r, broker := ownRig(t), testbed.StartMosquitto(t)
	r.Publish = NewPublish("copy/#")
	r.Publish.Broker, r.Publish.Retain, r.Publish.QoS = broker.URL(), true, 2
	broker.Stop()
	r.start()
	document := r.set("a/b", `{}`)
	r.await(func(s Status) bool { return s.State == StateRetrying && s.Lag == 1 })
	broker.Start()
	r.expect(document)
	if retained := testbed.Retained(t, broker.Addr, "#"); retained["copy/a/b"] != document {
		t.Errorf("retained %v", retained)
	}
}

func TestPublishGetsThroughABatchThatNoConnectionOutlasts(t *testing.T) {
	t.Parallel()
	r, broker := ownRig(t), testbed.StartMosquitto(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var published atomic.Int64
	var topics sync.Map
	relay(t, listener, broker.Addr, func(packet packets.ControlPacket, _ net.Conn) (packets.ControlPacket, bool) {
		if message, ok := packet.(*packets.PublishPacket); ok {
			if published.Add(1)%2500 == 0 {
				return nil, false
			}
			topics.Store(message.TopicName, true)
		}
		return packet, true
	})
	r.Batch, r.Publish = 10_000, NewPublish("copy/#")
	r.Publish.Broker = listener.Addr().String()
	ops := make([]db.Op, 3000)
	for i := range ops {
		ops[i] = db.Op{Kind: db.Set, ID: fmt.Sprint(i), Payload: []byte(`{}`)}
	}
	must(t, r.opts.DB.Do(t.Context(), db.Request{Ops: ops}).Err)
	r.start()
	r.await(func(s Status) bool { return s.Archived == uint64(len(ops)) })
	for _, op := range ops {
		if _, ok := topics.Load("copy/" + op.ID); !ok {
			t.Fatalf("%s was not published", op.ID)
		}
	}
}

// relay passes connections on to a broker, and asks tamper about each packet from the client.
// tamper may change the packet or write to the client. If it returns false, the connection breaks.
func relay(t *testing.T, listener net.Listener, broker string, tamper func(packets.ControlPacket, net.Conn) (packets.ControlPacket, bool)) {
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(client net.Conn) {
		defer client.Close() //nolint:errcheck // breaking it is the purpose
		server, err := net.Dial("tcp", broker)
		if err != nil {
			return
		}
		defer server.Close() //nolint:errcheck // likewise
		go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		for {
			packet, err := packets.ReadPacket(client)
			if err != nil {
				return
			}
			if packet, ok := tamper(packet, client); !ok || packet != nil && packet.Write(server) != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(client)
		}
	}()
}

func (r *rig) through(t *testing.T, broker *testbed.Mosquitto, tamper func(packets.ControlPacket, net.Conn) (packets.ControlPacket, bool)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.Source.Broker = listener.Addr().String()
	relay(t, listener, broker.Addr, tamper)
}

func TestQoS2IsArchivedOnceAlthoughItsReceiptIsLost(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	var losing atomic.Bool
	r.through(t, broker, func(packet packets.ControlPacket, _ net.Conn) (packets.ControlPacket, bool) {
		if _, receipt := packet.(*packets.PubrecPacket); receipt && losing.Load() {
			return nil, true
		}
		return packet, true
	})
	r.Source.QoS = 2
	losing.Store(true)
	r.start()
	for range 3 {
		client.Paho.Publish("in/a", 2, false, "same").Wait()
	}
	r.expect("same", "same", "same")
	r.group.Stop()
	losing.Store(false)
	r.start()
	client.Paho.Publish("in/a", 2, false, "same").Wait()
	client.Paho.Publish("in/a", 2, false, "last").Wait()
	r.expect("same", "same", "same", "same", "last")
}

func TestQoS0(t *testing.T) {
	t.Parallel()
	r, _, client := mqttRig(t)
	r.Source.QoS, r.Source.Meta = 0, true
	r.start()
	send(client, "in/a", numbers(500)...)
	if meta := r.expect(numbers(500)...)[0].Meta; meta.QoS != 0 {
		t.Errorf("it came with %+v", meta)
	}
}

func TestWillIsSentOnlyWhenTheConnectionBreaks(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	r.through(t, broker, func(packet packets.ControlPacket, _ net.Conn) (packets.ControlPacket, bool) {
		_, acknowledgement := packet.(*packets.PubackPacket)
		return packet, !acknowledgement
	})
	client.Subscribe("gone")
	r.Source.Will = &Will{Topic: "gone", Payload: "clean"}
	r.start()
	r.Source.Will = &Will{Topic: "gone", PayloadBase64: "AP8=", QoS: 1, Retain: true}
	r.restart()
	client.Publish("in/a", "1")
	if will := client.Next("gone"); will.Payload != "\x00\xff" || testbed.Retained(t, broker.Addr, "gone")["gone"] != will.Payload {
		t.Errorf("the will is %q", will.Payload)
	}
}

func TestRefusedSubscriptionIsInTheStatus(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	r.through(t, broker, func(packet packets.ControlPacket, archiver net.Conn) (packets.ControlPacket, bool) {
		if request, ok := packet.(*packets.SubscribePacket); ok && request.Topics[0] == "private" {
			_, err := archiver.Write([]byte{packets.Suback << 4, 3, byte(request.MessageID >> 8), byte(request.MessageID), 0x80})
			return nil, err == nil
		}
		return packet, true
	})
	r.Source.Topics = []string{"private", "in/#"}
	r.launch()
	r.await(func(s Status) bool {
		return s.State == StateRetrying && strings.Contains(s.LastError, "refused the subscription to private")
	})
	client.Publish("in/a", "granted")
	r.expect("granted")
}

func TestLoginIsSentAndStaysSecret(t *testing.T) {
	t.Parallel()
	r, broker, _ := mqttRig(t)
	var refusing atomic.Bool
	r.through(t, broker, func(packet packets.ControlPacket, archiver net.Conn) (packets.ControlPacket, bool) {
		if login, ok := packet.(*packets.ConnectPacket); ok && (refusing.Load() || login.Username != "door" || string(login.Password) != "s3cret") {
			_, _ = archiver.Write([]byte{packets.Connack << 4, 2, 0, packets.ErrRefusedBadUsernameOrPassword})
			return nil, false
		}
		return packet, true
	})
	r.Source.Broker = "mqtt://other:s3cret-in-url@" + r.Source.Broker + "?key=s3cret"
	r.Source.Username, r.Source.Password = "door", "s3cret"
	refusing.Store(true)
	r.launch()
	r.await(func(s Status) bool { return strings.Contains(s.LastError, "password") })
	refusing.Store(false)
	status := r.await(func(s Status) bool { return s.Connected })
	saved, err := os.ReadFile(r.path(stateFile))
	must(t, err)
	if shown := fmt.Sprint(r.log, status.JSON(), string(saved)); strings.Contains(shown, "s3cret") {
		t.Errorf("the password shows in %s", shown)
	}
}

func TestConnectTimeout(t *testing.T) {
	t.Parallel()
	r, broker, _ := mqttRig(t)
	r.through(t, broker, func(packets.ControlPacket, net.Conn) (packets.ControlPacket, bool) { return nil, true })
	r.Source.ConnectTimeout = 50 * time.Millisecond
	r.launch()
	r.await(func(s Status) bool { return strings.Contains(s.LastError, "50ms") })
}

func TestTLSIsVerified(t *testing.T) {
	t.Parallel()
	r, broker, client := mqttRig(t)
	ca, key := testbed.Certificate(t, "broker")
	pair, err := tls.LoadX509KeyPair(ca, key)
	must(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}})
	must(t, err)
	relay(t, listener, broker.Addr, func(packet packets.ControlPacket, _ net.Conn) (packets.ControlPacket, bool) { return packet, true })

	r.Source.Broker = "mqtts://" + listener.Addr().String()
	r.launch()
	r.await(func(s Status) bool { return strings.Contains(s.LastError, "certificate") })
	for i, trust := range []sink.TLS{{CA: sink.Path(ca)}, {Insecure: true}} {
		r.Source.TLS = trust
		r.restart()
		client.Publish("in/a", numbers(2)[i])
		r.expect(numbers(i + 1)...)
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	t.Parallel()
	r, _, _ := mqttRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	r.opts.Announce = func(s Status) {
		if s.Connected {
			cancel()
		}
	}
	must(t, Run(ctx, r.config(), r.opts))
	r.Source.Broker = ""
	if err := Run(ctx, r.config(), r.opts); err == nil || !strings.Contains(err.Error(), "source.broker") {
		t.Errorf("without a broker Run returned %v", err)
	}
}
