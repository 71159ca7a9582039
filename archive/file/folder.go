package file

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"mqttdb/archive/outdir"
	"mqttdb/internal/safename"
)

const (
	// workers lets the file system merge the syncs of many files. Each has at most three open,
	// counting a folder on the way, which keeps the sink below 64.
	workers = 16
	// manyFiles is where one sync of the file system takes over from one for each file.
	manyFiles = 128
)

// change is what one batch does to one file: its first Keep bytes stay, and data follows them.
type change struct {
	Name    string
	Part    int   `json:",omitempty"`
	Created bool  `json:",omitempty"`
	Keep    int64 `json:",omitempty"`
	End     int64 // the size afterwards
	// Whole says that the file is replaced by a longer copy, in which Tail is gone.
	Whole bool   `json:",omitempty"`
	Tail  string `json:",omitempty"`
	Full  bool   `json:",omitempty"` // the batch went on to the next part

	data []byte
}

// folder is the archive's directory, which no name or link can leave.
type folder struct{ *os.Root }

func openFolder(dir string) (*folder, error) {
	root, err := outdir.Open(dir)
	if err != nil {
		return nil, err
	}
	return &folder{root}, nil
}

// foldsCase reports whether A and a are one file here, as on macOS, Windows and memory cards.
func (f *folder) foldsCase(archiver string) (bool, error) {
	probe := ".CASE-" + safename.Element(archiver)
	if err := f.WriteFile(probe, nil, outdir.FileMode); err != nil {
		return false, err
	}
	_, err := f.Lstat(strings.ToLower(probe))
	return err == nil, f.Remove(probe)
}

// apply makes the changes, durably.
func (f *folder) apply(changes []*change) (err error) {
	var all *volume
	if len(changes) >= manyFiles && !changes[0].Whole {
		if all = openVolume(f.Root); all != nil {
			defer func() { err = cmp.Or(err, all.syncAndClose()) }()
		}
	}
	return f.each(changes, func(c *change) error {
		if dir := path.Dir(c.Name); c.Created && dir != "." {
			if err := f.MkdirAll(dir, outdir.FolderMode); err != nil {
				return err
			}
		}
		if c.Whole {
			return f.replace(c, c.data)
		}
		flags := os.O_APPEND
		if c.Created {
			flags = os.O_CREATE | os.O_EXCL
		}
		return f.edit(c.Name, flags, func(file *os.File) error {
			if _, err := file.Write(c.data); err != nil || all != nil && all.holds(file) {
				return err
			}
			return file.Sync()
		})
	})
}

// undo takes back changes that were made in full, in part or not at all. A file whose size they
// cannot explain has been edited since, and stays as it is.
func (f *folder) undo(changes []*change) error {
	return f.each(changes, func(c *change) error {
		if c.Whole {
			_ = f.Remove(outdir.Temporary(c.Name))
		}
		info, err := f.Lstat(c.Name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !info.Mode().IsRegular() || info.Size() < c.Keep || info.Size() > c.End:
			return nil
		case c.Created:
			return f.Remove(c.Name)
		case !c.Whole:
			return f.edit(c.Name, 0, func(file *os.File) error { return cmp.Or(file.Truncate(c.Keep), file.Sync()) })
		case info.Size() == c.End:
			return f.replace(c, []byte(c.Tail))
		}
		return nil
	})
}

// each runs do for all changes, and then syncs the folders whose names they may have altered.
func (f *folder) each(changes []*change, do func(*change) error) error {
	if err := inParallel(changes, do); err != nil {
		return err
	}
	var names []string
	for _, c := range changes {
		if c.Created || c.Whole {
			names = append(names, c.Name)
		}
	}
	return inParallel(outdir.Parents(names), func(dir string) error { return outdir.Sync(f.Root, dir) })
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func (f *folder) edit(name string, flags int, do func(*os.File) error) error {
	file, err := f.OpenFile(name, os.O_WRONLY|flags, outdir.FileMode)
	if err != nil {
		return err
	}
	return cmp.Or(do(file), file.Close())
}

// replace renames a copy that ends in data over the file, which is therefore never seen torn.
func (f *folder) replace(c *change, data []byte) error {
	temp := outdir.Temporary(c.Name)
	err := f.edit(temp, os.O_CREATE|os.O_TRUNC, func(file *os.File) error {
		if !c.Created {
			if err := f.copyStart(file, c.Name, c.Keep); err != nil {
				return err
			}
		}
		_, err := file.Write(data)
		return cmp.Or(err, file.Sync())
	})
	if err != nil {
		return err
	}
	return f.Rename(temp, c.Name)
}

func (f *folder) copyStart(dst *os.File, name string, size int64) error {
	src, err := f.Open(name)
	if err != nil {
		return err
	}
	if info, err := src.Stat(); err == nil {
		_ = dst.Chmod(info.Mode()) // not every file system has modes
	}
	_, err = io.CopyN(dst, src, size)
	return cmp.Or(err, src.Close())
}
