package jsondoc

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Equal reports whether two normal values have the same type and content.
// Key order and the spelling of numbers do not count.
func Equal(a, b string) bool {
	if a == b {
		return true
	}
	// Walk both in step, which settles nearly every pair in one pass.
	type position struct{ a, b int }
	open := make([]position, 0, 16) // where the enclosing objects and arrays start
	for i, j := 0, 0; i < len(a); {
		switch c := a[i]; {
		case IsNumber(a[i:]) && IsNumber(b[j:]):
			endA, endB := scalarEnd(a, i), scalarEnd(b, j)
			if a[i:endA] != b[j:endB] && parseDecimal(a[i:endA]) != parseDecimal(b[j:endB]) {
				return false
			}
			i, j = endA, endB
		case c != b[j]:
			return false
		case c == '"':
			end, _ := stringEnd(a, i)
			if strings.HasPrefix(b[j:], a[i:end]) {
				i, j = end, j+end-i
				continue
			}
			if end == len(a) || a[end] != ':' {
				return false
			}
			// Another key: compare the rest of this object in any order, and go on after it.
			start := open[len(open)-1]
			open = open[:len(open)-1]
			endA, endB := valueEnd(a, start.a), valueEnd(b, start.b)
			if !sameMembers(a[i-1:endA], b[j-1:endB]) {
				return false
			}
			i, j = endA, endB
		default:
			switch c {
			case '{', '[':
				open = append(open, position{i, j})
			case '}', ']':
				open = open[:len(open)-1]
			}
			i, j = i+1, j+1
		}
	}
	return true
}

// sameMembers compares two lists of members. Each has one byte before it and its closing brace after.
func sameMembers(a, b string) bool {
	values := maps.Collect(Members(a))
	count := 0
	for key, value := range Members(b) {
		if other, found := values[key]; !found || !Equal(other, value) {
			return false
		}
		count++
	}
	return count == len(values)
}

// IsNumber reports whether a normal value is a number.
func IsNumber(normal string) bool { return normal[0] == '-' || normal[0] >= '0' && normal[0] <= '9' }

// decimal is a number in the one spelling that all equal numbers share: 0.digits times 10^exponent.
type decimal struct {
	negative bool
	digits   string
	exponent int64
}

func parseDecimal(number string) decimal {
	number, negative := strings.CutPrefix(number, "-")
	var exponent int64
	if e := strings.IndexAny(number, "eE"); e >= 0 {
		exponent, _ = strconv.ParseInt(number[e+1:], 10, 62) // it saturates, far beyond any double
		number = number[:e]
	}
	whole, fraction, _ := strings.Cut(number, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return decimal{}
	}
	return decimal{negative, strings.TrimRight(digits, "0"), exponent + int64(len(digits)-len(fraction))}
}

// Canonical returns a normal value with the members of each object sorted, so that it can be hashed.
func Canonical(normal string) string {
	var parts []string
	switch normal[0] {
	case '{':
		for key, value := range Members(normal) {
			parts = append(parts, key+":"+Canonical(value))
		}
		slices.Sort(parts)
	case '[':
		for element := range Elements(normal) {
			parts = append(parts, Canonical(element))
		}
	default:
		return normal
	}
	return normal[:1] + strings.Join(parts, ",") + normal[len(normal)-1:]
}
