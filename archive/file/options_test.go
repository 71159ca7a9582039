package file

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/bytesize"
)

const (
	one = `{"a":1,"_topic":"t"}`
	two = `{"a":2,"_topic":"t"}`
)

func TestOptions(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Config)
		want   files
	}{
		"jsonl":      {format(JSONL), files{"a.jsonl": one + "\n" + two + "\n"}},
		"json":       {format(JSON), files{"a.json": "[\n" + one + ",\n" + two + "\n]\n"}},
		"csv":        {format(CSV), files{"a.csv": "a,_topic\n1,t\n2,t\n"}},
		"delimiter":  {func(c *Config) { c.Format, c.Delimiter = CSV, "§" }, files{"a.csv": "a§_topic\n1§t\n2§t\n"}},
		"table":      {func(c *Config) { c.Format, c.Table = CSV, "../x" }, files{"%2E.%2Fx.csv": "a,_topic\n1,t\n2,t\n"}},
		"pattern":    {func(c *Config) { c.Pattern = "%Y/{0}_{topic}_{id}_%m%d" }, files{"2026/a_t_t_0304": one + "\n" + two + "\n"}},
		"maxRecords": {func(c *Config) { c.MaxRecords = 1 }, files{"a.jsonl": one + "\n", "a.1.jsonl": two + "\n"}},
		"maxBytes fits": {
			func(c *Config) { c.Format, c.MaxBytes = JSON, new(bytesize.Size(47)) },
			files{"a.json": "[\n" + one + ",\n" + two + "\n]\n"},
		},
		"maxBytes is passed": {
			func(c *Config) { c.Format, c.MaxBytes = JSON, new(bytesize.Size(46)) },
			files{"a.json": "[\n" + one + "\n]\n", "a.1.json": "[\n" + two + "\n]\n"},
		},
		"maxBytes is below a record": {
			func(c *Config) { c.MaxBytes = new(bytesize.Size(1)) },
			files{"a.jsonl": one + "\n", "a.1.jsonl": two + "\n"},
		},
		"timestamp": {
			func(c *Config) { c.Format, c.Timestamp = CSV, true },
			files{"a.csv": "a,_ts,_topic\n1,2026-03-04T12:05:06.789Z,t\n2,2026-03-04T12:05:06.789Z,t\n"},
		},
		"timezone and dateFormat": {
			func(c *Config) {
				c.Format, c.Timestamp, c.Pattern, c.Timezone, c.DateFormat = CSV, true, "%d", "Pacific/Auckland", "HH:mmK"
			},
			files{"05": "a,_ts,_topic\n1,01:05+13:00,t\n2,01:05+13:00,t\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := start(t, c.change)
			a.publish(`{"a":1}`, `{"a":2}`)
			a.expect(c.want)

			a = start(t, c.change)
			a.publish(`{"a":1}`)
			a.restart()
			a.publish(`{"a":2}`)
			a.expect(c.want)
		})
	}
}

func TestDateFormats(t *testing.T) {
	for layout, want := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss.fffZ": "2026-03-04T13:05:06.789Z",
		`yy M/d h:m:s hh tt zzz K`:   "26 3/4 1:5:6 01 PM +01:00 +01:00",
		`f fffffff "Monday 1" \d`:    "7 7891234 Monday 1 d",
		"ddd MMM dddd MMMM zz":       "Wed Mar Wednesday March +01",
	} {
		parsed, err := parseDateLayout(layout)
		must(t, err)
		if got := string(parsed.append(nil, noon.In(time.FixedZone("", 3600)))); got != want {
			t.Errorf("%s gave %q, want %q", layout, got, want)
		}
	}
}

func TestBadSettingsNameTheirKey(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"dir: must": func(c *Config) { c.Dir = "" },
		"format: must be one of jsonl, json, csv": format("xml"),
		"pattern: unknown":                        func(c *Config) { c.Pattern = "{rev}" },
		`dateFormat: unknown code "DD"`:           func(c *Config) { c.DateFormat = "yyyy-DD" },
		"dateFormat: a quote":                     func(c *Config) { c.DateFormat = "yyyy'T" },
		"dateFormat: must be spelled":             func(c *Config) { c.DateFormat = "s" },
		"timezone: must":                          func(c *Config) { c.Timezone = "Mars/Olympus" },
		"delimiter: must":                         func(c *Config) { c.Delimiter = `"` },
		"delimiter: must be":                      func(c *Config) { c.Delimiter = "" },
		"newColumns: must":                        func(c *Config) { c.NewColumns = "drop" },
		"csvFormulas: must":                       func(c *Config) { c.CSVFormulas = "off" },
		"maxRecords: must":                        func(c *Config) { c.MaxRecords = -1 },
		"maxBytes: must":                          func(c *Config) { c.Format, c.MaxBytes = JSON, new(bytesize.Size(0)) },
		"maxAge: must":                            func(c *Config) { c.MaxAge = -1 },
	} {
		err := newArchiver(t, "home", change).config.Validate()
		if _, ok := errors.AsType[*sink.KeyError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOutputIsTheSameForTheSameFiles(t *testing.T) {
	a, b := DefaultConfig(), DefaultConfig()
	a.Dir, b.Dir, b.Pattern, b.Table = "out", "./out/", "{0}.jsonl", "x"
	if a.Traits("x") != b.Traits("y") || a.Traits("x") == a.Traits("y") {
		t.Error(a.Traits("x"), a.Traits("y"), b.Traits("y"))
	}
}

func TestPayloads(t *testing.T) {
	for _, c := range []struct {
		record sink.Record
		want   string
	}{
		{sink.Record{Payload: "{ \"z\": 1.50,\n \"a\": null }"}, `{"z":1.50,"a":null,"_topic":""}`},
		{sink.Record{Payload: `{}`}, `{"_topic":""}`},
		{sink.Record{Payload: `[1]`}, `{"_value":[1],"_topic":""}`},
		{sink.Record{Payload: "{oops\n"}, `{"_raw":"{oops\n","_topic":""}`},
		{sink.Record{Payload: "\xff\x00"}, `{"_base64":"/wA=","_topic":""}`},
		{sink.Record{Payload: `{"_topic":1,"__topic":2}`}, `{"_topic":1,"__topic":2,"___topic":""}`},
		{sink.Record{Payload: `{"a":{"_topic":1},"b_topic":2}`}, `{"a":{"_topic":1},"b_topic":2,"_topic":""}`},
		{sink.Record{ID: `a"`, Own: true, Seq: 7}, `{"_id":"a\"","_deleted":true,"_topic":"","_seq":7}`},
		{sink.Record{Payload: `{}`, Meta: &sink.Meta{QoS: 2, Retained: true}}, `{"_topic":"","_qos":2,"_dup":false,"_retained":true}`},
	} {
		a := start(t, format(JSONL))
		a.write(c.record)
		a.expect(files{"a.jsonl": c.want + "\n"})
	}
}

func TestRejectsLetTheRestThrough(t *testing.T) {
	a := start(t, format(JSONL))
	a.publish("")
	got := a.publish("", strings.Repeat("[", 201)+strings.Repeat("]", 201), `{"a":1}`)
	if len(got) != 2 || got[0].Index != 0 || got[0].Dead || got[1].Index != 1 || !got[1].Dead {
		t.Errorf("rejects: %+v", got)
	}
	a.expect(files{"a.jsonl": one + "\n"})
}

func TestLongIntegersKeepTheirDigits(t *testing.T) {
	for name, want := range map[string]string{
		JSONL: `{"t_serial":9007199254740993,"f_pulses":9007199254740995,"_topic":"t"}` + "\n",
		CSV:   "t_serial,f_pulses,_topic\n9007199254740993,9007199254740995,t\n",
	} {
		a := start(t, format(name))
		a.publish(`{"t_serial":9007199254740993,"f_pulses":9007199254740995}`)
		a.expect(files{"a." + name: want})
	}
}

func TestEveryCSVPartHasOneHeader(t *testing.T) {
	a := start(t, func(c *Config) { c.Format, c.MaxRecords = CSV, 2 })
	a.publish(`{"x":1,"y":1}`, `{"x":2,"y":2}`, `{"x":3,"y":3}`)
	a.restart()
	a.publish(`{"x":4,"y":4}`, `{"x":5,"y":5}`)
	const header = "x,y,_topic\n"
	a.expect(files{"a.csv": header + "1,1,t\n2,2,t\n", "a.1.csv": header + "3,3,t\n4,4,t\n", "a.2.csv": header + "5,5,t\n"})
}

func TestNewColumns(t *testing.T) {
	for mode, want := range map[string]files{
		"rotate": {"a.csv": "a,_topic\n1,t\n", "a.1.csv": "a,_topic,b\n,t,2\n3,t,\n"},
		"extra":  {"a.csv": "a,_topic,_extra\n1,t,\n,t,\"{\"\"b\"\":2}\"\n3,t,\n"},
	} {
		a := start(t, func(c *Config) { c.Format, c.NewColumns = CSV, mode })
		a.publish(`{"a":1}`, `{"b":2}`)
		a.restart()
		a.publish(`{"a":3}`)
		a.expect(want)
	}
}

func TestCSVFormulas(t *testing.T) {
	for mode, want := range map[string]string{"guard": "'@a,_topic\n'=1,t\n-2,t\n", "raw": "@a,_topic\n=1,t\n-2,t\n"} {
		a := start(t, func(c *Config) { c.Format, c.CSVFormulas = CSV, mode })
		a.publish(`{"@a":"=1"}`)
		a.restart()
		a.publish(`{"@a":-2}`)
		a.expect(files{"a.csv": want})
	}
}

func TestWithoutAppendEachStartOpensAPart(t *testing.T) {
	a := start(t, func(c *Config) { c.Append = false })
	a.publish(`{"a":1}`)
	a.publish(`{"a":2}`)
	a.restart()
	a.restart()
	a.publish(`{"a":1}`)
	a.expect(files{"a.jsonl": one + "\n" + two + "\n", "a.1.jsonl": one + "\n"})
}

func TestMaxAgeSparesForeignAndOpenFiles(t *testing.T) {
	a := start(t, func(c *Config) { c.MaxRecords, c.MaxAge = 2, time.Hour })
	a.put("a.jsonl", one+"\n")
	a.publish(`{"a":2}`, `{"a":1}`, `{"a":2}`, `{"a":1}`)
	all := a.files()
	must(t, a.sink.Expire(time.Now()))
	a.expect(all)

	a.restart()
	must(t, a.sink.Expire(time.Now().Add(48*time.Hour)))
	a.restart()
	a.publish(`{"a":2}`)
	a.expect(files{"a.jsonl": one + "\n" + two + "\n", "a.2.jsonl": one + "\n" + two + "\n"})
}

func TestPreviewTouchesNothing(t *testing.T) {
	a := newArchiver(t, t.TempDir(), format(CSV))
	s, err := a.config.New(sink.Env{Name: "a"})
	must(t, err)
	got, err := s.Preview(messages(`{"a":1}`)[0])
	must(t, err)
	if _, err := os.Stat(a.path("")); err == nil || got != "a.csv:\na,_topic\n1,t\n" {
		t.Errorf("got %q and %v", got, err)
	}
}
