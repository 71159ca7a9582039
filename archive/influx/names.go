package influx

import (
	"strings"
	"unicode"
)

const reservedNames = "time, _field or _measurement"

func reserved(name string) bool { return name == "time" || name == "_field" || name == "_measurement" }

func isControl(c rune) bool { return c < ' ' || c == 0x7f }

// keyName turns a message's key into one level of a name.
func keyName(key string) string {
	return strings.Map(func(c rune) rune {
		if c == '=' || c == '#' || isControl(c) {
			return '_'
		}
		return unicode.ToLower(c)
	}, key)
}

// cleanTag replaces what line protocol cannot carry in a tag value.
func cleanTag(text string) string {
	text = strings.Map(func(c rune) rune {
		if isControl(c) {
			return '_'
		}
		return c
	}, text)
	if head, ok := strings.CutSuffix(text, `\`); ok {
		return head + "_"
	}
	return text
}

// In a field's name, a backslash would cancel the one that escapes the next character.
var ambiguousEscapes = strings.NewReplacer(`\,`, "_,", `\ `, "_ ", `\=`, "_=")

// cleanName replaces what line protocol cannot carry in a name.
func cleanName(name string) string {
	if name = cleanTag(name); strings.Contains(name, `\`) {
		return ambiguousEscapes.Replace(name)
	}
	return name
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
