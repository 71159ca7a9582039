package schema

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/internal/jsondoc"
)

func oneOf(items string) *rapid.Generator[string] { return rapid.SampledFrom(strings.Fields(items)) }

var (
	numbers = oneOf(`0 -0 1 1.0 1.5 -2 0.1 0.10000000000000000001 1e0 9007199254740993 9007199254740992`)
	keys    = oneOf(`"a" "b" "é\n" "\ud800"`)
)

func list(open, end string, items *rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(items, 0, 3), func(all []string) string {
		normal, _ := jsondoc.Normalize([]byte(open + strings.Join(all, ",") + end))
		return normal
	})
}

func member(keys, values *rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string { return keys.Draw(t, "key") + ":" + values.Draw(t, "value") })
}

func values(depth int) *rapid.Generator[string] {
	scalars := rapid.OneOf(numbers, oneOf(`null true "" "a" "🏠" "a\"b"`))
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, list("[", "]", values(depth-1)), list("{", "}", member(keys, values(depth-1))))
}

func schemas(depth int) *rapid.Generator[string] {
	if depth == 0 {
		return oneOf(`true false {} {"type":"number"}`)
	}
	inner := schemas(depth - 1)
	return list("{", "}", rapid.OneOf(
		member(oneOf(`"type"`), oneOf(`"object" "array" "string" "integer" "number" "boolean" ["null","integer"] ["number","integer"]`)),
		member(oneOf(`"minimum" "maximum" "exclusiveMinimum"`), numbers),
		member(oneOf(`"minLength" "maxLength" "minItems" "maxItems"`), oneOf("0 1 2")),
		member(oneOf(`"items" "additionalProperties" "not"`), inner),
		member(oneOf(`"properties"`), list("{", "}", member(keys, inner))),
		member(oneOf(`"required"`), list("[", "]", keys)),
		member(oneOf(`"enum" "const"`), list("[", "]", values(0))),
		oneOf(`"pattern":"^a" "items":[false] "$schema":"https://json-schema.org/draft/2020-12/meta/core"
			"$schema":"http://json-schema.org/draft-07/schema#" "$schema":"http://json-schema.org/draft-04/schema#"`),
	))
}

func TestQuickAcceptsNothingThatTheLibraryRefuses(t *testing.T) {
	allSchemas, allValues := schemas(2), values(2)
	fits, quickly := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		text := allSchemas.Draw(t, "schema")
		s, err := Compile(text)
		for i := 0; err == nil && i < 30; i++ {
			value := allValues.Draw(t, "value")
			refusal := s.compiled.Validate(decode(value))
			if refusal == nil {
				fits++
			}
			if s.quick.accepts(value) {
				if quickly++; refusal != nil {
					t.Fatalf("%s accepts %s: %v", text, value, refusal)
				}
			}
		}
	})
	if quickly < fits/3 {
		t.Errorf("only %d of %d fitting values were accepted quickly", quickly, fits)
	}
}

func TestOutlandishNumbersAreRefused(t *testing.T) {
	s, err := Compile(`{"items":{"multipleOf":2}}`)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Check(`[1e300,4]`); err != nil {
		t.Error(err)
	}
	if err := s.Check(`[2,1E99999999999999999999]`); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}
