package jsondoc

import (
	"bytes"
	"crypto/sha256"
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
	// Walk both in step, which settles every pair whose keys come in the same order.
	for i, j := 0, 0; i < len(a); {
		switch {
		case IsNumber(a[i:]) && IsNumber(b[j:]):
			endA, endB := scalarEnd(a, i), scalarEnd(b, j)
			if a[i:endA] != b[j:endB] && parseDecimal(a[i:endA]) != parseDecimal(b[j:endB]) {
				return false
			}
			i, j = endA, endB
		case a[i] != b[j]:
			return false
		case a[i] == '"':
			end := stringEnd(a, i)
			if !strings.HasPrefix(b[j:], a[i:end]) {
				isKey := end < len(a) && a[end] == ':'
				return isKey && Digest(a) == Digest(b)
			}
			i, j = end, j+end-i
		default:
			i, j = i+1, j+1
		}
	}
	return true
}

// Digest returns a hash that two normal values share if, and only if, they are Equal.
func Digest(normal string) [sha256.Size]byte {
	form, _ := appendForm(make([]byte, 0, len(normal)), normal, 0)
	return sha256.Sum256(form)
}

// appendForm appends the one form of all values equal to that at i, and returns where the value ends.
// An object or array appears as the hash of its items, so no byte is handled once for each level around it.
func appendForm(out []byte, normal string, i int) (_ []byte, end int) {
	switch c := normal[i]; {
	case c == '{' || c == '[':
		start := len(out)
		var members [][]byte
		for i++; normal[i] != '}' && normal[i] != ']'; i = pastComma(normal, i) {
			from := len(out)
			if out, i = appendForm(out, normal, i); c == '{' {
				out, i = appendForm(out, normal, i+1)
				members = append(members, out[from:])
			}
		}
		items := out[start:]
		if c == '{' {
			slices.SortFunc(members, bytes.Compare)
			items = bytes.Join(members, nil)
		}
		sum := sha256.Sum256(items)
		return append(append(out[:start], c), sum[:]...), i + 1
	case IsNumber(normal[i:]):
		end = scalarEnd(normal, i)
		n := parseDecimal(normal[i:end])
		out = strconv.AppendBool(append(append(out, '#'), n.digits...), n.negative)
		return append(strconv.AppendInt(out, n.exponent, 10), ';'), end
	}
	end = valueEnd(normal, i)
	return append(out, normal[i:end]...), end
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
