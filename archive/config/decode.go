package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"mqttdb/archive/sink"
)

// decoder fills settings from YAML nodes by their yaml tags. The library's own decoder cannot
// keep defaults inside lists, name the accepted keys, or tell the line of a value afterwards.
// No error repeats a value, as it may be a password.
type decoder struct {
	file  string
	lines map[string]int // by key, with a dot between levels
}

func newDecoder(file string, line int) *decoder { return &decoder{file, map[string]int{"": line}} }

func (d *decoder) errorf(line int, key, format string, args ...any) error {
	if key != "" {
		key += ": "
	}
	return fmt.Errorf("%s:%d: %s%w", d.file, line, key, fmt.Errorf(format, args...))
}

// line returns where key is set, or else the nearest level above it.
func (d *decoder) line(key string) int {
	for d.lines[key] == 0 && key != "" {
		key = key[:max(strings.LastIndexByte(key, '.'), 0)]
	}
	return d.lines[key]
}

func join(parent, key string) string { return strings.TrimPrefix(parent+"."+key, ".") }

func (d *decoder) decode(node *yaml.Node, key string, into reflect.Value) error {
	if into.Type() == reflect.TypeFor[yaml.Node]() {
		into.Set(reflect.ValueOf(*node))
		return nil
	}
	line := node.Line
	node = cmp.Or(node.Alias, node)
	if into.Kind() == reflect.Pointer {
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		into = into.Elem()
	}
	_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr())
	switch {
	case node.ShortTag() == "!!null":
		return d.errorf(line, key, `has no value (text that starts with "#" needs quotes)`)
	case isText:
	case into.Kind() == reflect.Struct:
		return d.decodeStruct(node, key, fieldsOf(into))
	case into.Kind() == reflect.Map:
		return d.decodeMap(node, key, into)
	case into.Kind() == reflect.Slice:
		return d.decodeList(node, key, into)
	}
	if node.Kind != yaml.ScalarNode {
		return d.errorf(line, key, `must be a single value (text that starts with "{" or "[" needs quotes)`)
	}
	text, err := expand(node.Value)
	if err == nil {
		err = d.set(into, text)
	}
	if err != nil {
		return d.errorf(line, key, "%w", err)
	}
	return nil
}

// field is a key and where its value goes.
type field struct {
	key   string
	value reflect.Value
}

func fieldsOf(settings reflect.Value) (fields []field) {
	for i := range settings.NumField() {
		switch key, options, _ := strings.Cut(settings.Type().Field(i).Tag.Get("yaml"), ","); {
		case options == "inline":
			fields = append(fields, fieldsOf(settings.Field(i))...)
		case key != "" && key != "-":
			fields = append(fields, field{key, settings.Field(i)})
		}
	}
	return fields
}

func (d *decoder) decodeStruct(node *yaml.Node, parent string, fields []field) error {
	return d.eachMember(node, parent, func(name string, value *yaml.Node) error {
		var accepted []string
		for _, f := range fields {
			if f.key == name {
				return d.decode(value, join(parent, name), f.value)
			}
			accepted = append(accepted, f.key)
		}
		return d.errorf(d.line(join(parent, name)), parent, "unknown key %q; the keys here are %s", name, strings.Join(accepted, ", "))
	})
}

func (d *decoder) decodeMap(node *yaml.Node, parent string, into reflect.Value) error {
	into.Set(reflect.MakeMap(into.Type()))
	return d.eachMember(node, parent, func(name string, value *yaml.Node) error {
		element := reflect.New(into.Type().Elem()).Elem()
		err := d.decode(value, join(parent, name), element)
		into.SetMapIndex(reflect.ValueOf(name), element)
		return err
	})
}

// eachMember visits the members of a mapping in the order of the file, with those that "<<" merges in.
func (d *decoder) eachMember(node *yaml.Node, parent string, visit func(name string, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return d.errorf(node.Line, parent, `must be a group of "key: value" lines`)
	}
	var members map[string]yaml.Node
	if err := node.Decode(&members); err != nil {
		return d.syntaxError(err, node.Line)
	}
	for name, value := range members {
		d.lines[join(parent, name)] = value.Line
	}
	for pair := range slices.Chunk(node.Content, 2) {
		d.lines[join(parent, pair[0].Value)] = pair[0].Line
	}
	for _, name := range slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(members[a].Line-members[b].Line, members[a].Column-members[b].Column)
	}) {
		if err := visit(name, new(members[name])); err != nil {
			return err
		}
	}
	return nil
}

// decodeList takes a lone value as a list of one.
func (d *decoder) decodeList(node *yaml.Node, key string, into reflect.Value) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.decode(item, key, into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// syntaxError moves the line number in an error of the library to the front.
func (d *decoder) syntaxError(err error, line int) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if many, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = many.Errors[0]
	}
	if n, _ := fmt.Sscanf(text, "line %d:", &line); n == 1 {
		_, text, _ = strings.Cut(text, ": ")
	}
	switch {
	case strings.HasPrefix(text, "unknown anchor"):
		text = `an alias names no anchor (text that starts with "*" needs quotes)`
	case strings.Contains(text, "cannot start any token"):
		text = "indent with spaces, not tabs, and quote text that starts with @, % or `"
	}
	return d.errorf(line, "", "not valid YAML: %s", text)
}

// expand puts in the environment's values for ${NAME}. $${ stands for ${ itself.
func expand(text string) (_ string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	return regexp.MustCompile(`\$\$\{|\$\{[^}]*\}`).ReplaceAllStringFunc(text, func(found string) string {
		if found == "$${" {
			return "${"
		}
		value, ok := os.LookupEnv(found[2 : len(found)-1])
		if !ok {
			err = cmp.Or(err, fmt.Errorf("the environment variable %s is not set", found))
		}
		return value
	}), err
}

func (d *decoder) set(into reflect.Value, text string) (err error) {
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		*target, err = sink.ParseDuration(text)
	case *sink.Path:
		*target = sink.Path(d.resolve(text))
	case *string:
		*target = text
	case *bool:
		if yaml.Unmarshal([]byte(text), target) != nil || text == "" {
			return errors.New("must be true or false")
		}
	default:
		n, err := strconv.ParseInt(text, 10, 64)
		switch {
		case err == nil && into.CanInt() && !into.OverflowInt(n):
			into.SetInt(n)
		case err == nil && into.CanUint() && n >= 0 && !into.OverflowUint(uint64(n)):
			into.SetUint(uint64(n))
		case err == nil:
			return errors.New("is out of range")
		default:
			return errors.New("must be a whole number")
		}
	}
	return err
}

// resolve starts a relative path at the file, and one with "~/" at the user's home.
func (d *decoder) resolve(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.file), path)
}
