package influx

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const reservedNames = "time, _field or _measurement"

func reserved(name string) bool { return name == "time" || name == "_field" || name == "_measurement" }

func isControl(c rune) bool { return c < ' ' || c == 0x7f }

// class is a set of bytes that need care. Most text has none, and is passed on as it is.
type class uint8

const (
	separator class = 1 << iota // escaped in names and tag values
	inString                    // escaped in string fields
	unclean                     // may be replaced in names and tag values
	respelled                   // may be changed in a key
)

var classes = func() (table [256]class) {
	for c := range rune(len(table)) {
		mark := func(class class, applies bool) {
			if applies {
				table[c] |= class
			}
		}
		mark(separator, strings.ContainsRune(",= ", c))
		mark(inString, strings.ContainsRune("\"\\\n\r\t", c))
		mark(unclean, isControl(c) || c == '\\')
		mark(respelled, c >= utf8.RuneSelf || respell(c) != c)
	}
	return table
}()

func has(text string, wanted class) bool {
	var found class
	for i := range len(text) {
		found |= classes[text[i]]
	}
	return found&wanted != 0
}

// keyName turns a message's key into one level of a name.
func keyName(key string) string {
	if !has(key, respelled) {
		return key
	}
	return strings.Map(respell, key)
}

func respell(c rune) rune {
	if c == '=' || c == '#' || isControl(c) {
		return '_'
	}
	return unicode.ToLower(c)
}

// cleanTag replaces what line protocol cannot carry in a tag value.
func cleanTag(text string) string {
	if !has(text, unclean) {
		return text
	}
	clean := []byte(text)
	for i, c := range clean {
		if isControl(rune(c)) || c == '\\' && i == len(clean)-1 {
			clean[i] = '_'
		}
	}
	return string(clean)
}

// In a field's name, a backslash before these would be lost, or cancel their escape.
var ambiguousEscapes = strings.NewReplacer(`\,`, "_,", `\ `, "_ ", `\=`, "_=", `\"`, `_"`)

// cleanName replaces what line protocol cannot carry in a name.
func cleanName(name string) string {
	if !has(name, unclean) {
		return name
	}
	return ambiguousEscapes.Replace(cleanTag(name))
}

// unmark splits a top-level key into what its mark makes it, if it has one, and the rest.
func unmark(key string) (as, rest string) {
	switch {
	case key == "t" || key == "tags":
		return AsTag, ""
	case key == "f" || key == "fields":
		return AsField, ""
	case strings.HasPrefix(key, "t_"):
		return AsTag, key[2:]
	case strings.HasPrefix(key, "f_"):
		return AsField, key[2:]
	}
	return "", key
}

// ESPHomeTopics returns the filters for what the device under topic reports.
func ESPHomeTopics(topic string) []string {
	return []string{topic + "/status", topic + "/sensor/+/state", topic + "/binary_sensor/+/state", topic + "/switch/+/state"}
}

// espHomeField returns the field that a topic of ESPHomeTopics reports, or "" for any other topic.
func espHomeField(topic, trimPrefix string) (name string, isBool bool) {
	levels := strings.Split(topic, "/")
	last := len(levels) - 1
	if levels[last] == "status" {
		return "status", true
	}
	if last < 2 || levels[last] != "state" {
		return "", false
	}
	switch kind := levels[last-2]; kind {
	case "sensor", "binary_sensor", "switch":
		return strings.TrimPrefix(levels[last-1], trimPrefix), kind != "sensor"
	}
	return "", false
}
