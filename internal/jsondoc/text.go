package jsondoc

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"
)

// The characters that have a short escape, and the letter of each.
const (
	shortEscaped = "\"\\\b\f\n\r\t"
	shortLetters = `"\bfnrt`
)

// Borrow reads bytes as a string without a copy. They must stay as they are while it is in use.
func Borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// AppendString appends s as a normal JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		plain := plainEnd(s)
		if dst = append(dst, s[:plain]...); plain == len(s) {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s[plain:])
		dst, s = appendRune(dst, r), s[plain+size:]
	}
}

// plainEnd returns how much of s is ASCII that needs no escape.
func plainEnd(s string) int {
	for i := 0; ; i += 8 {
		w := wordAt(s, i)
		if found := quotes(w) | backslashes(w) | controls(w) | w&highs; found != 0 {
			return i + firstOf(found)
		}
	}
}

// Unquote returns the text of a JSON string. It may share the memory of quoted.
func Unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return gjson.Parse(quoted).Str
}

func appendRune(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r >= ' ' && r != '"' && r != '\\' && !utf16.IsSurrogate(r) {
		return utf8.AppendRune(dst, r)
	}
	if short := strings.IndexRune(shortEscaped, r); short >= 0 {
		return append(dst, '\\', shortLetters[short])
	}
	return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// appendRespelled appends a valid JSON string in its normal spelling.
// Decoding it would not do: that loses half a surrogate pair, which JavaScript keeps.
func appendRespelled(dst []byte, quoted string) []byte {
	for {
		plain, rest, found := strings.Cut(quoted, `\`)
		dst = append(dst, plain...)
		if !found {
			return dst
		}
		switch quoted = rest[1:]; rest[0] {
		case '/':
			dst = append(dst, '/')
		case 'u':
			var r rune
			r, quoted = codePoint(quoted)
			dst = appendRune(dst, r)
		default:
			dst = append(dst, '\\', rest[0])
		}
	}
}

// codePoint reads the digits after a \u, and the second half of a surrogate pair if that follows.
func codePoint(text string) (rune, string) {
	unit := func(digits string) rune {
		n, _ := strconv.ParseUint(digits[:4], 16, 16)
		return rune(n)
	}
	r, rest := unit(text), text[4:]
	if second, ok := strings.CutPrefix(rest, `\u`); ok {
		if pair := utf16.DecodeRune(r, unit(second)); pair != utf8.RuneError {
			return pair, second[4:]
		}
	}
	return r, rest
}
