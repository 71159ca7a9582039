package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/internal/jsondoc"
	_ "mqttdb/internal/testbed/seeded"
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
			refusal := s.meter.check(s.compiled, decode(value), len(value))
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

// A user may have the right to extend a document and none to read it.
func TestRefusalsQuoteNoValue(t *testing.T) {
	for rule, c := range map[string][2]string{
		`"pattern":"^a"`:       {`"x4711"`, `pin: does not match the pattern "^a"`},
		`"format":"email"`:     {`"x4711"`, "pin: is no valid email"},
		`"maximum":60`:         {`4711`, "pin: maximum is 60"},
		`"exclusiveMinimum":0`: {`-4711e9`, "pin: exclusiveMinimum is 0"},
		`"multipleOf":2`:       {`4711`, "pin: multipleOf is 2"},
		`"maxLength":3`:        {`"4711"`, "pin: maxLength is 3"},
		`"type":"string"`:      {`4711`, "pin: got number, want string"},
	} {
		s, err := Compile(`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"pin":{` + rule + `}}}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.Check(`{"pin":` + c[0] + `}`)); got != c[1] {
			t.Errorf("%s: got %s, want %s", rule, got, c[1])
		}
	}
}

// The library tries each alternative on the whole subtree, so each level doubles its work.
func TestCheckOfATreeIsBounded(t *testing.T) {
	node := func(op string) string { return `{"properties":{"op":{"const":"` + op + `"},"arg":{"$ref":"#"}}}` }
	tree := func(depth int) string {
		return strings.Repeat(`{"op":"not","arg":`, depth) + `{"op":"all"}` + strings.Repeat("}", depth)
	}
	for _, dialect := range []string{"", `"$schema":"http://json-schema.org/draft-07/schema#",`} {
		s, err := Compile(`{` + dialect + `"oneOf":[` + node("all") + "," + node("not") + `]}`)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.Check(tree(100)); !errors.Is(err, errTooManySteps) {
			t.Errorf("got %v", err)
		}
		if err := s.Check(tree(8)); err != nil {
			t.Error(err)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{"allOf":[` + strings.Repeat("{},", maxParts) + `{}]}`:                    "parts",
		`{"properties":{"a":{"items":{"type":"numbr"}}}}`:                          "properties.a.items.type: ",
		`{"$schema":"http://json-schema.org/draft-04/schema#","items":{"type":1}}`: "items",
		`{"pattern":"(?=a)"}`: "(?=",
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}
