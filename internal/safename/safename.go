// Package safename turns ids, topics and patterns into file names that stay inside their folder.
package safename

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// maxValue is the length at which an encoded value is cut.
const maxValue = 150

// Element returns text as one path element. Bytes outside A-Za-z0-9._- and a leading dot are
// percent-encoded, long text is cut and ends in a hash, and empty text is "_".
func Element(text string) string { return string(appendElement(nil, text)) }

func appendElement(dst []byte, text string) []byte {
	if text == "" {
		return append(dst, '_')
	}
	const digits = "0123456789ABCDEF"
	start := len(dst)
	device := runtime.GOOS == "windows" && !filepath.IsLocal(text) // such as NUL
	for i := range len(text) {
		if c := text[i]; plain(c) && (i > 0 || c != '.' && !device) {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return shorten(dst, start, maxValue)
}

func plain(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-'
}

// shorten cuts name[start:] to limit bytes, if it is longer, and adds a hash of the whole.
func shorten(name []byte, start, limit int) []byte {
	if len(name)-start <= limit {
		return name
	}
	sum := sha256.Sum256(name[start:])
	kept := bytes.ToValidUTF8(name[start:start+limit], nil)
	return hex.AppendEncode(append(append(name[:start], kept...), '~'), sum[:8])
}

// Part returns the name of part n of a file: a.csv, a.1.csv, a.2.csv and so on.
func Part(name string, n int) string {
	if n == 0 {
		return name
	}
	ext := path.Ext(name)
	return name[:len(name)-len(ext)] + "." + strconv.Itoa(n) + ext
}

// SplitPart undoes Part. A name that Part cannot have made is its own part 0.
func SplitPart(name string) (first string, n int) {
	ext := path.Ext(name)
	stem := strings.TrimSuffix(name, ext)
	if path.Ext(stem) == "" { // the first part had no extension
		stem, ext = name, ""
	}
	number := path.Ext(stem)
	n, err := strconv.Atoi(strings.TrimPrefix(number, "."))
	if first = strings.TrimSuffix(stem, number) + ext; err != nil || n < 1 || Part(first, n) != name {
		return name, 0
	}
	return first, n
}
