package value

import (
	"math"
	"strconv"

	"github.com/dop251/goja/ftoa"

	"mqttdb/internal/jsondoc"
)

// AppendJSON appends v as JSON.stringify writes an element of an array: undefined gives null.
func AppendJSON(dst []byte, v Value) []byte {
	switch v.Kind() {
	case KindBool:
		return strconv.AppendBool(dst, v.Truthy())
	case KindString:
		return jsondoc.AppendString(dst, v.Text())
	case KindArray:
		return appendArray(dst, v)
	case KindObject:
		return appendObject(dst, v)
	case KindNumber:
		if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return AppendNumber(dst, f)
		}
	}
	return append(dst, "null"...)
}

func appendArray(dst []byte, v Value) []byte {
	dst = append(dst, '[')
	for i, item := range v.Items() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendJSON(dst, item)
	}
	return append(dst, ']')
}

func appendObject(dst []byte, v Value) []byte {
	dst = append(dst, '{')
	start, keys := len(dst), v.Keys()
	for i, item := range v.Items() {
		if item == Undefined {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(jsondoc.AppendString(dst, keys[i]), ':')
		dst = AppendJSON(dst, item)
	}
	return append(dst, '}')
}

// AppendNumber appends JavaScript's String(f).
func AppendNumber(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size <= 1<<53 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	default:
		return append(dst, ftoa.FToStr(f, ftoa.ModeStandard, 0, nil)...)
	}
}
