package envmode

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Vars is an environment.
type Vars map[string]Var

// Var is the value of a variable, and where it was set.
type Var struct {
	Value  string
	Origin string // "file:line", or empty for the real environment
}

// ReadVars returns environ, as os.Environ gives it, with what the .env files add. Earlier files win.
func ReadVars(environ, files []string) (Vars, error) {
	vars := Vars{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = Var{Value: value}
	}
	for _, file := range files {
		if err := vars.addFile(file); err != nil {
			return nil, err
		}
	}
	return vars, nil
}

// Export adds the files' variables to the real environment, where Go looks for HTTPS_PROXY and SSL_CERT_FILE.
func (v Vars) Export() error {
	for name, variable := range v {
		if variable.Origin != "" {
			if err := os.Setenv(name, variable.Value); err != nil {
				return fmt.Errorf("%s: %w", variable.Origin, err)
			}
		}
	}
	return nil
}

func (v Vars) addFile(file string) error {
	raw, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	lines := slices.Collect(strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)))
	values, ok := parse(lines)
	if !ok {
		good := len(lines)
		for ; !ok; _, ok = parse(lines[:good]) {
			good--
		}
		return fmt.Errorf("%s:%d: expected NAME=value, with a name of letters, digits, _ and dots, and every quote closed", file, good+1)
	}
	assignment := regexp.MustCompile(`^\s*(?:export\s+)?([^\s=:]+)`)
	origins := map[string]string{}
	for i, line := range lines {
		if match := assignment.FindStringSubmatch(line); match != nil {
			origins[match[1]] = fmt.Sprint(file, ":", i+1)
		}
	}
	for name, value := range values {
		origin := cmp.Or(origins[name], file)
		if strings.ContainsRune(value, utf8.RuneError) {
			return fmt.Errorf("%s: the value of %s is not UTF-8; save the file as that", origin, name)
		}
		if _, set := v[name]; !set {
			v[name] = Var{value, origin}
		}
	}
	return nil
}

// parse drops godotenv's error, which has no line number and quotes the file with its passwords.
func parse(lines []string) (values map[string]string, ok bool) {
	values, err := godotenv.Unmarshal(strings.Join(lines, "") + "\n")
	_, nameless := values[""]
	return values, err == nil && !nameless
}
