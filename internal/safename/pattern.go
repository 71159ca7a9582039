package safename

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ncruces/go-strftime"
)

const (
	// maxElement leaves room, within the 255 bytes that file systems allow, for a hash, an
	// extension, a part number and the marks of a temporary file.
	maxElement   = 200
	maxExtension = 12
)

// Pattern is a relative file name with strftime codes and {placeholders}.
type Pattern struct {
	texts  []string // around the placeholders, so one more than values
	values []int    // for each placeholder, the index of its name
}

// Parse checks a pattern whose placeholders are the given names. It may hold folders.
func Parse(pattern string, names ...string) (*Pattern, error) {
	p := new(Pattern)
	rest := filepath.ToSlash(pattern)
	for {
		text, after, found := strings.Cut(rest, "{")
		if err := checkCodes(text); err != nil {
			return nil, err
		}
		p.texts = append(p.texts, text)
		if !found {
			break
		}
		name, after, closed := strings.Cut(after, "}")
		index := slices.Index(names, name)
		if !closed || index < 0 {
			return nil, fmt.Errorf("unknown or unclosed placeholder {%s}; accepted: {%s}", name, strings.Join(names, "}, {"))
		}
		p.values, rest = append(p.values, index), after
	}
	sample := p.Name(time.Time{}, make([]string, len(names))...)
	if sample == "." || !fs.ValidPath(sample) || !filepath.IsLocal(sample) || strings.ContainsFunc(sample, unicode.IsControl) {
		return nil, errors.New(`must name a file inside dir, without control characters, a leading "/", "." or ".."`)
	}
	return p, nil
}

func checkCodes(text string) error {
	for _, code := range regexp.MustCompile(`%[-:EO]?.?`).FindAllString(text, -1) {
		if strftime.Format(code, time.Time{}) == code {
			return fmt.Errorf("unknown time code %q; accepted: those of strftime, such as %%Y %%m %%d %%H %%M %%S, and %%%% for a percent sign", code)
		}
	}
	return nil
}

// Name returns the slash-separated file name for a time and one value for each name given to
// Parse. Each value is put in as an Element.
func (p *Pattern) Name(t time.Time, values ...string) string {
	return string(p.Append(nil, t, values...))
}

// Append is Name without an allocation.
func (p *Pattern) Append(dst []byte, t time.Time, values ...string) []byte {
	start := len(dst)
	for i, text := range p.texts {
		if strings.Contains(text, "%") {
			dst = strftime.AppendFormat(dst, text, t)
		} else {
			dst = append(dst, text...)
		}
		if i < len(p.values) {
			dst = appendElement(dst, values[p.values[i]])
		}
	}
	if len(dst)-start > maxElement {
		dst = append(dst[:start], fit(dst[start:])...)
	}
	return dst
}

// fit shortens the elements of a path in which several long values have met.
func fit(name []byte) []byte {
	elements := bytes.Split(name, []byte("/"))
	for i, element := range elements {
		ext := path.Ext(string(element))
		if len(ext) > maxExtension {
			ext = ""
		}
		stem := bytes.Clone(element[:len(element)-len(ext)])
		elements[i] = append(shorten(stem, 0, maxElement), ext...)
	}
	return bytes.Join(elements, []byte("/"))
}
