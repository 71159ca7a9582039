package jsondoc

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"mqttdb/internal/fault"
	_ "mqttdb/internal/testbed/seeded"
)

func TestNormalize(t *testing.T) {
	var many []string
	for i := range 2 * surveyKeys {
		many = append(many, `"`+strings.Repeat("k", i)+`":0`)
	}
	wide := strings.Join(many[1:], ",")
	for text, want := range map[string]string{
		"\ufeff {\"a\" : [ 1.0 , true ] }\r\n":    `{"a":[1.0,true]}`,
		`{"a":1,"b":{"a":2},"a":3}`:               `{"a":3,"b":{"a":2}}`,
		`{"a":1,"\u0061":{"x":1,"x":[]}}`:         `{"a":{"x":[]}}`,
		`{"":0,` + wide + `,"":1}`:                `{"":1,` + wide + `}`,
		`"\u00e9\/\u000A\u0022\u001F\u2028 <\\u"`: "\"é/\\n\\\"\\u001f\u2028 <\\\\u\"",
		`"\uD83C\uDFE0 \uD83C\u0041 \uDFE0"`:      `"🏠 \ud83cA \udfe0"`,
		` 18446744073709551615 `:                  `18446744073709551615`,
	} {
		if got, err := Normalize([]byte(text)); got != want {
			t.Errorf("Normalize(%.60s) = %.60s, %v; want %.60s", text, got, err, want)
		}
	}
}

func TestObjectNamesTheFault(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	for _, c := range []struct {
		text, says string
		code       fault.Code
	}{
		{" ", "empty", fault.InvalidJSON},
		{`{"a":1,}`, "at byte 8", fault.InvalidJSON},
		{`{"a":12345e`, "end of JSON input at byte 11", fault.InvalidJSON},
		{`{"a":"b\u12`, "end of JSON input at byte 11", fault.InvalidJSON},
		{`-`, "end of JSON input at byte 1", fault.InvalidJSON},
		{"{\"a\":\"\xff\"}", "UTF-8", fault.InvalidJSON},
		{`""`, "a string", fault.NotAnObject},
		{nested(MaxDepth + 1), "200 deep", fault.TooLarge},
		{strings.Repeat("[", 1<<24), "200 deep", fault.TooLarge},
	} {
		if _, err := Object([]byte(c.text)); fault.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("Object(%.20s): got %v, want %s that says %q", c.text, err, c.code, c.says)
		}
	}
	if _, err := Object([]byte(nested(MaxDepth))); err != nil {
		t.Error(err)
	}
}

func FuzzNormalize(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":null}],"a":"\ud83c\udfe0"}`, `[1 ,2e3]`, `"\u12"`, `}{`, `{"a"`, `-`, `"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		normal, err := Normalize(text)
		plain := strings.TrimPrefix(string(text), "\ufeff")
		if valid := json.Valid([]byte(plain)) && utf8.Valid(text); valid != (err == nil) && fault.CodeOf(err) != fault.TooLarge {
			t.Fatalf("encoding/json says %v, and we %v", valid, err)
		}
		if err != nil {
			return
		}
		if again, _ := Normalize([]byte(" " + normal)); again != normal || !Equal(normal, reordered(normal)) {
			t.Fatalf("%s is not stable: %s", normal, again)
		}
		if !strings.Contains(normal, `\ud`) && !reflect.DeepEqual(decode(plain), decode(normal)) {
			t.Fatalf("%s became %s", text, normal)
		}
	})
}

// reordered reverses the members of each object.
func reordered(normal string) string {
	var parts []string
	switch normal[0] {
	case '{':
		for key, value := range Members(normal) {
			parts = slices.Insert(parts, 0, key+":"+reordered(value))
		}
	case '[':
		for element := range Elements(normal) {
			parts = append(parts, reordered(element))
		}
	default:
		return normal
	}
	return normal[:1] + strings.Join(parts, ",") + normal[len(normal)-1:]
}

func decode(text string) (value any) {
	_ = json.Unmarshal([]byte(text), &value)
	return value
}

func TestEqualComparesNumbersByValue(t *testing.T) {
	groups := [][]string{
		{"0", "-0", "0.0e7"},
		{"100", "1e2", "100.00", "0.1E+3"},
		{"-100"},
		{"0.01", "1e-2"},
		{"10"},
		{"9007199254740992"},
		{"9007199254740993", "9007199254740993.0"},
		{"1e999"},
		{"1e998"},
		{`"100"`},
	}
	for i, group := range groups {
		for j, other := range groups {
			for _, a := range group {
				for _, b := range other {
					if Equal("["+a+",1]", "["+b+",1]") != (i == j) || (Digest(a) == Digest(b)) != (i == j) {
						t.Errorf("Equal(%s, %s) = %v", a, b, i != j)
					}
				}
			}
		}
	}
}

var names = rapid.SampledFrom([]string{"a", "b", "", "0", "1", "5", "-1", "01", "#", "a*", ":5", "@this", "a.b", `q"\`, "<é>", "\n"})

// values are normal JSON from a small stock, so that two often nearly agree.
func values(depth int) *rapid.Generator[string] {
	scalars := rapid.SampledFrom([]string{"1", "1.0", "12", "null", "true", `""`, `"a"`, `"a\":"`, `"]}"`})
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, objects(depth), rapid.Map(rapid.SliceOfN(values(depth-1), 0, 3), func(items []string) string {
		return "[" + strings.Join(items, ",") + "]"
	}))
}

func objects(depth int) *rapid.Generator[string] {
	inner := values(depth - 1)
	return rapid.Custom(func(t *rapid.T) string {
		out := []byte{'{'}
		for _, name := range rapid.SliceOfNDistinct(names, 0, 4, rapid.ID).Draw(t, "names") {
			out = appendMember(out, string(AppendString(nil, name)), inner.Draw(t, "value"))
		}
		return string(closeWith(out, '}'))
	})
}

func mustBe(t *rapid.T, got string, want any) {
	t.Helper()
	if normal, _ := Normalize([]byte(" " + got)); normal != got || !reflect.DeepEqual(decode(got), want) {
		t.Fatalf("got %s, want %v", got, want)
	}
}

func TestEqualAgreesWithDecodedValues(t *testing.T) {
	gen := values(3)
	rapid.Check(t, func(t *rapid.T) {
		a, b := gen.Draw(t, "a"), gen.Draw(t, "b")
		for _, b := range []string{b, reordered(a), strings.Replace(reordered(a), "true", "null", 1), strings.Replace(a, "12", "1", 1)} {
			if want := reflect.DeepEqual(decode(a), decode(b)); Equal(a, b) != want || Equal(b, a) != want || (Digest(a) == Digest(b)) != want {
				t.Fatalf("Equal(%s, %s) should be %v", a, b, want)
			}
		}
	})
}

func TestMergeAgreesWithDecodedValues(t *testing.T) {
	var merge func(old, patch any) any
	merge = func(old, patch any) any {
		object, oldIs := old.(map[string]any)
		members, patchIs := patch.(map[string]any)
		if !oldIs || !patchIs {
			return patch
		}
		for key, value := range members {
			object[key] = merge(object[key], value)
		}
		return object
	}
	gen := objects(3)
	rapid.Check(t, func(t *rapid.T) {
		object, patch := gen.Draw(t, "object"), gen.Draw(t, "patch")
		mustBe(t, string(AppendMerged(nil, object, patch)), merge(decode(object), decode(patch)))
	})
}

// modelEdit sets value at path in decoded JSON, or deletes there. It fails on a name in an array.
func modelEdit(in any, path []string, value any, remove bool) (out any, ok bool) {
	if len(path) == 0 {
		return value, true
	}
	if array, is := in.([]any); is {
		index := slices.Index([]string{"0", "1", "2", "3", "4", "5"}, path[0])
		if index < 0 || remove && index >= len(array) {
			return array, remove
		}
		array = append(array, make([]any, max(0, index+1-len(array)))...)
		array[index], ok = modelEdit(array[index], path[1:], value, remove)
		return array, ok
	}
	object, is := in.(map[string]any)
	switch _, has := object[path[0]]; {
	case remove && (!has || len(path) == 1):
		delete(object, path[0])
		return in, true
	case !is:
		object = map[string]any{}
	}
	object[path[0]], ok = modelEdit(object[path[0]], path[1:], value, remove)
	return object, ok
}

func TestPathsAgreeWithDecodedValues(t *testing.T) {
	docs, vals := objects(3), values(1)
	rapid.Check(t, func(t *rapid.T) {
		doc := docs.Draw(t, "doc")
		for range 20 {
			path, value := rapid.SliceOfN(names, 1, 3).Draw(t, "path"), vals.Draw(t, "value")
			place := Find(doc, path)
			deleted, _ := modelEdit(decode(doc), path, nil, true)
			mustBe(t, place.Delete(), deleted)

			want, ok := modelEdit(decode(doc), path, decode(value), false)
			got, err := place.Set(value)
			if ok != (err == nil) {
				t.Fatalf("set %q in %s: %v", path, doc, err)
			}
			if ok {
				mustBe(t, got, want)
				mustBe(t, Find(got, path).Value(), decode(value))
				mustBe(t, Find(got, path).Delete(), first(modelEdit(want, path, nil, true)))
				doc = got
			}
		}
	})
}

func first(value any, _ bool) any { return value }

func TestSetStaysWithinLimits(t *testing.T) {
	for path, code := range map[string]fault.Code{
		"l.1002": "", "l.1003": fault.InvalidProp, "l.99999999999999999999": fault.InvalidProp,
		strings.Repeat(".", MaxDepth-2): "", strings.Repeat(".", MaxDepth-1): fault.TooLarge,
	} {
		if _, err := Find(`{"l":[1,2]}`, SplitPath(path)).Set("[]"); fault.CodeOf(err) != code {
			t.Errorf("%.30s: got %v, want %q", path, err, code)
		}
	}
}

func TestSplitPath(t *testing.T) {
	if got, want := SplitPath(`a\.b.\\.c\d..\`), []string{"a.b", `\`, `c\d`, "", `\`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// BenchmarkDepth edits a megabyte at the bottom of a document. The depth should make no difference.
func BenchmarkDepth(b *testing.B) {
	for _, depth := range []int{2, MaxDepth - 1} {
		doc := strings.Repeat(`{"x":0,"a":`, depth) + "[" + strings.Repeat("1,", 500_000) + "1]" + strings.Repeat("}", depth)
		other, path := reordered(doc), slices.Repeat([]string{"a"}, depth)
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			for b.Loop() {
				if !Equal(doc, string(AppendMerged(nil, other, doc))) || Find(doc, path).Value() == "" {
					b.Fatal("the edits disagree")
				}
			}
		})
	}
}
