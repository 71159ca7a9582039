package envmode_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"mqttdb/archive"
	"mqttdb/archive/envmode"
	"mqttdb/archive/influx"
)

const required = "MQTT_SERVER=broker MQTT_TOPIC=in/# INFLUX_SERVER=db:8086 INFLUX_BUCKET=b INFLUX_MEASUREMENT_NAME=m "

// load takes variables with spaces between them.
func load(t *testing.T, environ string, files ...string) (config archive.Config, log string, err error) {
	t.Helper()
	vars, err := envmode.ReadVars(strings.Fields("M2I_STATE_DIR="+t.TempDir()+" "+environ), files)
	if err != nil {
		return config, "", err
	}
	var logged strings.Builder
	config, err = vars.Config(false, slog.New(slog.NewTextHandler(&logged, nil)))
	return config, logged.String(), err
}

func save(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "a.env")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestEachVariable(t *testing.T) {
	type (
		A = archive.Archiver
		I = influx.Config
	)
	for environ, change := range map[string]func(*A, *I){
		"MQTT_QOS= DEFAULT_NUMBERS_TO_FLOAT=true MQTT_SESSION_EXPIRY_S=4294967295": func(*A, *I) {},

		"MQTT_SERVER=wss://b/mqtt":        func(a *A, _ *I) { a.Source.Broker = "wss://b/mqtt" },
		"MQTT_USER=u MQTT_PASSWORD=p":     func(a *A, _ *I) { a.Source.Username, a.Source.Password = "u", "p" },
		"MQTT_PASS=p MQTT_PASSWORD=q":     func(a *A, _ *I) { a.Source.Password = "p" },
		"MQTT_QOS=0 MQTT_CLIENT_ID=c":     func(a *A, _ *I) { a.Source.QoS, a.Source.ClientID = 0, "c" },
		"MQTT_CLEAN_START=TRUE":           func(a *A, _ *I) { a.Source.CleanStart = true },
		"MQTT_SESSION_EXPIRY_S=0":         func(a *A, _ *I) { a.Source.CleanSession = true },
		"MQTT_KEEP_ALIVE_S=7":             func(a *A, _ *I) { a.Source.KeepAlive = 7 * time.Second },
		"INFLUX_SERVER=https://db/i":      func(_ *A, i *I) { i.URL = "https://db/i" },
		"INFLUX_USER=u INFLUX_PASSWORD=p": func(_ *A, i *I) { i.Username, i.Password = "u", "p" },
		"INFLUX_PASS=p INFLUX_PASSWORD=q": func(_ *A, i *I) { i.Password = "p" },
		"INFLUX_TAGS=A=1,b=x=y":           func(_ *A, i *I) { i.Tags = map[string]string{"A": "1", "b": "x=y"} },
		"DEDUPE_ON=Id":                    func(_ *A, i *I) { i.DedupeOn = "Id" },
		"HEALTH_PORT=81 HEALTH_BIND=::1":  func(a *A, _ *I) { a.Heartbeat.HealthPort, a.Heartbeat.HealthBind = 81, "::1" },
		"HEARTBEAT_HEALTH_PORT=82":        func(a *A, _ *I) { a.Heartbeat.HealthPort = 82 },

		"INFLUX_TOKEN=t INFLUX_ORG=o INFLUX_VERSION=3":             func(_ *A, i *I) { i.Token, i.Org, i.Version = "t", "o", "3" },
		"INFLUX_TIMEOUT_S=9 INFLUX_RETRIES=4":                      func(_ *A, i *I) { i.Timeout, i.Retries = 9*time.Second, 4 },
		"M2I_MODE=Single M2I_SINGLE_FIELDNAME=F":                   func(_ *A, i *I) { i.Mode, i.Field = "single", "F" },
		"FIELDTAG_DETERMINATION_FAILURE=Ignore CAST_FAILURE=FATAL": func(_ *A, i *I) { i.Unmarked, i.CastFailure = "ignore", "fatal" },
		"M2I_A.B_C_ISA=Field M2I_A.B_C_TYPE=INT M2I__ID_RENAME=Key": func(_ *A, i *I) {
			i.Keys = map[string]influx.Key{"a.b_c": {As: "field", Type: "int"}, "_id": {Rename: "key"}}
		},
		"M2I_MODE=esphome MQTT_TOPIC=e M2I_ESPHOME_TRIM_SENSOR_PREFIX=x_": func(a *A, i *I) {
			i.Mode, i.TrimPrefix = "esphome", "x_"
			a.Source.Topics = []string{"e/status", "e/sensor/+/state", "e/binary_sensor/+/state", "e/switch/+/state"}
		},
		"HEARTBEAT_GET_URL=http://up/k HEARTBEAT_INTERVAL_S=3 HEARTBEAT_THRESHOLD_S=4": func(a *A, _ *I) {
			a.Heartbeat.URL, a.Heartbeat.Interval, a.Heartbeat.Threshold = "http://up/k", 3*time.Second, 4*time.Second
		},
	} {
		to := influx.DefaultConfig()
		to.URL, to.Bucket, to.Measurement, to.Unmarked, to.EnvMode, to.Keys = "http://db:8086", "b", "m", "log", true, map[string]influx.Key{}
		want := archive.NewArchiver("mqtt2influxdb", &to)
		want.Source.Broker, want.Source.Topics = "broker", []string{"in/#"}
		change(&want, &to)

		config, log, err := load(t, required+environ)
		if err != nil || log != "" {
			t.Errorf("%s: %v %s", environ, err, log)
		} else if got := config.Archivers[0]; !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %+v %+v\nwant %+v %+v", environ, got, got.Sink, want, want.Sink)
		}
	}
}

func TestBadValuesNameTheirVariable(t *testing.T) {
	for environ, want := range map[string]string{
		"MQTT_TOPIC=":                 "MQTT_TOPIC: must be set",
		"MQTT_TOPIC=a/#/b":            "MQTT_TOPIC: ",
		"MQTT_SERVER=ftp://u:SECRET@": "MQTT_SERVER: ",
		"MQTT_QOS=3":                  "MQTT_QOS: must be a whole number from 0 to 2",
		"MQTT_CLEAN_START=yes":        "MQTT_CLEAN_START: must be true or false",
		"INFLUX_SERVER=u:SECRET@":     "INFLUX_SERVER: must be a URL",
		"INFLUX_TAGS=a=1,b":           `INFLUX_TAGS: must be name=value,name=value, but "b" has no =`,
		"INFLUX_TIMEOUT_S=0":          "INFLUX_TIMEOUT_S: must be more than 0",
		"M2I_MODE=xml":                "M2I_MODE: must be one of json, single, esphome",
		"M2I_MODE=single":             "M2I_SINGLE_FIELDNAME: must name a field",
		"M2I_A.B_TYPE=long":           "M2I_A.B_TYPE: must be one of int,",
		"HEARTBEAT_GET_URL=SECRET":    "HEARTBEAT_GET_URL: must be a URL",
	} {
		_, _, err := load(t, required+environ)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %s, want %s", environ, got, want)
		}
	}
	if _, log, err := load(t, required+"M2I_temp_ISA=field"); err != nil || !strings.Contains(log, "M2I_temp_ISA") {
		t.Errorf("a hint in small letters: %v %s", err, log)
	}
}

func TestFiles(t *testing.T) {
	const text = "MQTT_USER=first\n# a comment\n\nexport MQTT_PASS = \"pä ss\"\nMQTT_CLIENT_ID=file\n"
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, first := range []string{text, "\ufeff" + windows, utf16, strings.ReplaceAll(text, "\n", "\r")} {
		config, _, err := load(t, required+"MQTT_CLIENT_ID=real", save(t, first), save(t, "MQTT_USER=second\nMQTT_QOS=2"))
		if err != nil {
			t.Fatal(err)
		}
		if s := config.Archivers[0].Source; s.Username != "first" || s.Password != "pä ss" || s.ClientID != "real" || s.QoS != 2 {
			t.Errorf("%q gives %+v", first, s)
		}
	}

	for text, want := range map[string]string{
		"A=1\r\n\r\nMQTT_QOS=9\r\n":                 "a.env:3: MQTT_QOS: must be",
		"A=\"two\nlines\"\nB-C=1\nMQTT_PASS=SECRET": "a.env:3: expected NAME=value",
		"A=1\nMQTT_PASS='SECRET\nB=2":               "a.env:2: expected NAME=value",
		"# \xfc\nA=K\xfcche":                        "a.env:2: the value of A is not UTF-8",
		"A=1\nSECRET":                               "a.env:2: expected NAME=value",
	} {
		_, _, err := load(t, required, save(t, text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	if _, _, err := load(t, required, "absent.env"); !os.IsNotExist(err) {
		t.Errorf("a missing file: %v", err)
	}
}

func TestStateDir(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	dir := func(environ string) string {
		config, _, _ := load(t, required+"M2I_STATE_DIR= "+environ)
		return config.StateDir
	}
	if first := dir(""); !strings.HasPrefix(first, home) || first != dir("MQTT_PASS=new") || first == dir("MQTT_TOPIC=other") {
		t.Errorf("%s, with a new password %s, with another topic %s", first, dir("MQTT_PASS=new"), dir("MQTT_TOPIC=other"))
	}

	unwritable := required + "M2I_STATE_DIR=" + filepath.Join(save(t, ""), "below-a-file")
	first, log, err := load(t, unwritable)
	if err != nil {
		t.Fatal(err)
	}
	second, _, _ := load(t, unwritable)
	id := first.Archivers[0].Source.ClientID
	if first.StateDir != "" || id == "" || len(id) > 23 || id != second.Archivers[0].Source.ClientID || !strings.Contains(log, "without a spool") {
		t.Errorf("state in %q, client id %q, log %s", first.StateDir, id, log)
	}
}
