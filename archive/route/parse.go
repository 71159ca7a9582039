package route

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// place is a line of a route file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// definition is a DEFINE and all that follows it up to the next one.
type definition struct {
	place
	name, kind string // the kind of a route is its type
	blocks     []*block
}

// block is an ADD, or a STORE, with the WITH clauses that follow.
type block struct {
	place
	kind, name string
	settings   []setting
}

type setting struct {
	place
	key, value string
}

const (
	storageKind = "FILE_STORAGE"
	bridgeKind  = "MQTT_BRIDGE"
	storeBlock  = "STORE"
)

func (d *definition) understood() bool { return d.kind == storageKind || d.kind == bridgeKind }

// parser reads the lines of one file. Its errors quote no value, as that may be a password.
type parser struct {
	place
	token       *regexp.Regexp
	definitions []*definition
}

func parse(file, text string) ([]*definition, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	p := parser{
		file: file,
		// Quoted text has no escapes, since Windows paths are written as they are.
		token: regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s\pZ\x{FEFF}]+`),
	}
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		p.line++
		if err := p.readLine(line); err != nil {
			return nil, err
		}
	}
	if p.definitions == nil {
		return nil, place{file, 1}.errorf("expected DEFINE ROUTE, but the file defines nothing")
	}
	return p.definitions, nil
}

func (p *parser) readLine(line string) error {
	words := p.token.FindAllString(line, -1)
	if at := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "//") }); at >= 0 {
		words = words[:at]
	}
	switch {
	case len(words) == 0 || words[0][0] == '#':
		return nil
	case is(words[0], "DEFINE"):
		var err error
		if words, err = p.define(words[1:]); err != nil {
			return err
		}
	case len(p.definitions) == 0:
		return p.errorf("expected DEFINE ROUTE name WITH TYPE type")
	}
	d := p.definitions[len(p.definitions)-1]
	if !d.understood() {
		p.skip(d, words)
		return nil
	}
	if strings.ContainsRune(strings.Join(words, ""), utf8.RuneError) {
		return p.errorf("the text is not UTF-8; save the file in that encoding")
	}
	for len(words) > 0 {
		end := clauseEnd(words)
		if err := p.clause(d, words[0], words[1:end]); err != nil {
			return err
		}
		words = words[end:]
	}
	return nil
}

// define starts a definition, and returns the rest of its line.
func (p *parser) define(words []string) (rest []string, err error) {
	if len(words) < 2 {
		return nil, p.errorf("expected DEFINE ROUTE name WITH TYPE type")
	}
	d := &definition{place: p.place, name: unquote(words[1]), kind: strings.ToUpper(words[0])}
	p.definitions = append(p.definitions, d)
	switch d.kind {
	case "ACTION", "MODEL", "RULE", "VISU", "PANEL", "THEME", "AGENT":
		return nil, nil
	case "ROUTE", "CONNECTOR":
		if len(words) >= 5 && is(words[2], "WITH") && is(words[3], "TYPE") {
			d.kind = strings.ToUpper(unquote(words[4]))
			return words[5:], nil
		}
	}
	return nil, p.errorf("expected DEFINE ROUTE name WITH TYPE type")
}

// skip passes over a line of a definition that is not ours, and notes only where it stores.
func (p *parser) skip(d *definition, words []string) {
	if len(words) < 2 || !is(words[0], storeBlock) {
		return
	}
	if is(words[1], "IN") && len(words) > 2 { // as models spell it
		words = words[1:]
	}
	d.blocks = append(d.blocks, &block{place: p.place, kind: storeBlock, name: unquote(words[1])})
}

// clauseEnd returns where the next clause of a line starts. The name after a keyword, and the
// value after WITH and its key, may be any word.
func clauseEnd(words []string) int {
	end := 2
	if is(words[0], "WITH") {
		end = 3
	}
	for end < len(words) && !is(words[end], "WITH") && !is(words[end], "ADD") && !is(words[end], storeBlock) {
		end++
	}
	return min(end, len(words))
}

func (p *parser) clause(d *definition, keyword string, words []string) error {
	switch {
	case is(keyword, "ADD") && (len(words) == 1 || len(words) == 2):
		d.blocks = append(d.blocks, &block{place: p.place, kind: strings.ToUpper(words[0])})
	case is(keyword, storeBlock) && len(words) == 1:
		d.blocks = append(d.blocks, &block{place: p.place, kind: storeBlock, name: unquote(words[0])})
	case is(keyword, "WITH") && len(words) >= 2:
		if len(d.blocks) == 0 {
			return p.errorf("WITH must follow an ADD or a STORE")
		}
		value, err := p.value(words[1:])
		if err != nil {
			return err
		}
		b := d.blocks[len(d.blocks)-1]
		b.settings = append(b.settings, setting{p.place, strings.ToUpper(words[0]), value})
	default:
		return p.errorf("expected ADD section, WITH key value, STORE route or DEFINE")
	}
	return nil
}

func (p *parser) value(words []string) (string, error) {
	if len(words) == 3 && is(words[0], "GET") && (is(words[1], "ENV") || is(words[1], "SECRET")) {
		value, ok := os.LookupEnv(unquote(words[2]))
		if !ok {
			return "", p.errorf("the environment variable %s is not set", unquote(words[2]))
		}
		return value, nil
	}
	if value := unquote(words[0]); len(words) == 1 && value != words[0] {
		return value, nil
	}
	value := strings.Join(words, " ")
	if first, _ := utf8.DecodeRuneInString(value); strings.ContainsRune(`'"“”„‘’«`, first) || strings.Contains(value, `"`) {
		return "", p.errorf(`a value must have no quotes, or one pair of straight ones: " or '`)
	}
	return value, nil
}

func is(word, keyword string) bool { return strings.EqualFold(word, keyword) }

func unquote(word string) string {
	if last := len(word) - 1; last > 0 && (word[0] == '"' || word[0] == '\'') && word[last] == word[0] {
		return word[1:last]
	}
	return word
}
