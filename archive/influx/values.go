package influx

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
	"github.com/tidwall/gjson"
)

const (
	typeInt    = "int"
	typeFloat  = "float"
	typeDouble = "double"
	typeString = "string"
	typeBool   = "bool"
)

var (
	errCast    = errors.New("cast failure")
	errMissing = errors.New("no reading") // nan or inf, which sensors send in place of a value
)

// cast turns a JSON string, number or boolean into a field of the given type, or else of its own.
func cast(v gjson.Result, to string, envMode bool) (lineprotocol.Value, error) {
	switch {
	case to == typeInt:
		n, err := toInt(v)
		return lineprotocol.IntValue(n), err
	case to == typeFloat, to == typeDouble, to == "" && v.Type == gjson.Number:
		return toFloat(v)
	case to == typeBool, to == "" && v.IsBool():
		b, err := toBool(v)
		return lineprotocol.BoolValue(b), err
	}
	value, ok := lineprotocol.StringValue(toText(v, envMode))
	if !ok {
		return value, errCast
	}
	return value, nil
}

// toText keeps a number's digits. mqtt2influxdb prints a float64 instead, as in 1.234567e+06.
func toText(v gjson.Result, envMode bool) string {
	switch {
	case v.Type == gjson.String:
		return v.Str
	case v.Type == gjson.Number && envMode:
		return fmt.Sprint(v.Num)
	}
	return v.Raw
}

func toInt(v gjson.Result) (int64, error) {
	switch v.Type {
	case gjson.String:
		return parseInt(strings.TrimSpace(v.Str))
	case gjson.Number:
		return round(plainDecimal(v))
	}
	return v.Int(), nil
}

func parseInt(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errCast
	}
	return n, nil
}

// round works on the digits, since a float64 has only 53 bits. Halves go away from zero.
func round(decimal string) (int64, error) {
	whole, fraction, _ := strings.Cut(decimal, ".")
	n, err := parseInt(whole)
	switch {
	case err != nil || fraction < "5":
		return n, err
	case n == math.MinInt64 || n == math.MaxInt64:
		return 0, errCast
	case whole[0] == '-':
		return n - 1, nil
	}
	return n + 1, nil
}

// plainDecimal spells a number without an exponent.
func plainDecimal(number gjson.Result) string {
	if strings.ContainsAny(number.Raw, "eE") {
		return strconv.FormatFloat(number.Num, 'f', -1, 64)
	}
	return number.Raw
}

func toFloat(v gjson.Result) (value lineprotocol.Value, err error) {
	f := v.Float()
	if v.Type == gjson.String {
		if f, err = strconv.ParseFloat(strings.TrimSpace(v.Str), 64); err != nil {
			return value, errCast
		}
	}
	value, finite := lineprotocol.FloatValue(f)
	switch {
	case finite:
		return value, nil
	case v.Type == gjson.String:
		return value, errMissing
	}
	return value, errCast
}

func toBool(v gjson.Result) (bool, error) {
	switch {
	case v.IsBool():
		return v.Bool(), nil
	case v.Type == gjson.Number && v.Num >= 0:
		return v.Num >= 0.1, nil
	}
	switch strings.ToLower(strings.TrimSpace(v.Str)) {
	case "1", "t", "true", "on", "online":
		return true, nil
	case "0", "f", "false", "off", "offline":
		return false, nil
	}
	return false, errCast
}

// parseTime reads RFC 3339 text, or a number of units since 1970.
func parseTime(v gjson.Result, unit string) (time.Time, error) {
	switch v.Type {
	case gjson.String:
		// RFC 3339 allows lower case, and a space for the T.
		t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(v.Str, " ", "T", 1)))
		if err != nil {
			break
		}
		if !time.Unix(0, t.UnixNano()).Equal(t) {
			return t, errTimeRange(v)
		}
		return t, nil
	case gjson.Number:
		if unit == auto {
			unit = epochUnit(math.Abs(v.Num))
		}
		since, err := time.ParseDuration(plainDecimal(v) + unit) // exact, unlike a float64
		if err != nil {
			return time.Time{}, errTimeRange(v)
		}
		return time.Unix(0, int64(since)), nil
	}
	return time.Time{}, fmt.Errorf("unreadable time: %.60s is not like \"2026-01-31T12:00:00Z\" (RFC 3339, with a zone)", v.Raw)
}

func errTimeRange(v gjson.Result) error {
	return fmt.Errorf("time out of range: %.60s is not within the years 1678 to 2261", v.Raw)
}

func epochUnit(size float64) string {
	switch {
	case size < 5e9:
		return "s"
	case size < 5e12:
		return "ms"
	case size < 5e15:
		return "us"
	}
	return "ns"
}
