package fast

import (
	"math"
	"strings"
	"time"

	"mqttdb/js/value"
)

var dateFunctions = map[string]builtin{
	"Date.now":   func(call) val { return now() },
	"new Date()": func(c call) val { return c.newHolder(classDate, now()) },
	"Date.parse": func(c call) val { return c.parseDate(c.stringArg(0)) },
	"new Date": func(c call) val {
		if len(c.args) != 1 {
			handOver("a date from its parts")
		}
		v := c.primitive(c.args[0])
		if v.Is(value.KindString) {
			return c.newHolder(classDate, c.parseDate(v.Text()))
		}
		millis := math.NaN()
		if f := c.number(v); math.Abs(f) <= 8.64e15 {
			millis = float64(int64(f))
		}
		return c.newHolder(classDate, value.Number(millis))
	},
}

var dateMethods = func() map[string]builtin {
	table := map[string]builtin{
		"getTime": func(c call) val { return c.primitive(c.self) },
		"valueOf": func(c call) val { return c.primitive(c.self) },
		"toJSON":  func(c call) val { return c.dateJSON(c.self) },
		"toISOString": func(c call) val {
			text := c.dateJSON(c.self)
			if text == value.Null {
				handOver("an invalid date")
			}
			return text
		},
	}
	for name, part := range map[string]func(time.Time) int{
		"FullYear": time.Time.Year, "Date": time.Time.Day,
		"Hours": time.Time.Hour, "Minutes": time.Time.Minute, "Seconds": time.Time.Second,
		"Month": func(t time.Time) int { return int(t.Month()) - 1 },
		"Day":   func(t time.Time) int { return int(t.Weekday()) },
	} {
		table["get"+name], table["getUTC"+name] = datePart(part, time.Time.Local), datePart(part, time.Time.UTC)
	}
	return table
}()

func now() val { return value.Number(float64(time.Now().UnixMilli())) }

// timeOf returns the time of a date, unless that is invalid.
func timeOf(date val) (t time.Time, ok bool) {
	millis := objectOf(date).items[0].Float()
	return time.UnixMilli(int64(millis)), !math.IsNaN(millis)
}

func datePart(part func(time.Time) int, inZone func(time.Time) time.Time) builtin {
	return func(c call) val {
		if t, ok := timeOf(c.self); ok {
			return integer(part(inZone(t)))
		}
		return value.Number(math.NaN())
	}
}

func (m *machine) dateJSON(date val) val {
	t, ok := timeOf(date)
	if !ok {
		return value.Null
	}
	if t = t.UTC(); t.Year() < 0 || t.Year() > 9999 {
		handOver("a distant year")
	}
	m.spend(64)
	return m.newString(t.Format("2006-01-02T15:04:05.000Z"))
}

// parseDate reads a day, or an RFC 3339 time, strictly: Go allows more than JavaScript does.
func (m *machine) parseDate(s string) val {
	m.spend(32 + len(s))
	layout := time.RFC3339
	if len(s) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	t, err := time.Parse(layout, s)
	if err != nil || layout == time.RFC3339 && !strictTime(s) {
		handOver("an unusual date")
	}
	return value.Number(float64(t.UnixMilli()))
}

func strictTime(s string) bool {
	const hourEnd = len("2006-01-02T15")
	offset := s[len(s)-len("07:00"):]
	return s[hourEnd] == ':' && !strings.Contains(s, ",") && (s[len(s)-1] == 'Z' || offset < "24" && offset[3] < '6')
}
