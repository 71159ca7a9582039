package envmode

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Any file gives variables that know their origin, or an error that names the file.
func FuzzEnvFile(f *testing.F) {
	f.Add("\ufeff# note\r\nexport A=1\r\nB='two\nlines' # more\nC=\"${A}\\n\"\n")
	f.Add("A: 1\nB=\"open")
	path := filepath.Join(f.TempDir(), "vars.env")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		vars, err := ReadVars(nil, []string{path})
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
		for name, v := range vars {
			if err == nil && (name == "" || !strings.HasPrefix(v.Origin, path)) {
				t.Errorf("%q is %+v", name, v)
			}
		}
	})
}
