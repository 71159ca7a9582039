package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// anyValue in an expectation stands for any value, or after some text for any rest of a string.
const anyValue = "<any>"

func payloadMatches(want any, payload []byte) bool {
	if want == "" || len(payload) == 0 {
		return want == "" && len(payload) == 0
	}
	var got any
	return json.Unmarshal(payload, &got) == nil && matches(want, got)
}

func matches(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(want, got, matches)
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, matches)
	case string:
		if prefix, open := strings.CutSuffix(want, anyValue); open {
			text, isText := got.(string)
			return prefix == "" || isText && strings.HasPrefix(text, prefix)
		}
	}
	return want == got
}
