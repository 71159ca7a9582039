package manifest

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"mqttdb/internal/durable"
)

// Expire deletes the listed files that were last written more than MaxAge ago, and the oldest
// beyond MaxCount. It spares those for which inUse, which may be nil, is true.
func (m *Manifest) Expire(now time.Time, inUse func(name string) bool) error {
	var gone []line
	var failure error
	for _, e := range m.oldestFirst() {
		surplus := m.limits.MaxCount > 0 && len(m.files)-len(gone) > m.limits.MaxCount
		if !surplus && !m.tooOld(e, now) || inUse != nil && inUse(e.Name) {
			continue
		}
		if err := m.remove(e.Name); err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		gone = append(gone, line{File{Name: e.Name}, true})
	}
	return cmp.Or(m.append(gone), m.compact(), failure)
}

func (m *Manifest) oldestFirst() []*entry {
	return slices.SortedFunc(maps.Values(m.files), func(a, b *entry) int { return a.line - b.line })
}

func (m *Manifest) tooOld(e *entry, now time.Time) bool {
	if m.limits.MaxAge == 0 || now.Sub(e.Written) <= m.limits.MaxAge {
		return false
	}
	if info, err := m.root.Lstat(e.Name); err == nil {
		e.Written = info.ModTime() // it may have grown since it was listed
	}
	return now.Sub(e.Written) > m.limits.MaxAge
}

// remove deletes a file and the folders that this leaves empty.
func (m *Manifest) remove(name string) error {
	info, err := m.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil // what we created is gone already
	}
	if err := m.root.Remove(name); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := m.root.Lstat(dir); err != nil || !info.IsDir() || m.root.Remove(dir) != nil {
			break
		}
	}
	return nil
}

// compact rewrites the log once most of it is about deleted files.
func (m *Manifest) compact() error {
	if m.files == nil || m.lines <= 3*len(m.files) {
		return nil
	}
	var lines []line
	for _, e := range m.oldestFirst() {
		lines = append(lines, line{File: e.File})
	}
	text, err := encode(lines)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(m.path, text); err != nil {
		return err
	}
	m.lines = 0
	for _, l := range lines {
		m.apply(l)
	}
	return nil
}
