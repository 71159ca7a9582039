package image

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"

	"mqttdb/archive/manifest"
	"mqttdb/archive/outdir"
	"mqttdb/internal/safename"
)

// folder is where the files go. Other archivers may write there too.
type folder struct {
	*os.Root
	manifest *manifest.Manifest
	numbers  map[string]int // for names that were found taken, the last number added
}

func openFolder(dir, stateDir string, limits manifest.Limits) (*folder, error) {
	root, err := outdir.Open(dir)
	if err != nil {
		return nil, err
	}
	list, err := manifest.Open(stateDir, root, limits)
	if err != nil {
		return nil, cmp.Or(err, root.Close())
	}
	return &folder{root, list, map[string]int{}}, nil
}

// save stores data under the name, or else the first free one with a number, and returns that.
func (f *folder) save(wanted string, data []byte, announce func(...note) error) (string, error) {
	if err := f.MkdirAll(path.Dir(wanted), outdir.FolderMode); err != nil {
		return "", err
	}
	const manyNames = 10_000
	if len(f.numbers) > manyNames {
		clear(f.numbers)
	}
	for n := f.numbers[wanted]; ; n++ {
		name := safename.Part(wanted, n)
		if f.exists(name) || f.exists(outdir.Temporary(name)) {
			f.numbers[wanted] = n
			continue
		}
		if err := announce(note{File: name, Digest: digest(data)}); err != nil {
			return "", err
		}
		if err := f.create(name, data); !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		if err := announce(note{File: name}); err != nil { // another archiver was quicker
			return "", err
		}
	}
}

func (f *folder) exists(name string) bool {
	_, err := f.Lstat(name)
	return err == nil
}

// create never replaces a file of another archiver: whoever makes the temporary file has the name.
func (f *folder) create(name string, data []byte) error {
	temporary := outdir.Temporary(name)
	file, err := f.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, outdir.FileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil && f.exists(name) {
		err = fs.ErrExist
	}
	if err == nil {
		err = f.Rename(temporary, name)
	}
	if err != nil {
		_ = f.Remove(temporary)
	}
	return err
}

// undo removes announced files, unless they hold something else by now.
func (f *folder) undo(notes []note) error {
	digests := map[string]string{}
	for _, n := range notes {
		digests[n.File] = n.Digest
	}
	var names []string
	for name, announced := range digests {
		if announced == "" {
			continue
		}
		names = append(names, name)
		_ = f.Remove(outdir.Temporary(name))
		if data, err := f.ReadFile(name); err == nil && digest(data) == announced {
			if err := f.Remove(name); err != nil {
				return err
			}
		}
	}
	return f.sync(names)
}

func (f *folder) sync(names []string) error {
	for _, dir := range outdir.Parents(names) {
		if err := outdir.Sync(f.Root, dir); err != nil {
			return err
		}
	}
	return nil
}

// keep makes saved files durable, and lists them for expiry.
func (f *folder) keep(names []string) error {
	files := make([]manifest.File, len(names))
	for i, name := range names {
		files[i].Name = name
	}
	return cmp.Or(f.sync(names), f.manifest.Add(files...))
}
