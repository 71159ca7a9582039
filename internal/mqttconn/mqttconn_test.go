package mqttconn_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"mqttdb/internal/mqttconn"
	"mqttdb/internal/testbed"
	"mqttdb/internal/tlsconfig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(testbed.Patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// connect returns a connection, and what it receives; it blocks until that is read.
func connect(t *testing.T, opts mqttconn.Options) (*mqttconn.Conn, <-chan mqttconn.Delivery, error) {
	t.Helper()
	broker, err := mqttconn.New(opts)
	must(t, err)
	inbox := make(chan mqttconn.Delivery)
	conn, err := broker.Connect(t.Context(), func(d mqttconn.Delivery) {
		select {
		case inbox <- d:
		case <-d.Conn.Done():
		}
	})
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, inbox, err
}

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"broker":                         "mqtt://broker:1883",
		"me:secret@broker:99":            "mqtt://broker:99",
		"MQTT://[::1]":                   "mqtt://[::1]:1883",
		"tcp://broker":                   "mqtt://broker:1883",
		"mqtts://me:secret@broker":       "mqtts://broker:8883",
		"ws://broker/mqtt?token=secret":  "ws://broker:80/mqtt",
		"wss://broker":                   "wss://broker:443",
		"http://me:secret@broker":        "must start with",
		"mqtt://me:secret%@broker":       "percent-encode",
		"mqtt://me:1/secret@broker":      "percent-encode",
		"mqtt://me:secret#secret@broker": "percent-encode",
		"":                               "not of the form",
	} {
		broker, err := mqttconn.New(mqttconn.Options{URL: url})
		got := fmt.Sprint(err)
		if err == nil {
			got = broker.String()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%q: got %q, want %q", url, got, want)
		}
	}
}

func TestBadTLSSettings(t *testing.T) {
	cert, key := testbed.Certificate(t, "client")
	for want, opts := range map[string]mqttconn.Options{
		"need a broker URL":      {URL: "mqtt://broker", TLS: tlsconfig.Options{CA: cert}},
		"holds no certificate":   {URL: "mqtts://broker", TLS: tlsconfig.Options{CA: key}},
		"reading the CA":         {URL: "mqtts://broker", TLS: tlsconfig.Options{CA: cert + ".missing"}},
		"needs its certificate":  {URL: "mqtts://broker", TLS: tlsconfig.Options{Key: key}},
		"the client certificate": {URL: "mqtts://broker", TLS: tlsconfig.Options{Cert: cert}},
	} {
		if _, err := mqttconn.New(opts); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWaysToConnect(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := testbed.Certificate(t, "server")
	clientCert, clientKey := testbed.Certificate(t, "client")
	passwords := filepath.Join(t.TempDir(), "passwords")
	must(t, exec.Command(testbed.Need(t, "mosquitto_passwd"), "-b", "-c", passwords, "me", "secret/1").Run())

	settings := []string{"password_file " + passwords}
	listen := func(lines ...string) string {
		addr := testbed.FreeAddr(t)
		host, port, _ := net.SplitHostPort(addr)
		settings = append(append(settings, "listener "+port+" "+host, "socket_domain ipv4"), lines...)
		return addr
	}
	secure := "certfile " + serverCert + "\nkeyfile " + serverKey
	ws, wss := listen("protocol websockets"), listen("protocol websockets", secure)
	mqtts, mutual := listen(secure), listen(secure, "require_certificate true", "cafile "+clientCert)
	broker := testbed.StartMosquitto(t, settings...)
	must(t, broker.AwaitListener(mutual))

	trust := tlsconfig.Options{CA: serverCert}
	for _, c := range []struct {
		name    string
		opts    mqttconn.Options
		failure string
	}{
		{"login in the URL", mqttconn.Options{URL: "mqtt://me:secret%2F1@" + broker.Addr}, ""},
		{"login apart", mqttconn.Options{URL: "mqtt://me:old@" + broker.Addr, Password: "secret/1"}, ""},
		{"wrong password", mqttconn.Options{URL: "mqtt://me:secret@" + broker.Addr}, "the broker refused: not Authorized"},
		{"ws", mqttconn.Options{URL: "ws://me:secret%2F1@" + ws + "/mqtt"}, ""},
		{"wss", mqttconn.Options{URL: "wss://" + wss, TLS: trust}, ""},
		{"wss, unknown authority", mqttconn.Options{URL: "wss://" + wss + "?token=secret"}, "certificate"},
		{"mqtts", mqttconn.Options{URL: "mqtts://" + mqtts, TLS: trust}, ""},
		{"mqtts, unknown authority", mqttconn.Options{URL: "mqtts://" + mqtts}, "certificate"},
		{"mqtts, insecure", mqttconn.Options{URL: "mqtts://" + mqtts, TLS: tlsconfig.Options{Insecure: true}}, ""},
		{"client certificate", mqttconn.Options{URL: "mqtts://" + mutual, TLS: tlsconfig.Options{CA: serverCert, Cert: clientCert, Key: clientKey}}, ""},
		{"no client certificate", mqttconn.Options{URL: "mqtts://" + mutual, TLS: trust}, "connecting to mqtts://"},
	} {
		t.Run(c.name, func(t *testing.T) {
			conn, inbox, err := connect(t, c.opts)
			if c.failure != "" {
				if got := fmt.Sprint(err); !strings.Contains(got, c.failure) || strings.Contains(got, "secret") {
					t.Fatalf("got %s, want %s", got, c.failure)
				}
				return
			}
			must(t, err)
			payload := strings.Repeat("x", 10_000)
			must(t, conn.Subscribe(t.Context(), 1, "echo"))
			must(t, conn.Publish(t.Context(), mqttconn.Message{Topic: "echo", Payload: payload, QoS: 1}))
			if got := next(t, inbox).Payload(); string(got) != payload {
				t.Errorf("got %d bytes back, want %d", len(got), len(payload))
			}
		})
	}
}

func TestKeepsOrder(t *testing.T) {
	t.Parallel()
	url := testbed.StartMosquitto(t, testbed.Tuned).URL()
	subscriber, inbox, err := connect(t, mqttconn.Options{URL: url})
	must(t, err)
	must(t, subscriber.Subscribe(t.Context(), 0, "n"))
	publisher, _, err := connect(t, mqttconn.Options{URL: url})
	must(t, err)
	const count = 6000
	for i := range count {
		must(t, publisher.Publish(t.Context(), mqttconn.Message{Topic: "n", Payload: strconv.Itoa(i), QoS: 1}))
	}
	must(t, publisher.Flush(t.Context()))
	publisher.Drop(os.ErrClosed)
	for i := range count {
		if got := string(next(t, inbox).Payload()); got != strconv.Itoa(i) {
			t.Fatalf("message %d is %s", i, got)
		}
	}
}

func TestOutlastsDroppedAcknowledgements(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t, "max_queued_messages 10")
	link := testbed.StartLink(t, broker.Addr)
	client, err := mqttconn.New(mqttconn.Options{URL: link.Addr})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	conn, err := client.Connect(ctx, nil)
	must(t, err)
	defer conn.Close()
	must(t, conn.Subscribe(ctx, 0, "flood"))

	link.Down.Paused.Store(true)
	other := testbed.Connect(t, broker.Addr).Subscribe("heard")
	for range 60 {
		other.Publish("flood", strings.Repeat("x", 512<<10))
	}
	must(t, conn.Publish(ctx, mqttconn.Message{Topic: "heard", Payload: "first", QoS: 1}))
	other.Expect("heard", "first")
	link.Down.Paused.Store(false)
	for range 4200 {
		must(t, conn.Publish(ctx, mqttconn.Message{Topic: "more", QoS: 1}))
	}
}

func TestAcknowledgementStaysOnItsConnection(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t)
	opts := mqttconn.Options{URL: broker.URL(), ClientID: "me", Persistent: true}
	first, inbox, err := connect(t, opts)
	must(t, err)
	must(t, first.Subscribe(t.Context(), 1, "job"))
	testbed.Connect(t, broker.Addr).Publish("job", "1")
	stale := next(t, inbox)
	first.Drop(os.ErrClosed)

	second, inbox, err := connect(t, opts)
	must(t, err)
	next(t, inbox)
	stale.Ack()
	second.Close()

	third, inbox, err := connect(t, opts)
	must(t, err)
	again := next(t, inbox)
	if first.Resumed || !third.Resumed || !again.Duplicate() || again.MessageID() != stale.MessageID() {
		t.Errorf("resumed %t and %t, delivery %+v", first.Resumed, third.Resumed, again.Message)
	}
	again.Ack()
	third.Close()

	testbed.Connect(t, broker.Addr).Publish("job", "2")
	_, inbox, err = connect(t, opts)
	must(t, err)
	if got := string(next(t, inbox).Payload()); got != "2" {
		t.Errorf("got job %s after its acknowledgement", got)
	}
}

func TestWillFollowsDropButNotClose(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t)
	watcher := testbed.Connect(t, broker.Addr).Subscribe("will")
	closed, _, err := connect(t, mqttconn.Options{URL: broker.URL(), Will: &mqttconn.Message{Topic: "will", Payload: "closed"}})
	must(t, err)
	closed.Close()
	dropped, _, err := connect(t, mqttconn.Options{URL: broker.URL(), Will: &mqttconn.Message{Topic: "will", Payload: "dropped"}})
	must(t, err)
	dropped.Drop(os.ErrClosed)
	if got := watcher.Next("will").Payload; got != "dropped" {
		t.Errorf("got the will of the %s connection", got)
	}
	if err := dropped.Publish(t.Context(), mqttconn.Message{Topic: "late"}); !errors.Is(err, os.ErrClosed) {
		t.Errorf("publishing after Drop: %v", err)
	}
}

func TestKeepAlive(t *testing.T) {
	t.Parallel()
	broker := testbed.StartMosquitto(t)
	link := testbed.StartLink(t, broker.Addr)
	conn, inbox, err := connect(t, mqttconn.Options{URL: link.Addr, KeepAlive: time.Second})
	must(t, err)
	must(t, conn.Subscribe(t.Context(), 0, "n"))
	const count = 20 // more than paho reads ahead
	for range count {
		testbed.Connect(t, broker.Addr).Publish("n", "")
	}
	sent := link.Up.Bytes.Load()
	testbed.Eventually(t, func() error {
		if pings := (link.Up.Bytes.Load() - sent) / 2; pings < 7 {
			return fmt.Errorf("%d pings while the receiver is blocked", pings)
		}
		return nil
	})
	for range count {
		next(t, inbox)
	}
	must(t, conn.Unsubscribe(t.Context(), "n"))

	link.Down.Paused.Store(true)
	next(t, conn.Done())
	if !strings.Contains(conn.Err().Error(), "stopped answering") {
		t.Errorf("on a silent link: %v", conn.Err())
	}
}

func TestConnectTimeout(t *testing.T) {
	t.Parallel()
	link := testbed.StartLink(t, testbed.StartMosquitto(t).Addr)
	link.Down.Paused.Store(true)
	_, _, err := connect(t, mqttconn.Options{URL: link.Addr, ConnectTimeout: 50 * time.Millisecond})
	if !strings.Contains(fmt.Sprint(err), "no answer within 50ms") {
		t.Errorf("got %v", err)
	}
}

func TestStayOutlastsTheBroker(t *testing.T) {
	t.Parallel()
	mosquitto := testbed.StartMosquitto(t)
	mosquitto.Stop()
	broker, err := mqttconn.New(mqttconn.Options{URL: mosquitto.URL(), MinBackoff: 10 * time.Millisecond, MaxBackoff: 50 * time.Millisecond})
	must(t, err)
	up, lost := make(chan struct{}, 10), make(chan error, 10_000)
	ctx, cancel := context.WithCancel(t.Context())
	var staying sync.WaitGroup
	defer staying.Wait()
	defer cancel()
	staying.Go(func() {
		broker.Stay(ctx, mqttconn.Hooks{
			Lost: func(err error) { lost <- err },
			Serve: func(conn *mqttconn.Conn) (err error) {
				up <- struct{}{}
				for err == nil { // a loss must not leave a busy publisher hanging
					err = conn.Publish(ctx, mqttconn.Message{Topic: "busy", QoS: 1})
				}
				return err
			},
		})
	})
	if err := next(t, lost); !strings.Contains(err.Error(), "connecting to "+mosquitto.URL()) {
		t.Errorf("got %v", err)
	}
	mosquitto.Start()
	next(t, up)
	mosquitto.Restart()
	next(t, up)
}
