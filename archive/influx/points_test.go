package influx_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
)

type hints = map[string]influx.Key

func envMode(c *influx.Config) { c.EnvMode, c.Unmarked = true, influx.PolicyLog }
func single(c *influx.Config)  { c.Mode, c.Field = influx.ModeSingle, "Level" }
func espHome(c *influx.Config) { c.Mode, c.TrimPrefix = influx.ModeESPHome, "shed_" }

func typed(name string) option { return keys(hints{"v": {Type: name}}) }

func all(options ...option) option {
	return func(c *influx.Config) {
		for _, option := range options {
			option(c)
		}
	}
}

// pointCase is a record with time 7, and its line or the start of the reason why it has none.
type pointCase struct {
	payload, want string
	with          option
	topic, id     string
	own           bool
	logs          string
}

func check(t *testing.T, cases []pointCase) {
	t.Helper()
	for _, c := range cases {
		config := configure("http://127.0.0.1")
		if c.with != nil {
			c.with(config)
		}
		s, log := open(t, config)
		got, err := s.Preview(sink.Record{Topic: cmp.Or(c.topic, "in/a"), Payload: c.payload, ID: c.id, Own: c.own, Time: time.Unix(0, 7)})
		if err == nil && got != c.want || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.200s\ngot  %.200s (%v)\nwant %.200s", c.payload, got, err, c.want)
		}
		if !strings.Contains(log.String(), c.logs) || c.logs == "" && log.Len() > 0 {
			t.Errorf("%.200s: want %q in the log, got %q", c.payload, c.logs, log)
		}
	}
}

func TestMarksAndNames(t *testing.T) {
	check(t, []pointCase{
		{payload: `{"t_Room":"a","f":{"Air":{"pm":[3,4]}}}`, want: `m,room=a air.pm.0=3,air.pm.1=4 7`},
		{payload: `{"tags":{"z":"1","b":{"c":true}},"t":{"a":2},"fields":{"x":"y"},"f_w":false}`, want: `m,a=2,b.c=true,z=1 x="y",w=false 7`},
		{payload: `{"a":{"t_b":1,"tags":2},"T_c":3}`, want: `m a.t_b=1,a.tags=2,t_c=3 7`},
		{payload: `{"f":[5],"a":{"":{"b":1}}}`, want: `m 0=5,a.b=1 7`},
		{payload: `{"A=b#c\td\u007f":1,"Ü ,":2,"e\\":3,"g\\ h":4}`, want: `m a_b_c_d_=1,ü\ \,=2,e_=3,g_\ h=4 7`},
		{payload: `{"V":1,"v":2,"t_a":"x","t":{"A":"y"}}`, want: `m,a=y v=2 7`},
		{payload: `{"t_a":"","t_b":null,"t_c":"x=1, y","v":"a\"b\\\n"}`, want: `m,c=x\=1\,\ y v="a\"b\\\n" 7`},
		{payload: "\ufeff {\r\n \"v\" : 1 }\r\n", want: `m v=1 7`},
		{payload: `{"a":{"time":1,"b":2}}`, want: `m a.b=2 7`, logs: "key=a.time"},
		{payload: `{"t__field":"a","_Measurement":[1],"t":"x","v":1}`, want: `m v=1 7`, logs: "key=_measurement.0"},
		{payload: `{"v":1}`, with: func(c *influx.Config) { c.Measurement = "a b,c" }, want: `a\ b\,c v=1 7`},
		{payload: `{"t_site":"a","v":1}`, with: func(c *influx.Config) { c.Tags = map[string]string{"site": "b", "Host": "h\n"} }, want: `m,Host=h_,site=b v=1 7`},
	})
}

func TestHints(t *testing.T) {
	policy := func(p string) option { return func(c *influx.Config) { c.Unmarked = p } }
	check(t, []pointCase{
		{payload: `{"floor":2,"notes":{"a":1},"v":1}`, with: keys(hints{"Floor": {As: "tag"}, "notes": {As: "drop"}}), want: `m,floor=2 v=1 7`},
		{payload: `{"a":{"b":1,"c":[2]},"v":1}`, with: keys(hints{"a": {As: "tag"}, "a.b": {As: "field"}}), want: `m,a.b=1,a.c.0=2 v=1 7`},
		{payload: `{"a":{"b":1,"c":2}}`, with: keys(hints{"a.b": {As: "drop"}}), want: `m a.c=2 7`},
		{payload: `{"f_a":1,"t_b":2.5}`, with: keys(hints{"a": {As: "drop"}, "b": {As: "field", Type: "int"}}), want: `m,b=2.5 a=1 7`},
		{payload: `{"a":1.2,"b":5,"t_c":"x"}`, with: keys(hints{"a": {Type: "int", Rename: "B"}, "c": {Rename: "d"}}), want: `m,d=x b=1i 7`},
		{payload: `{"Time":"noon"}`, with: keys(hints{"time": {Rename: "clock"}}), want: `m clock="noon" 7`},
		{payload: `{"a":1,"f_v":2}`, with: policy("ignore"), want: `m v=2 7`},
		{payload: `{"a":{"b":1,"c":3}}`, with: all(policy("log"), keys(hints{"a.c": {As: "field"}})), want: `m a.c=3 7`, logs: "topic=in/a key=a.b"},
		{payload: `{"a":1,"f_v":2}`, with: policy("fatal"), want: `a key is neither a field nor a tag`},
	})
}

func TestCasts(t *testing.T) {
	var cases []pointCase
	for to, results := range map[string]map[string]string{
		"": {`1`: `1`, `1e3`: `1000`, `"1"`: `"1"`, `true`: `true`, `1e999`: "", `123456789012345678901234567890`: `1.2345678901234568e+29`},
		"int": {
			`2.5`: `3i`, `-2.5`: `-3i`, `2.49`: `2i`, `-0.5`: `-1i`, `1.5e3`: `1500i`, `" 12\n"`: `12i`, `true`: `1i`, `false`: `0i`,
			`9223372036854775807`: `9223372036854775807i`, `9007199254740993.2`: `9007199254740993i`,
			`9223372036854775808`: "", `9223372036854775807.5`: "", `1e19`: "", `"2.5"`: "", `""`: "",
		},
		"float":  {`"4.75"`: `4.75`, `true`: `1`, `false`: `0`, `3`: `3`, `"x"`: "", `"1,5"`: "", `"1e999"`: ""},
		"double": {`"2"`: `2`},
		"string": {`1234567`: `"1234567"`, `1.50`: `"1.50"`, `true`: `"true"`},
		"bool": {
			`"1"`: `true`, `"T"`: `true`, `"True"`: `true`, `"ON"`: `true`, `"online"`: `true`, `0.1`: `true`, `7`: `true`, `true`: `true`,
			`"0"`: `false`, `"f"`: `false`, `"FALSE"`: `false`, `"off"`: `false`, `"Offline"`: `false`, `0.09`: `false`, `false`: `false`,
			`-1`: "", `"yes"`: "",
		},
	} {
		for value, field := range results {
			c := pointCase{payload: `{"k":1,"v":` + value + `}`, with: typed(to), want: "m k=1,v=" + field + " 7"}
			if field == "" {
				c.want, c.logs = "m k=1 7", "cast failure"
			}
			cases = append(cases, c)
		}
	}
	policy := func(p string) option { return all(typed("int"), func(c *influx.Config) { c.CastFailure = p }) }
	check(t, append(cases, []pointCase{
		{payload: `{"k":1,"v":"-Inf"}`, with: typed("float"), want: `m k=1 7`},
		{payload: `{"k":1,"v":"x"}`, with: policy("ignore"), want: `m k=1 7`},
		{payload: `{"k":1,"v":"x"}`, with: policy("fatal"), want: `cast failure: a value is no int (key "v")`},
		{payload: `{"t_n":1234567,"t_o":12.0,"f_v":1234567}`, with: all(envMode, typed("string")), want: `m,n=1.234567e+06,o=12 v="1.234567e+06" 7`},
	}...))
}

func TestTimes(t *testing.T) {
	unit := func(u string) option { return func(c *influx.Config) { c.TimeUnit = u } }
	timeKeys := func(k ...string) option { return func(c *influx.Config) { c.TimeKeys = append([]string{}, k...) } }
	check(t, []pointCase{
		{payload: `{"time":"x","at":"2026-01-01T01:00:00.5+01:00","ts":1,"v":1}`, want: `m v=1 1767225600500000000`},
		{payload: `{"at":null,"time":"2026-01-01 00:00:00z","v":1}`, want: `m v=1 1767225600000000000`},
		{payload: `{"ts":1767225600.123456789,"v":1}`, want: `m v=1 1767225600123456789`},
		{payload: `{"ts":1.7672256e12,"v":1}`, want: `m v=1 1767225600000000000`},
		{payload: `{"ts":1767225600000001,"v":1}`, want: `m v=1 1767225600000001000`},
		{payload: `{"ts":1767225600000000001,"v":1}`, want: `m v=1 1767225600000000001`},
		{payload: `{"ts":6000000000,"v":1}`, with: unit("s"), want: `m v=1 6000000000000000000`},
		{payload: `{"ts":5,"v":1}`, with: unit("ms"), want: `m v=1 5000000`},
		{payload: `{"ts":5,"v":1}`, with: unit("us"), want: `m v=1 5000`},
		{payload: `{"ts":5,"v":1}`, with: unit("ns"), want: `m v=1 5`},
		{payload: `{"seen":3,"ts":5}`, with: timeKeys("seen"), want: `m ts=5 3000000000`},
		{payload: `{"ts":5}`, with: timeKeys(), want: `m ts=5 7`},
		{payload: `{"ts":5}`, id: "a", own: true, want: `m,doc_id=a ts=5 7`},
		{payload: `{"ts":5}`, id: "a", want: `m,doc_id=a ts=5 7`},
		{payload: `{"ts":"1970-01-01T00:00:05Z","f_v":1}`, id: "a", with: envMode, want: `m v=1 5000000000`},
		{payload: `{"ts":5,"v":1}`, id: "a", own: true, with: timeKeys("ts"), want: `m,doc_id=a v=1 5000000000`},
		{payload: `{"ts":5,"f_v":1}`, with: envMode, want: `m v=1 7`, logs: "a time must be RFC 3339 text"},
		{payload: `{"ts":"01/02/2026","v":1}`, want: `unreadable time: "01/02/2026"`},
		{payload: `{"ts":true,"v":1}`, want: `unreadable time`},
		{payload: `{"ts":"0001-01-01T00:00:00Z","v":1}`, want: `time out of range`},
		{payload: `{"ts":1e30,"v":1}`, want: `time out of range`},
		{payload: `{"ts":1e999,"v":1}`, want: `time out of range`},
	})
}

func TestDocuments(t *testing.T) {
	const doc = `{"t_doc_id":"forged","v":1,"_id":"a/b","_rev":3}`
	check(t, []pointCase{
		{payload: doc, id: "a/b", own: true, want: `m,doc_id=a/b v=1,doc_rev=3i 7`},
		{payload: `{"_id":"a","_rev":0}`, id: "a", want: `m,doc_id=a doc_rev=0i 7`},
		{payload: `{"v":1,"_id":"a","_rev":0}`, id: "a", with: keys(hints{"doc_id": {Rename: "room"}, "doc_rev": {As: "drop"}}), want: `m,room=a v=1 7`},
		{payload: "", id: "a", own: true, want: `m,doc_id=a doc_deleted=true 7`},
		{payload: `{"_id":"a","_rev":3}`, want: `m _id="a",_rev=3 7`},
		{payload: `{"_id":"a","_rev":3}`, id: "a", with: all(envMode, keys(hints{"_id": {As: "tag"}, "_rev": {As: "field"}})), want: `m,_id=a _rev=3 7`},
		{payload: "", id: "a", with: envMode, want: `empty payload`},
	})
}

func TestModes(t *testing.T) {
	check(t, []pointCase{
		{payload: "21.50\r\n", with: single, want: `m level=21.5 7`},
		{payload: `{"a":1}`, with: single, want: `m level="{\"a\":1}" 7`},
		{payload: `nan`, with: single, want: `no field to write`},
		{payload: "\xff", with: single, want: `not text`},
		{payload: `21.5`, with: all(single, envMode), want: `m level="21.5" 7`},
		{payload: `21`, with: all(single, envMode, keys(hints{"level": {As: "drop", Type: "int", Rename: "n"}})), want: `m n=21i 7`},
		{topic: "esp/a/status", payload: `online`, with: espHome, want: `m status=true 7`},
		{topic: "esp/sensor/shed_Temp/state", payload: `4.5`, with: espHome, want: `m temp=4.5 7`},
		{topic: "esp/sensor/shed_temp/state", payload: `4.5`, with: all(espHome, envMode), want: `m temp="4.5" 7`},
		{topic: "esp/sensor/v/state", payload: `4`, with: all(espHome, keys(hints{"v": {As: "drop"}})), want: `no field to write`},
		{topic: "esp/binary_sensor/door/state", payload: `ON`, with: espHome, want: `m door=true 7`},
		{topic: "esp/switch/v/state", payload: `OFF`, with: all(espHome, typed("string")), want: `m v=false 7`},
		{topic: "esp/light/a/state", payload: `ON`, with: espHome, want: `not the status or a state`},
		{topic: "state", payload: `ON`, with: espHome, want: `not the status or a state`},
	})
}

func TestLimits(t *testing.T) {
	long := func(n int) string { return strings.Repeat("x", n) }
	check(t, []pointCase{
		{payload: `{"t_a":"` + long(64<<10) + `","v":1}`, want: `point too large: its measurement and tags`},
		{payload: `{"v":"` + long(1<<20+1) + `"}`, want: `point too large: field v`},
		{payload: `{"` + long(1<<20) + `":[` + strings.Repeat("1,", 100_000) + `1]}`, want: `point too large: its names and values`},
		{payload: strings.Repeat(`{"a":`, 1000) + "1" + strings.Repeat("}", 1000), want: `objects and arrays are nested`},
	})
}

func TestBadSettingsNameTheirKey(t *testing.T) {
	for want, change := range map[string]option{
		"url: must be a URL":                     func(c *influx.Config) { c.URL = "db.example:8086" },
		"bucket: is required":                    func(c *influx.Config) { c.Bucket = "" },
		"measurement: is required":               func(c *influx.Config) { c.Measurement = "" },
		"measurement: must not start with #":     func(c *influx.Config) { c.Measurement = "#m" },
		"measurement: must not hold":             func(c *influx.Config) { c.Measurement = "a\nb" },
		"token: must not hold":                   func(c *influx.Config) { c.Token = "abc\n" },
		"version: must be one of auto, 1, 2, 3":  func(c *influx.Config) { c.Version = "4" },
		"timeout:":                               func(c *influx.Config) { c.Timeout = 0 },
		"retries:":                               func(c *influx.Config) { c.Retries = -1 },
		"tls":                                    func(c *influx.Config) { c.TLS.CA = "absent.pem" },
		"tags:":                                  func(c *influx.Config) { c.Tags = map[string]string{"time": "x"} },
		"mode: must be one of json, single":      func(c *influx.Config) { c.Mode = "xml" },
		"field: must name":                       func(c *influx.Config) { c.Mode = "single" },
		"dedupeOn: needs mode json":              all(single, func(c *influx.Config) { c.DedupeOn = "id" }),
		"unmarked: must be one of field, ignore": func(c *influx.Config) { c.Unmarked = "tag" },
		"castFailure: must be one of ignore":     func(c *influx.Config) { c.CastFailure = "field" },
		"timeUnit: must be one of auto, s":       func(c *influx.Config) { c.TimeUnit = "h" },
		"keys.v.type: must be one of int":        typed("uint"),
		"keys.v.as: must be one of field":        keys(hints{"v": {As: "label"}}),
		"keys.v.rename:":                         keys(hints{"v": {Rename: "Time"}}),
		"keys.v: is the same name as V":          keys(hints{"v": {}, "V": {}}),
	} {
		if err := configure("http://127.0.0.1", change).Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
