package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"mqttdb/internal/child"
	"mqttdb/internal/testbed"
)

// bridge is the real program between a mosquitto and an influxd.
type bridge struct {
	*child.Process
	t       *testing.T
	broker  *testbed.Mosquitto
	influx  *testbed.Influx
	client  *testbed.Client
	envFile string
	environ []string
	state   string
}

// newBridge saves the variables as an editor on Windows would.
func newBridge(t *testing.T, variables ...string) *bridge {
	t.Parallel()
	b := &bridge{t: t, broker: testbed.StartMosquitto(t, testbed.Tuned), influx: testbed.StartInflux(t, "auth-enabled = true"), state: t.TempDir()}
	b.client, b.envFile = testbed.Connect(t, b.broker.Addr), filepath.Join(t.TempDir(), ".env")
	text := strings.Join(append([]string{
		"\ufeffMQTT_SERVER=" + b.broker.Addr, "MQTT_TOPIC=in/#", "M2I_STATE_DIR=" + b.state,
		"INFLUX_SERVER=" + b.influx.Addr, "INFLUX_USER=" + testbed.InfluxUser, "INFLUX_PASS=" + testbed.InfluxPassword,
		"INFLUX_BUCKET=" + testbed.InfluxDatabase, "INFLUX_MEASUREMENT_NAME=m",
	}, variables...), "\r\n")
	if err := os.WriteFile(b.envFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return b
}

// start runs the program under the name mqtt2influxdb, and waits until it has subscribed.
func (b *bridge) start(flags ...string) {
	b.t.Helper()
	cmd := testbed.Command(b.t, append(flags, "-env-files", b.envFile)...)
	cmd.Args[0], cmd.Env = "/usr/bin/mqtt2influxdb", append(cmd.Environ(), b.environ...)
	b.Process = testbed.Start(b.t, cmd)
	b.awaitLog("subscribed")
}

func (b *bridge) awaitLog(text string) {
	b.t.Helper()
	if err := b.Await(func() error {
		if !strings.Contains(b.Log(), text) {
			return errors.New("the log lacks " + text)
		}
		return nil
	}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bridge) stop() {
	b.t.Helper()
	if code := b.End(syscall.SIGTERM); code != 0 || strings.Contains(b.Log(), testbed.InfluxPassword) {
		b.t.Errorf("exit code %d, or a password in the log", code)
	}
}

func (b *bridge) expect(want string) {
	b.t.Helper()
	testbed.Eventually(b.t, func() error {
		rows := b.influx.Points("m")
		for _, row := range rows {
			delete(row, "time")
		}
		if got := strings.ReplaceAll(fmt.Sprint(rows), "map", ""); got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

func TestMQTT2InfluxDBGoesOnThroughOutageAndRestart(t *testing.T) {
	var beats atomic.Int64
	monitor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { beats.Add(1) }))
	t.Cleanup(monitor.Close)
	health := testbed.FreeAddr(t)
	_, port, _ := net.SplitHostPort(health)
	b := newBridge(t, "INFLUX_TAGS=site=north", "M2I_N_ISA=field", "M2I_N_TYPE=int", "M2I_ROOM_RENAME=Place", "DEDUPE_ON=n",
		"INFLUX_RETRIES=1", "HEALTH_PORT="+port, "HEARTBEAT_GET_URL="+monitor.URL, "HEARTBEAT_INTERVAL_S=1")
	expectHealth := func(status int) {
		testbed.Eventually(t, func() error {
			response, err := http.Get("http://" + health)
			if err != nil {
				return err
			}
			if _ = response.Body.Close(); response.StatusCode != status || beats.Load() == 0 {
				return fmt.Errorf("%s, after %d heartbeats", response.Status, beats.Load())
			}
			return nil
		})
	}

	b.start()
	for _, payload := range []string{`{"t_Room":1234567,"n":1.2,"stray":1}`, `{"n":1.2}`, `{oops`} {
		b.client.Publish("in/a", payload)
	}
	b.expect("[[n:1 place:1.234567e+06 site:north]]")
	expectHealth(http.StatusOK)

	b.influx.Stop()
	b.client.Publish("in/a", `{"n":2}`)
	expectHealth(http.StatusServiceUnavailable)
	b.stop()
	b.client.Publish("in/a", `{"n":3}`)
	b.start()
	b.influx.Start()
	b.expect("[[n:1 place:1.234567e+06 site:north] [n:2 site:north] [n:3 site:north]]")
	b.stop()
}

func TestMQTT2InfluxDBStrictExitsAndGetsPast(t *testing.T) {
	b := newBridge(t)
	for _, bad := range []string{`{oops`, `{"unmarked":1,"f_n":0}`} {
		b.start("-strict")
		b.client.Publish("in/a", bad)
		if code := b.Wait(); code != 1 {
			t.Fatalf("%s: exit code %d", bad, code)
		}
	}
	b.start("-strict")
	b.client.Publish("in/a", `{"f_n":1}`)
	b.expect("[[n:1]]")
	b.stop()
	if dead, err := os.ReadFile(filepath.Join(b.state, "mqtt2influxdb", "dead.jsonl")); strings.Count(string(dead), "\n") != 2 {
		t.Errorf("dead letters: %s %v", dead, err)
	}
}

func TestMQTT2InfluxDBReadsESPHomeWithoutAStateDir(t *testing.T) {
	b := newBridge(t, "M2I_MODE=esphome", "MQTT_TOPIC=shed", "M2I_ESPHOME_TRIM_SENSOR_PREFIX=shed_", "M2I_TEMP_TYPE=float", "M2I_STATE_DIR="+os.DevNull+"/none")
	b.start()
	b.client.Publish("shed/status", "online")
	b.client.Publish("shed/debug", "text")
	b.client.Publish("shed/sensor/shed_temp/state", "4.50")
	b.expect("[[status:true] [temp:4.5]]")
	b.stop()
	b.client.Publish("shed/switch/pump/state", "OFF")
	b.start()
	b.expect("[[status:true] [temp:4.5] [pump:false]]")
	b.stop()
}

func TestMQTT2InfluxDBNamesTheSpoolOfEarlierSettings(t *testing.T) {
	b := newBridge(t, "M2I_STATE_DIR=")
	b.environ = []string{"XDG_CACHE_HOME=" + b.state, "HOME=" + b.state, "INFLUX_BUCKET=misspelt"}
	b.start()
	b.client.Publish("in/a", `{"f_n":1}`)
	b.awaitLog("database not found")
	b.stop()

	b.environ = b.environ[:2]
	b.start()
	b.stop()
	stranded := regexp.MustCompile(`messages=1 folder=(\S+)`).FindStringSubmatch(b.Log())
	if stranded == nil {
		t.Fatalf("the log is %s", b.Log())
	}
	b.environ = []string{"M2I_STATE_DIR=" + stranded[1]}
	b.start()
	b.expect("[[n:1]]")
	b.stop()
}

func TestMQTT2InfluxDBFlags(t *testing.T) {
	for args, want := range map[string]string{
		"-version":              "mqtt2influxdb (mqttdb)",
		"--version":             "mqttdb",
		"-help":                 "INFLUX_MEASUREMENT_NAME",
		"--help":                "INFLUX_MEASUREMENT_NAME",
		"-h":                    "-env-files",
		"-env-files=absent.env": "absent.env",
		"-loud":                 "not defined: -loud",
		"a.env":                 `unexpected argument "a.env"`,
	} {
		var out strings.Builder
		err := run(t.Context(), []string{"mqtt2influxdb", args}, nil, &out, io.Discard)
		if got := fmt.Sprint(&out, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}
