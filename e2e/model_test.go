package e2e

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// model is the protocol's rules for documents, written plainly and sharing no code with the server.
type model struct {
	docs    map[string]*modelDoc
	created []string
	rev     int
}

type (
	object   = map[string]any
	modelDoc struct {
		body object
		rev  int
	}
	// publication is a topic and its decoded payload: a document, the code of an error, or nil if empty.
	publication struct {
		topic string
		value any
	}
)

func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

func encode(value any) string {
	text, _ := json.Marshal(value) // only plain data comes here
	return string(text)
}

// apply runs a command and returns what it must publish on doc/ and error/.
func (m *model) apply(command, id, payload string) []publication {
	body, code := m.edit(command, id, payload)
	old := m.docs[id]
	switch {
	case code != "":
		return []publication{{"$db/error/" + command + "/" + id, code}}
	case body == nil && old == nil:
	case body == nil:
		delete(m.docs, id)
		m.created = slices.DeleteFunc(m.created, func(other string) bool { return other == id })
		m.rev++
	case old == nil:
		m.docs[id], m.created = &modelDoc{body, 0}, append(m.created, id)
		m.rev++
	case reflect.DeepEqual(body, old.body):
		return nil
	default:
		m.docs[id] = &modelDoc{body, old.rev + 1}
		m.rev++
	}
	return []publication{{"$db/doc/" + id, m.published(id)}}
}

func (m *model) published(id string) any {
	doc := m.docs[id]
	if doc == nil {
		return nil
	}
	whole := maps.Clone(doc.body)
	whole["_id"], whole["_rev"] = id, json.Number(strconv.Itoa(doc.rev))
	return whole
}

// ids are in id order: integers ascending, then the rest as they were created.
func (m *model) ids() []string {
	rank := func(id string) int {
		if n, isInteger := index(id); isInteger {
			return n
		}
		return 1 << 30
	}
	ids := append([]string{}, m.created...)
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return ids
}

func index(text string) (int, bool) {
	n, err := strconv.Atoi(text)
	return n, err == nil && n >= 0 && strconv.Itoa(n) == text
}

// edit returns the new body, which is nil for a deletion, or the code of an error.
func (m *model) edit(command, id, payload string) (body object, code string) {
	given, isObject := decode(payload).(object)
	switch {
	case command == "set" && payload == "":
		return nil, ""
	case !json.Valid([]byte(payload)):
		return nil, "invalid_json"
	case !isObject:
		return nil, "not_an_object"
	}
	delete(given, "_id")
	delete(given, "_rev")
	if old := m.docs[id]; old != nil {
		body = decode(encode(old.body)).(object)
	}
	switch {
	case command == "set", command == "extend" && body == nil:
		return given, ""
	case command == "extend":
		return merge(body, given), ""
	case body == nil:
		return nil, "not_found"
	}
	path := strings.Split(given["prop"].(string), ".")
	if _, ok := prop(body, given["method"].(string), path, given["val"]); !ok {
		return nil, "invalid_prop"
	}
	return body, ""
}

func merge(into, patch object) object {
	for key, value := range patch {
		old, oldIsObject := into[key].(object)
		if more, isObject := value.(object); isObject && oldIsObject {
			value = merge(old, more)
		}
		into[key] = value
	}
	return into
}

// prop returns an existing node after a method has run on the path below it.
func prop(node any, method string, path []string, val any) (result any, ok bool) {
	if len(path) == 0 {
		return map[string]any{"set": val, "create": node, "del": nil}[method], true
	}
	switch node := node.(type) {
	case object:
		switch child, exists := node[path[0]]; {
		case method == "del" && (!exists || len(path) == 1):
			delete(node, path[0])
		case exists:
			node[path[0]], ok = prop(child, method, path[1:], val)
			return node, ok
		default:
			node[path[0]] = nest(path[1:], val)
		}
		return node, true
	case []any:
		switch i, isIndex := index(path[0]); {
		case isIndex && i < len(node):
			node[i], ok = prop(node[i], method, path[1:], val)
			return node, ok
		case method == "del":
			return node, true
		case !isIndex || i-len(node) > 1000:
			return nil, false
		default:
			return append(append(node, make([]any, i-len(node))...), nest(path[1:], val)), true
		}
	}
	if method == "set" {
		return nest(path, val), true
	}
	return node, true
}

func nest(path []string, val any) any {
	if len(path) == 0 {
		return val
	}
	return object{path[0]: nest(path[1:], val)}
}
