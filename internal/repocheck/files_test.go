package repocheck

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

var repository = os.DirFS("../..")

// filesEnding returns the project's own files with that ending, by their path from its root.
func filesEnding(t *testing.T, ending string) (names []string) {
	t.Helper()
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "dist", "node_modules"}, path.Base(name)):
			return fs.SkipDir
		case strings.HasSuffix(name, ending):
			names = append(names, name)
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found no %s files: %v", ending, err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
