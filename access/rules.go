package access

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"mqttdb/internal/wildcard"
)

// Placeholder stands for the user's name in a rule.
const Placeholder = "{user}"

// Rules are rights as the users file gives them, to a user or a role.
type Rules struct {
	Admin     bool    `yaml:"admin,omitempty"`
	Read      Filters `yaml:"read,omitempty,flow"`
	Write     Filters `yaml:"write,omitempty,flow"`
	Views     Filters `yaml:"views,omitempty,flow"`
	Subscribe Filters `yaml:"subscribe,omitempty,flow"`
	Publish   Filters `yaml:"publish,omitempty,flow"`
}

// Filters are MQTT filters, in which Placeholder may stand.
type Filters []string

// UnmarshalYAML notices a bare # or {user}, which YAML reads as a comment and a mapping.
func (f *Filters) UnmarshalYAML(list *yaml.Node) error {
	notText := func(item *yaml.Node) bool { return item.Kind == yaml.MappingNode || item.ShortTag() == "!!null" }
	if list.Kind != yaml.SequenceNode || slices.ContainsFunc(list.Content, notText) {
		return fmt.Errorf(`line %d: expected a list of filters in quotes, such as ["a/#", "{user}"]`, list.Line)
	}
	return list.Decode((*[]string)(f))
}

func (r *Rules) check() error {
	for _, filter := range slices.Concat(r.Read, r.Write, r.Views, r.Subscribe, r.Publish) {
		if err := checkFilter(filter); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rules) grant(u *User) {
	add := func(list *[]string, filters []string) {
		for _, filter := range filters {
			*list = append(*list, strings.ReplaceAll(filter, Placeholder, u.Name))
		}
	}
	u.Admin = u.Admin || r.Admin
	add(&u.Read, r.Read)
	add(&u.Write, r.Write)
	add(&u.Views, r.Views)
	add(&u.Subscribe, r.Subscribe)
	add(&u.Publish, r.Publish)
}

func checkFilter(filter string) error {
	if filter == "" {
		return fmt.Errorf("a rule is empty; %q stands for everything", "#")
	}
	if !wildcard.Valid(filter) {
		return fmt.Errorf("rule %q: + must be a whole level, and # the whole last level", filter)
	}
	if rest := strings.ReplaceAll(filter, Placeholder, ""); strings.ContainsAny(rest, "{}") || strings.Contains("/"+filter+"/", "/%u/") {
		return fmt.Errorf("rule %q: the only placeholder is %s", filter, Placeholder)
	}
	return nil
}

// CheckName refuses a name that would widen a rule in place of the placeholder, or that HTTP could not carry.
func CheckName(name string) error {
	odd := func(r rune) bool { return strings.ContainsRune("/+#:", r) || !unicode.IsPrint(r) }
	if name == "" || len(name) > 256 || !utf8.ValidString(name) || strings.ContainsFunc(name, odd) || name != strings.TrimSpace(name) {
		return fmt.Errorf("%q cannot be a user name: it needs 1 to 256 bytes, without / + # :, control characters or spaces at its ends", name)
	}
	return nil
}
