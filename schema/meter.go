package schema

import (
	"errors"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A step holds one value to one part of a schema.
const (
	baseSteps    = 100_000
	stepsPerByte = 4
)

var errTooManySteps = errors.New("checking it takes too many steps; in a schema that refers to itself, use if and then in place of oneOf or anyOf")

// meter ends a check that runs away. The library tries every alternative on the whole of a value,
// so under a recursive schema each level of a document can double its work, while every writer waits.
// It is an extension of each part of the schema, which is the one way to be called during a check.
type meter struct{ left int }

func (m *meter) install(compiler *jsonschema.Compiler) {
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "mqttdb:///meter",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return m, nil },
	})
}

// Validate implements jsonschema.SchemaExt.
func (m *meter) Validate(*jsonschema.ValidatorContext, any) {
	if m.left--; m.left < 0 {
		panic(errTooManySteps)
	}
}

// check validates a value within the steps that the size of its text allows.
func (m *meter) check(s *jsonschema.Schema, value any, size int) (err error) {
	m.left = baseSteps + stepsPerByte*size
	defer func() {
		if m.left < 0 {
			err = recover().(error)
		}
	}()
	return s.Validate(value)
}
