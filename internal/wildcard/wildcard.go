// Package wildcard matches ids and topics against MQTT filters.
//
// "+" takes one level and a final "#" all that remain, or none. Anywhere else both are plain
// characters. The brokers' rule that a leading wildcard skips "$" topics is left to the caller.
package wildcard

import "strings"

// Match reports whether name matches filter.
func Match(filter, name string) bool { return walk(filter, name, nil) }

// Capture returns the parts of name that the wildcards of filter stand for.
func Capture(filter, name string) (parts []string, ok bool) {
	if !walk(filter, name, &parts) {
		return nil, false
	}
	return parts, true
}

// Prefix returns a text with which every name that matches filter starts.
func Prefix(filter string) string {
	if filter == "#" {
		return ""
	}
	filter = strings.TrimSuffix(filter, "/#")
	if at := strings.Index("/"+filter+"/", "/+/"); at >= 0 {
		return filter[:at]
	}
	return filter
}

func walk(filter, name string, parts *[]string) bool {
	for filter != "#" {
		want, filterRest, filterGoesOn := strings.Cut(filter, "/")
		level, nameRest, nameGoesOn := strings.Cut(name, "/")
		if want != "+" && want != level {
			return false
		}
		if want == "+" && parts != nil {
			*parts = append(*parts, level)
		}
		if !filterGoesOn || !nameGoesOn {
			return !nameGoesOn && (!filterGoesOn || filterRest == "#")
		}
		filter, name = filterRest, nameRest
	}
	if parts != nil {
		*parts = append(*parts, name)
	}
	return true
}
