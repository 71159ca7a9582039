package schema

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"mqttdb/internal/jsondoc"
)

// quick accepts, straight from their text, most values that fit an everyday schema. That is many
// times faster than the library, which decides whatever quick does not accept.
type quick struct {
	types      string // the first letters of JSON that may start the value; any if empty
	whole      bool   // a number must be an integer
	required   []string
	properties map[string]*quick // by quoted key
	others     *quick            // for the other members; nil accepts all
	items      *quick
	length     [2]int     // of a string
	count      [2]int     // of an array
	bounds     [2]float64 // of a number, inclusive
	choices    []string   // as JSON; any if nil
	pattern    jsonschema.Regexp
}

// unsure accepts nothing.
var unsure = &quick{choices: []string{}}

// quickKeywords are those that quick checks, or that assert nothing.
var quickKeywords = strings.Fields(`type required properties additionalProperties items enum const pattern
	minLength maxLength minItems maxItems minimum maximum $schema $comment title description default examples`)

// newQuick takes a schema's own text, to notice keywords that it does not know, and its compiled form.
func newQuick(text string, s *jsonschema.Schema) *quick {
	if text[0] != '{' {
		if text == "true" {
			return nil
		}
		return unsure
	}
	if dialect := gjson.Get(text, "$schema"); dialect.Exists() && !strings.HasSuffix(strings.TrimSuffix(dialect.Str, "#"), "/schema") {
		return unsure // a dialect may lack keywords
	}
	q := &quick{
		length: limits(s.MinLength, s.MaxLength), count: limits(s.MinItems, s.MaxItems),
		bounds: [2]float64{-exactBelow, exactBelow}, pattern: s.Pattern,
	}
	for key, value := range jsondoc.Members(text) {
		if name := key[1 : len(key)-1]; !slices.Contains(quickKeywords, name) || !q.learn(name, value, s) {
			return unsure
		}
	}
	return q
}

func limits(least, most *int) [2]int {
	both := [2]int{0, 1<<31 - 1}
	for i, limit := range []*int{least, most} {
		if limit != nil {
			both[i] = *limit
		}
	}
	return both
}

// learn takes one keyword, and reports whether it could.
func (q *quick) learn(name, value string, s *jsonschema.Schema) bool {
	switch name {
	case "type":
		const digits = "-0123456789"
		starts := map[string]string{"object": "{", "array": "[", "string": `"`, "boolean": "tf", "null": "n", "number": digits, "integer": digits}
		for _, kind := range s.Types.ToStrings() {
			q.types += starts[kind]
			q.whole = q.whole || kind == "integer"
		}
	case "required":
		q.required = slices.Collect(jsondoc.Elements(value))
	case "enum", "const":
		if q.choices != nil {
			return false
		}
		if q.choices = []string{value}; name == "enum" {
			q.choices = slices.AppendSeq([]string{}, jsondoc.Elements(value))
		}
	case "minimum":
		return narrow(&q.bounds[0], s.Minimum)
	case "maximum":
		return narrow(&q.bounds[1], s.Maximum)
	case "properties":
		q.properties = map[string]*quick{}
		for key, text := range jsondoc.Members(value) {
			if strings.Contains(key, `\u`) { // the library may read it as another key
				return false
			}
			q.properties[key] = newQuick(text, s.Properties[gjson.Parse(key).Str])
		}
	case "additionalProperties":
		inner, _ := s.AdditionalProperties.(*jsonschema.Schema)
		q.others = newQuick(value, inner)
	case "items":
		inner, old := s.Items.(*jsonschema.Schema) // of a draft before 2020
		if !old {
			inner = s.Items2020
		}
		q.items = newQuick(value, inner)
	}
	return true
}

// Numbers of up to exactDigits characters compare as doubles just as they do exactly.
const (
	exactDigits = 15
	exactBelow  = 1e15
)

func narrow(bound *float64, exact *big.Rat) bool {
	decimals, finite := exact.FloatPrec()
	*bound, _ = exact.Float64()
	return finite && len(exact.FloatString(decimals)) <= exactDigits
}

func (q *quick) accepts(value string) bool {
	if q == nil {
		return true
	}
	if q.types != "" && strings.IndexByte(q.types, value[0]) < 0 || q.choices != nil && !slices.Contains(q.choices, value) {
		return false
	}
	switch {
	case value[0] == '{':
		return q.acceptsObject(value)
	case value[0] == '[':
		count := 0
		for item := range jsondoc.Elements(value) {
			if count++; !q.items.accepts(item) {
				return false
			}
		}
		return q.count[0] <= count && count <= q.count[1]
	case value[0] == '"':
		text := gjson.Parse(value).Str
		length := utf8.RuneCountInString(text)
		return q.length[0] <= length && length <= q.length[1] && (q.pattern == nil || q.pattern.MatchString(text))
	case jsondoc.IsNumber(value):
		if len(value) > exactDigits || strings.ContainsAny(value, "eE") || q.whole && strings.Contains(value, ".") {
			return false
		}
		number, _ := strconv.ParseFloat(value, 64)
		return q.bounds[0] <= number && number <= q.bounds[1]
	}
	return true
}

func (q *quick) acceptsObject(object string) bool {
	missing := len(q.required)
	for key, value := range jsondoc.Members(object) {
		rule, named := q.properties[key]
		if !named {
			rule = q.others
		}
		if !rule.accepts(value) {
			return false
		}
		if missing > 0 && slices.Contains(q.required, key) {
			missing--
		}
	}
	return missing == 0
}
