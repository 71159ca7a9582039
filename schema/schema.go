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
type Schema struct {
	compiled *jsonschema.Schema
	quick    *quick
}

const location = "mqttdb:///schema"

// Compile compiles a schema that is given as normal JSON.
func Compile(normal string) (*Schema, error) {
	if number := outlandish(normal); number != "" {
		return nil, fmt.Errorf("the number %.40s is too long or too large", number)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(location, decode(normal)); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	} else if err != nil {
		return nil, err
	}
	return &Schema{compiled, newQuick(normal, compiled)}, nil
}

// noLoader replaces the library's loader, which reads files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema can only refer to its own parts")
}

// Check returns an error that names the property, unless the normal value fits the schema.
func (s *Schema) Check(normal string) error {
	if s.quick.accepts(normal) {
		return nil
	}
	if number := outlandish(normal); number != "" {
		return fmt.Errorf("the number %.40s is too long or too large to be checked", number)
	}
	return explain(s.compiled.Validate(decode(normal)))
}

// explain turns the library's tree of causes into one line about the first few.
func explain(err error) error {
	const most = 3
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var causes []string
	var visit func(*jsonschema.ValidationError)
	visit = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 && len(causes) < most {
			cause := e.BasicOutput().Error.String()
			if len(e.InstanceLocation) > 0 {
				cause = strings.Join(e.InstanceLocation, ".") + ": " + cause
			}
			causes = append(causes, fmt.Sprintf("%.300s", cause))
		}
		for _, cause := range e.Causes {
			visit(cause)
		}
	}
	visit(invalid)
	return errors.New(strings.Join(causes, "; "))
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
