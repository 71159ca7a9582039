package embedded

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/gorilla/websocket"
	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/internal/testbed"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]Address{
		"127.0.0.1:1884": {"mqtt", "127.0.0.1:1884"}, ":1883": {"mqtt", ":1883"}, "localhost": {"mqtt", "localhost:1883"},
		"MQTTS://[::1]": {"mqtts", "[::1]:8883"}, "ws://0.0.0.0:9001/mqtt": {"ws", "0.0.0.0:9001"},
		"": {}, "1883": {}, "http://a:1": {}, "a:port": {}, "mqtt://u:secret@a": {}, "mqtt://u:secret@a:port": {},
	} {
		got, err := ParseAddress(text)
		if got != want || (err != nil) != (want == Address{}) || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestEveryKindOfListener(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	r := startRig(t, func(o *Options) {
		o.Listen = []string{"mqtt://127.0.0.1:0", "mqtts://127.0.0.1:0", "ws://127.0.0.1:0", "wss://127.0.0.1:0"}
		o.TLS = &tls.Config{Certificates: certified.TLS.Certificates}
	})
	large := strings.Repeat("x", 300_000)
	for _, url := range r.URLs() {
		c := testbed.Connect(t, url, func(o *paho.ClientOptions) {
			o.SetTLSConfig(certified.Client().Transport.(*http.Transport).TLSClientConfig)
		})
		c.Subscribe("a").Publish("a", large)
		c.Expect("a", large)
		c.Close()
	}

	r = newRig(t, func(o *Options) { o.Listen = []string{"wss://127.0.0.1:0"} })
	if err := r.Start(r); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without a certificate: %v", err)
	}
}

func TestWebSocketOrigins(t *testing.T) {
	r := startRig(t, func(o *Options) {
		o.Listen, o.Origins = []string{"ws://127.0.0.1:0"}, []string{"https://panel.example"}
	})
	for _, c := range []struct {
		origin, host string
		want         int
	}{
		{"http://localhost:3000", r.addr, http.StatusSwitchingProtocols},
		{"https://panel.example", r.addr, http.StatusSwitchingProtocols},
		{"https://other.example", r.addr, http.StatusForbidden},
		{"http://rebound.example:9001", "rebound.example:9001", http.StatusForbidden},
	} {
		conn, response, err := websocket.DefaultDialer.Dial(r.URLs()[0], http.Header{"Origin": {c.origin}, "Host": {c.host}})
		if err == nil {
			_ = conn.Close()
		}
		must(t, response.Body.Close())
		equal(t, c.origin, response.StatusCode, c.want)
	}
}

func TestSilentConnectionsEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *Options) { o.Listen = append(o.Listen, "ws://127.0.0.1:0") })
	r.limits.connectTime = 50 * time.Millisecond
	r.start()
	for _, url := range r.URLs() {
		_, addr, _ := strings.Cut(url, "://")
		dial(t, addr).ends()
	}

	r = startRig(t)
	patient := r.connect()
	c := r.connect(v5, withWill("$db/set/a", ""), func(pk *packet) { pk.Connect.Keepalive = 1 })
	equal(t, "reason", c.ends(), packets.ErrKeepAliveTimeout.Code)
	r.command("$db/set/a", "")
	patient.silent()
}

func TestConnectionsAndSessionsHaveLimits(t *testing.T) {
	r := newRig(t)
	r.limits.connections, r.limits.sessions, r.limits.connectTime = 2, 1, time.Hour
	r.start()
	r.connect(persistent("c"))
	equal(t, "one session too many", r.tryConnect().connack.ReasonCode, packets.Err3ServerUnavailable.Code)
	r.awaitClients(1)
	dial(t, r.addr)
	r.awaitClients(2)
	dial(t, r.addr).ends()
}

// The other tests decode with the library that the broker uses too.
func TestMosquittoClients(t *testing.T) {
	pub, sub := testbed.Need(t, "mosquitto_pub"), testbed.Need(t, "mosquitto_sub")
	r := startRig(t)
	run := func(program, version string, args ...string) string {
		out, err := exec.Command(program, append([]string{"-L", r.URLs()[0] + "/a", "-V", version, "-q", "2"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s %s: %v: %s", program, version, err, out)
		}
		return string(out)
	}
	for _, version := range []string{"31", "311", "5"} {
		run(pub, version, "-r", "-m", version)
		equal(t, "output", run(sub, version, "-C", "1", "-W", "30", "-F", "%t %p %q %r"), "a "+version+" 2 1\n")
	}
	run(pub, "5", "-r", "-m", "x", "-D", "publish", "user-property", "k", "v", "-D", "publish", "message-expiry-interval", "999")
	equal(t, "output", run(sub, "5", "-C", "1", "-W", "30", "-D", "subscribe", "subscription-identifier", "200", "-F", "%P %S"), "k:v 200\n")
}
