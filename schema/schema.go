// Package schema checks documents against JSON Schemas.
package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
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
	value := decode(normal)
	if number := outlandish(value); number != "" {
		return nil, fmt.Errorf("the number %.40s is too long or too large", number)
	}
	if strings.Count(normal, "{")+strings.Count(normal, "true")+strings.Count(normal, "false") > maxParts {
		return nil, fmt.Errorf("it has more than %d parts", maxParts)
	}
	compiler, steps := jsonschema.NewCompiler(), new(meter)
	steps.install(compiler)
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(location, value); err != nil {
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
	value := decode(normal)
	if outlandish(value) != "" {
		return errors.New("a number in it is too long or too large to be checked")
	}
	return explain(s.meter.check(s.compiled, value, len(normal)), withoutValue)
}

// outlandish returns a number of the value that has, or stands for, over a thousand digits.
// The library would write out 1e999999 in full, while every writer waits.
func outlandish(value any) (number json.Number) {
	const most = 1000
	switch value := value.(type) {
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(value)), "e")
		if n, _ := strconv.Atoi(exponent); len(value) > most || n > most || n < -most {
			return value
		}
	case []any:
		for _, inner := range value {
			number = cmp.Or(number, outlandish(inner))
		}
	case map[string]any:
		for _, inner := range value {
			number = cmp.Or(number, outlandish(inner))
		}
	}
	return number
}

// decode gives the library its form of a value, with numbers as text so that they stay exact.
func decode(normal string) any {
	value, _ := jsonschema.UnmarshalJSON(strings.NewReader(normal)) // it is valid
	return value
}
