// Package wildcard matches ids and topics against MQTT filters.
//
// "+" takes one level and a final "#" all that remain, or none. Anywhere else both are plain
// characters. The brokers' rule that a leading wildcard skips "$" topics is left to the caller.
package wildcard

import "strings"

// Match reports whether name matches filter.
func Match(filter, name string) bool { return walk(filter, name, nil) }

// Valid reports whether each "+" in filter is a whole level, and a "#" the whole last one.
func Valid(filter string) bool {
	for level := range strings.SplitSeq(strings.TrimSuffix("/"+filter, "/#"), "/") {
		if level != "+" && strings.ContainsAny(level, "+#") {
			return false
		}
	}
	return true
}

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

// walk compares byte by byte, since access rules run it several times for each write.
func walk(filter, name string, parts *[]string) bool {
	f, n := 0, 0 // both at the start of a level
	for filter[f:] != "#" {
		if rest := filter[f:]; rest == "+" || strings.HasPrefix(rest, "+/") {
			start := n
			for f++; n < len(name) && name[n] != '/'; {
				n++
			}
			if parts != nil {
				*parts = append(*parts, name[start:n])
			}
		} else {
			for f < len(filter) && n < len(name) && filter[f] == name[n] && name[n] != '/' {
				f, n = f+1, n+1
			}
		}
		if n == len(name) {
			return f == len(filter) || filter[f:] == "/#"
		}
		if f == len(filter) || filter[f] != '/' || name[n] != '/' {
			return false
		}
		f, n = f+1, n+1
	}
	if parts != nil {
		*parts = append(*parts, name[n:])
	}
	return true
}
