package influx

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"mqttdb/internal/jsondoc"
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

type kind uint8

const (
	kindString kind = iota
	kindNumber
	kindInt // only as the result of a cast
	kindBool
)

// scalar is a value as text, so that numbers keep their digits and mostly need no parsing.
type scalar struct {
	text string
	kind kind
}

// scalarOf takes a JSON string, number or boolean. Anything else counts as its JSON text.
func scalarOf(json string) scalar {
	switch json[0] {
	case '"':
		return scalar{jsondoc.Unquote(json), kindString}
	case 't', 'f':
		return scalar{json, kindBool}
	case '{', '[':
		return scalar{json, kindString}
	}
	return scalar{json, kindNumber}
}

// cast returns v as a field of the given type, or else of its own.
func (v scalar) cast(to string, envMode bool) (scalar, error) {
	switch {
	case to == typeInt:
		n, err := v.toInt()
		return scalar{strconv.FormatInt(n, 10), kindInt}, err
	case to == typeFloat, to == typeDouble, to == "" && v.kind == kindNumber:
		text, err := v.toFloat()
		return scalar{text, kindNumber}, err
	case to == typeBool:
		b, err := v.toBool()
		return scalar{strconv.FormatBool(b), kindBool}, err
	case to == typeString:
		return scalar{v.toText(envMode), kindString}, nil
	}
	return v, nil
}

// toText keeps a number's digits. mqtt2influxdb prints a float64 instead, as in 1.234567e+06.
func (v scalar) toText(envMode bool) string {
	if v.kind == kindNumber && envMode {
		return fmt.Sprint(v.number())
	}
	return v.text
}

// number is infinite for a number beyond float64.
func (v scalar) number() float64 {
	f, _ := strconv.ParseFloat(v.text, 64)
	return f
}

func (v scalar) hasExponent() bool {
	return strings.IndexByte(v.text, 'e') >= 0 || strings.IndexByte(v.text, 'E') >= 0
}

// decimal spells a number without an exponent.
func (v scalar) decimal() string {
	if v.hasExponent() {
		return strconv.FormatFloat(v.number(), 'f', -1, 64)
	}
	return v.text
}

// digits returns what there is to parse, with booleans as 1 and 0.
func (v scalar) digits() string {
	switch {
	case v.kind != kindBool:
		return strings.TrimSpace(v.text)
	case v.text == "true":
		return "1"
	}
	return "0"
}

// toInt rounds by the digits, since a float64 has only 53 bits. Halves go away from zero.
func (v scalar) toInt() (int64, error) {
	whole, fraction := v.digits(), ""
	if v.kind == kindNumber {
		whole, fraction, _ = strings.Cut(v.decimal(), ".")
	}
	switch n, err := strconv.ParseInt(whole, 10, 64); {
	case err == nil && fraction < "5":
		return n, nil
	case err != nil || n == math.MinInt64 || n == math.MaxInt64:
		return 0, errCast
	case whole[0] == '-':
		return n - 1, nil
	default:
		return n + 1, nil
	}
}

func (v scalar) toFloat() (string, error) {
	const surelyInRange = 24 // digits
	if v.kind == kindNumber && len(v.text) <= surelyInRange && !v.hasExponent() {
		return v.text, nil
	}
	f, err := strconv.ParseFloat(v.digits(), 64)
	switch {
	case err != nil:
		return "", errCast
	case math.IsNaN(f) || math.IsInf(f, 0):
		return "", errMissing
	}
	return strconv.FormatFloat(f, 'g', -1, 64), nil
}

func (v scalar) toBool() (bool, error) {
	if v.kind == kindNumber && v.number() >= 0 {
		return v.number() >= 0.1, nil
	}
	switch strings.ToLower(v.digits()) {
	case "1", "t", "true", "on", "online":
		return true, nil
	case "0", "f", "false", "off", "offline":
		return false, nil
	}
	return false, errCast
}

// toTime reads RFC 3339 text, or a number of units since 1970.
func (v scalar) toTime(unit string) (time.Time, error) {
	if v.kind == kindNumber {
		if unit == auto {
			unit = epochUnit(math.Abs(v.number()))
		}
		if since, err := time.ParseDuration(v.decimal() + unit); err == nil { // exact, unlike a float64
			return time.Unix(0, int64(since)), nil
		}
	} else {
		// RFC 3339 allows lower case, and a space for the T.
		t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(v.text, " ", "T", 1)))
		if err != nil {
			return t, fmt.Errorf("unreadable time: %.60q is not like 2026-01-31T12:00:00Z (RFC 3339, with a zone)", v.text)
		}
		if time.Unix(0, t.UnixNano()).Equal(t) {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("time out of range: %.60s is not within the years 1678 to 2261", v.text)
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
