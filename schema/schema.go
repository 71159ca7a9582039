// Package schema checks documents against JSON Schemas.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"mqttdb/internal/jsondoc"
)

// Schema is a compiled JSON Schema, of draft 2020-12 unless its $schema names another.
// It checks one value at a time.
type Schema struct {
	compiled *jsonschema.Schema
	quick    *quick
	meter    *meter
}

const (
	location = "mqttdb:///schema"
	maxParts = 10_000 // the library compiles in quadratic time
)

// Compile compiles a schema that is given as normal JSON.
func Compile(normal string) (*Schema, error) {
	if number := outlandish(normal); number != "" {
		return nil, fmt.Errorf("the number %.40s is too long or too large", number)
	}
	if strings.Count(normal, "{")+strings.Count(normal, "true")+strings.Count(normal, "false") > maxParts {
		return nil, fmt.Errorf("it has more than %d parts", maxParts)
	}
	compiler, steps := jsonschema.NewCompiler(), new(meter)
	steps.install(compiler)
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(location, decode(normal)); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err, withValue)
	} else if err != nil {
		return nil, err
	}
	return &Schema{compiled, newQuick(normal, compiled), steps}, nil
}

// noLoader replaces the library's loader, which reads files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema can only refer to its own parts")
}

// Check returns an error that names the property but not its value, unless the normal value fits the schema.
func (s *Schema) Check(normal string) error {
	if s.quick.accepts(normal) {
		return nil
	}
	if outlandish(normal) != "" {
		return errors.New("a number in it is too long or too large to be checked")
	}
	return explain(s.meter.check(s.compiled, normal), withoutValue)
}

// outlandish returns a number of the value that has, or stands for, over a thousand digits.
// The library would write out 1e999999 in full, while every writer waits.
func outlandish(normal string) (number string) {
	const most = 1000
	if jsondoc.IsNumber(normal) {
		_, exponent, _ := strings.Cut(strings.ToLower(normal), "e")
		if n, _ := strconv.Atoi(exponent); len(normal) > most || n > most || n < -most {
			return normal
		}
	} else if normal[0] == '{' || normal[0] == '[' {
		gjson.Parse(normal).ForEach(func(_, inner gjson.Result) bool {
			number = outlandish(inner.Raw)
			return number == ""
		})
	}
	return number
}

// decode gives the library its form of a value, with numbers as text so that they stay exact.
func decode(normal string) any {
	switch normal[0] {
	case '{':
		object := map[string]any{}
		for key, value := range jsondoc.Members(normal) {
			object[gjson.Parse(key).Str] = decode(value)
		}
		return object
	case '[':
		array := []any{}
		for element := range jsondoc.Elements(normal) {
			array = append(array, decode(element))
		}
		return array
	}
	if jsondoc.IsNumber(normal) {
		return json.Number(normal)
	}
	return gjson.Parse(normal).Value()
}
