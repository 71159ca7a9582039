// Package outdir is the folder that a sink writes to, which no name or link can leave.
package outdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"mqttdb/internal/durable"
)

// The owner's group may read an archive.
const (
	FileMode   = 0o640
	FolderMode = 0o750
)

// Open creates dir if it is missing. The root's name is absolute.
func Open(dir string) (*os.Root, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir); err != nil {
		if err := cmp.Or(os.MkdirAll(dir, FolderMode), durable.SyncDir(filepath.Dir(dir))); err != nil {
			return nil, err
		}
	}
	return os.OpenRoot(dir)
}

// Moved reports whether root is no longer the folder of its name. It follows one that is
// moved away, where whoever moved it would not look for new records.
func Moved(root *os.Root) bool {
	opened, err := root.Stat(".")
	named, gone := os.Stat(root.Name())
	return err != nil || gone != nil || !os.SameFile(opened, named)
}

// Temporary returns where a file is put together. It starts with a dot, as no id or topic in a name does.
func Temporary(name string) string {
	dir, base := path.Split(name)
	return dir + "." + base + ".tmp"
}

// Parents returns each folder on the way to the named files, once.
func Parents(names []string) (dirs []string) {
	found := map[string]bool{}
	for _, name := range names {
		for dir := path.Dir(name); !found[dir]; dir = path.Dir(dir) {
			found[dir], dirs = true, append(dirs, dir)
		}
	}
	return dirs
}

// Sync makes the names in a folder durable, if it exists.
func Sync(root *os.Root, dir string) error {
	if err := durable.SyncDir(filepath.Join(root.Name(), dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
