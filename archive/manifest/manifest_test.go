package manifest

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
	"time"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, state, dir string, limits Limits) *Manifest {
	t.Helper()
	root, err := os.OpenRoot(dir)
	must(t, err)
	t.Cleanup(func() { _ = root.Close() })
	m, err := Open(state, root, limits)
	must(t, err)
	return m
}

func touch(t *testing.T, m *Manifest, name string, at time.Time) {
	t.Helper()
	must(t, m.root.MkdirAll(path.Dir(name), 0o700))
	must(t, m.root.WriteFile(name, nil, 0o600))
	must(t, m.root.Chtimes(name, at, at))
}

func create(t *testing.T, m *Manifest, names ...string) {
	t.Helper()
	for _, name := range names {
		touch(t, m, name, start)
		must(t, m.Add(File{Name: name, Written: start}))
	}
}

func expire(t *testing.T, m *Manifest, after time.Duration, want string) {
	t.Helper()
	must(t, m.Expire(start.Add(after), func(name string) bool { return name == "busy" }))
	names, err := fs.Glob(m.root.FS(), "*")
	must(t, err)
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("left %q, want %q", got, want)
	}
}

func TestAgeCountsFromTheLastWrite(t *testing.T) {
	m := open(t, t.TempDir(), t.TempDir(), Limits{MaxAge: time.Hour})
	create(t, m, "day/old", "grown", "busy")
	touch(t, m, "foreign", start)
	touch(t, m, "grown", start.Add(time.Hour))
	expire(t, m, time.Hour, "busy day foreign grown")
	expire(t, m, 2*time.Hour, "busy foreign grown")
	expire(t, m, 3*time.Hour, "busy foreign")
}

func TestCountKeepsTheNewestAcrossRestarts(t *testing.T) {
	state, dir := t.TempDir(), t.TempDir()
	m := open(t, state, dir, Limits{})
	create(t, m, "e", "d", "c")
	expire(t, m, time.Hour, "c d e")

	m = open(t, state, dir, Limits{MaxCount: 2})
	expire(t, m, 0, "c d")
	touch(t, m, "e", start) // somebody else's by now

	m = open(t, state, dir, Limits{MaxCount: 2})
	create(t, m, "b", "a")
	expire(t, m, 0, "a b e")
	var listed string
	must(t, m.Each(func(f File) { listed += f.Name }))
	if listed != "ba" {
		t.Errorf("the compacted log lists %q", listed)
	}
}

func TestTornLineLosesNoOther(t *testing.T) {
	state, dir := t.TempDir(), t.TempDir()
	m := open(t, state, dir, Limits{})
	create(t, m, "a", "torn")
	info, err := os.Stat(m.path)
	must(t, err)
	must(t, os.Truncate(m.path, info.Size()-3))
	create(t, m, "b")
	expire(t, open(t, state, dir, Limits{MaxAge: time.Second}), time.Hour, "torn")
}

func TestAnotherFolderIsLeftAlone(t *testing.T) {
	state := t.TempDir()
	create(t, open(t, state, t.TempDir(), Limits{}), "a")
	m := open(t, state, t.TempDir(), Limits{MaxAge: time.Second})
	touch(t, m, "a", start)
	expire(t, m, time.Hour, "a")
}
