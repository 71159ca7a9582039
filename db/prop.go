package db

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// propEdit is the method and the path of a Prop.
type propEdit struct {
	method string
	path   []string
}

const maxPath = 64 << 10

func invalidProp(format string, args ...any) error {
	return fault.New(fault.InvalidProp, format, args...)
}

func parseProp(object string) (p *propEdit, val string, err error) {
	p = new(propEdit)
	var method, path gjson.Result
	for key, value := range jsondoc.Members(object) {
		switch key {
		case `"method"`:
			method = gjson.Parse(value)
		case `"prop"`:
			path = gjson.Parse(value)
		case `"val"`:
			val = value
		}
	}
	switch p.method = method.Str; p.method {
	case "set", "create", "del", "inc", "push":
	default:
		return p, "", invalidProp(`"method" must be "set", "create", "del", "inc" or "push", not %.80s`, cmp.Or(method.Raw, "missing"))
	}
	switch {
	case path.Type != gjson.String:
		return p, "", invalidProp(`"prop" must be a string, the path of the property`)
	case len(path.Str) > maxPath:
		return p, "", fault.New(fault.TooLarge, "the path has %d bytes, and the limit is %d", len(path.Str), maxPath)
	case val == "" && p.method != "del":
		return p, "", invalidProp(`the method %q needs "val"`, p.method)
	case p.method == "inc" && !jsondoc.IsNumber(val):
		return p, "", invalidProp(`the method "inc" needs a number as "val", not %s`, jsondoc.Kind(val))
	}
	p.path = jsondoc.SplitPath(path.Str)
	if first := p.path[0]; first == "_id" || first == "_rev" {
		return p, "", invalidProp("%s belongs to the database and cannot be changed", first)
	}
	return p, val, nil
}

// apply returns the body after the edit.
func (p *propEdit) apply(body, val string) (string, error) {
	place := jsondoc.Find(body, p.path)
	old := place.Value()
	switch p.method {
	case "del":
		return place.Delete(), nil
	case "create":
		if old != "" || place.ThroughScalar() {
			return body, nil
		}
	case "inc", "push":
		if place.ThroughScalar() {
			return "", invalidProp("the path leads through a value that is no object or array")
		}
		combine := push
		if p.method == "inc" {
			combine = add
		}
		var err error
		if val, err = combine(old, val); err != nil {
			return "", err
		}
	}
	return place.Set(val)
}

func push(array, element string) (string, error) {
	switch {
	case array == "" || array == "[]":
		return "[" + element + "]", nil
	case array[0] != '[':
		return "", invalidProp(`"push" needs an array, and the property is %s`, jsondoc.Kind(array))
	}
	return array[:len(array)-1] + "," + element + "]", nil
}

// add sums integers exactly, however long, and other numbers as JavaScript does.
func add(a, b string) (string, error) {
	if a = cmp.Or(a, "0"); !jsondoc.IsNumber(a) {
		return "", invalidProp(`"inc" needs a number, and the property is %s`, jsondoc.Kind(a))
	}
	x, _ := strconv.ParseFloat(a, 64) // out of range, they are infinite
	y, _ := strconv.ParseFloat(b, 64)
	sum := x + y
	if math.IsInf(sum, 0) || math.IsNaN(sum) {
		return "", invalidProp("the sum is too large for a number")
	}
	if !strings.ContainsAny(a+b, ".eE") {
		m, _ := new(big.Int).SetString(a, 10)
		n, _ := new(big.Int).SetString(b, 10)
		return m.Add(m, n).String(), nil
	}
	if size := math.Abs(sum); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(sum, 'e', -1, 64), nil
	}
	return strconv.FormatFloat(sum, 'f', -1, 64), nil
}
