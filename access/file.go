package access

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mqttdb/internal/durable"
)

// Entry is a user as the file describes it.
type Entry struct {
	Password string   `yaml:"password"` // a bcrypt hash
	Roles    []string `yaml:"roles,omitempty,flow"`
	Rules    `yaml:",inline"`
}

// File is a users file. Edits keep its comments and order.
type File struct {
	path    string
	top     *yaml.Node // the mapping with "roles" and "users"
	doc     *yaml.Node
	roles   map[string]Rules
	entries map[string]Entry
}

// NewFile returns an empty users file, which Save creates.
func NewFile(path string) *File {
	top := &yaml.Node{Kind: yaml.MappingNode}
	doc := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{top}}
	return &File{path, top, doc, map[string]Rules{}, map[string]Entry{}}
}

// ReadFile reads and checks a users file. If there is none, the error is fs.ErrNotExist.
func ReadFile(path string) (*File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := NewFile(path)
	if err := f.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func (f *File) parse(text []byte) error {
	var doc yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
		comments, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(text)) // there is nothing else
		f.doc.HeadComment = strings.TrimSpace(comments)
		return err
	} else if err != nil {
		return fmt.Errorf("%w (YAML takes plain spaces, not tabs or no-break spaces)", err)
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil || more != nil {
			return cmp.Or(err, errors.New("there is more after a --- line; a users file is one YAML document"))
		}
	}
	f.doc, f.top = &doc, doc.Content[0]
	if err := checkKeys(f.top, "roles", "users"); err != nil {
		return err
	}
	if err := eachPair(f.section("roles"), f.parseRole); err != nil {
		return err
	}
	return eachPair(f.section("users"), f.parseUser)
}

var ruleKeys = []string{"admin", "read", "write", "views", "subscribe", "publish"}

func (f *File) parseRole(name string, value *yaml.Node) error {
	var rules Rules
	if err := cmp.Or(checkKeys(value, ruleKeys...), value.Decode(&rules)); err != nil {
		return err
	}
	f.roles[name] = rules
	return rules.check()
}

func (f *File) parseUser(name string, value *yaml.Node) error {
	var entry Entry
	if err := cmp.Or(checkKeys(value, append([]string{"password", "roles"}, ruleKeys...)...), value.Decode(&entry)); err != nil {
		return err
	}
	f.entries[name] = entry
	return f.check(name, entry)
}

func (f *File) check(name string, entry Entry) error {
	if _, err := bcrypt.Cost([]byte(entry.Password)); err != nil {
		return errors.New("the password must be a bcrypt hash, as `mqttdb user add` writes it")
	}
	for _, role := range entry.Roles {
		if _, ok := f.roles[role]; !ok {
			return fmt.Errorf("there is no role %q under roles", role)
		}
	}
	return cmp.Or(CheckName(name), entry.check())
}

// eachPair walks a mapping, which may be absent. Decoding into a Go map would take quadratic time.
func eachPair(mapping *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if mapping == nil || mapping.ShortTag() == "!!null" {
		return nil
	}
	if mapping.Kind == yaml.AliasNode {
		mapping = mapping.Alias
	}
	if mapping.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected lines of the form \"name: ...\"", mapping.Line)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, err := pair[0], errors.New("it appears twice")
		if !seen[key.Value] {
			seen[key.Value], err = true, visit(key.Value, pair[1])
		}
		if err != nil {
			return fmt.Errorf("line %d: %s: %w", key.Line, key.Value, err)
		}
	}
	return nil
}

func checkKeys(mapping *yaml.Node, known ...string) error {
	return eachPair(mapping, func(key string, _ *yaml.Node) error {
		if !slices.Contains(known, key) {
			return fmt.Errorf("unknown key; use %s", strings.Join(known, ", "))
		}
		return nil
	})
}

// position returns the index of a key's value in a mapping, or -1.
func position(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}

func (f *File) section(name string) *yaml.Node {
	if at := position(f.top, name); at >= 0 {
		return f.top.Content[at]
	}
	return nil
}

// Users returns everyone by name, with their roles and the placeholder filled in.
func (f *File) Users() []*User {
	users := make([]*User, 0, len(f.entries))
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		user, entry := &User{Name: name}, f.entries[name]
		entry.grant(user)
		for _, name := range entry.Roles {
			role := f.roles[name]
			role.grant(user)
		}
		users = append(users, user)
	}
	return users
}

// Entry returns what the file says of a user.
func (f *File) Entry(name string) (Entry, bool) {
	entry, ok := f.entries[name]
	return entry, ok
}

// Put adds or replaces a user.
func (f *File) Put(name string, entry Entry) error {
	value := new(yaml.Node)
	if err := cmp.Or(f.check(name, entry), value.Encode(entry)); err != nil {
		return err
	}
	if f.section("users") == nil {
		setValue(f.top, "users", new(yaml.Node))
	}
	setValue(f.section("users"), name, value)
	f.entries[name] = entry
	return nil
}

func setValue(mapping *yaml.Node, key string, value *yaml.Node) {
	if len(mapping.Content) == 0 { // null or {}
		mapping.Kind, mapping.Tag, mapping.Style, mapping.Value = yaml.MappingNode, "", 0, ""
	}
	if at := position(mapping, key); at >= 0 {
		mapping.Content[at] = value
		return
	}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value)
}

// Remove reports whether there was such a user.
func (f *File) Remove(name string) bool {
	if _, ok := f.entries[name]; !ok {
		return false
	}
	delete(f.entries, name)
	users := f.section("users")
	at := position(users, name)
	users.Content = slices.Delete(users.Content, at-1, at+1)
	return true
}

// Save replaces the file in one step. Only its owner can read it.
func (f *File) Save() error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(f.doc), encoder.Close()); err != nil {
		return err
	}
	if err := NewFile(f.path).parse(text.Bytes()); err != nil { // an edit can take away a YAML anchor
		return fmt.Errorf("%s would become unreadable, and is left as it was: %w", f.path, err)
	}
	if err := durable.MkdirAll(filepath.Dir(f.path)); err != nil {
		return err
	}
	return durable.WriteFile(f.path, text.Bytes())
}
