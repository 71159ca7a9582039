package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"mqttdb/internal/durable"
)

// Format is the version of everything in a database's folder, or in etcd.
const Format = 1

// Exists reports whether dir holds a database.
func Exists(dir string) bool {
	_, err := os.Stat(formatFile(dir))
	return err == nil
}

func formatFile(dir string) string { return filepath.Join(dir, "format") }

// claim checks the format of dir, creates it if need be, and locks it against other processes.
func claim(dir string) (*flock.Flock, error) {
	if err := cmp.Or(checkFolderFormat(dir), checkNotNode(dir)); err != nil {
		return nil, err
	}
	lock, err := lockFolder(dir)
	if err == nil && !Exists(dir) {
		if err := durable.WriteFile(formatFile(dir), fmt.Appendln(nil, Format)); err != nil {
			return nil, errors.Join(err, lock.Close())
		}
	}
	return lock, err
}

func lockFolder(dir string) (*flock.Flock, error) {
	if err := durable.MkdirAll(dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%w: %s; stop that one, or choose another --name or --data-dir", ErrInUse, dir)
	}
	return lock, nil
}

func checkFolderFormat(dir string) error {
	text, err := os.ReadFile(formatFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return CheckFormat(formatFile(dir), text)
}

// CheckFormat refuses the version in text, which was read from place, unless this program knows it.
func CheckFormat(place string, text []byte) error {
	switch version, err := strconv.Atoi(strings.TrimSpace(string(text))); {
	case err != nil || version < 1:
		return fmt.Errorf("%w: %s holds no format version", ErrDamaged, place)
	case version > Format:
		return fmt.Errorf("%s has format %d, and this mqttdb reads format %d; run a newer mqttdb", place, version, Format)
	}
	return nil
}

// removeEmptyLogs removes what a kill leaves between creating a log file and sizing it.
// badger would refuse to open. If such a file once held data, the witness or a read notices.
func removeEmptyLogs(dir string) error {
	for _, path := range filesEnding(dir, ".mem", ".vlog") {
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func filesEnding(dir string, endings ...string) (paths []string) {
	entries, _ := os.ReadDir(dir) // badger reports a folder that cannot be read
	for _, entry := range entries {
		for _, ending := range endings {
			if strings.HasSuffix(entry.Name(), ending) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// Size returns the bytes that the folder takes on disk, without the unwritten parts of sparse files.
func (b *Badger) Size() (total int64) {
	for _, path := range filesEnding(b.dir, "") {
		if info, err := os.Stat(path); err == nil {
			total += allocated(info)
		}
	}
	return total
}
