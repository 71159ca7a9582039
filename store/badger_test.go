package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Badger {
	t.Helper()
	b, err := Open(dir, Options{})
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func contents(b *Badger, from, to string) (pairs []string, err error) {
	err = b.Scan(from, to, func(key string, value []byte) bool {
		pairs = append(pairs, fmt.Sprintf("%s=%.8s", key, value))
		return true
	})
	return pairs, err
}

func TestSecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v", err)
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(formatFile(dir), fmt.Appendln(nil, Format+1), 0o600))
	_, err := Open(dir, Options{})
	if files := filesEnding(dir, ""); err == nil || !strings.Contains(err.Error(), "newer mqttdb") || len(files) != 1 {
		t.Errorf("got %v, and the files %q", err, files)
	}
}

// killedCopy returns the folder of an open store with ten small and ten large values, as a kill would leave it.
func killedCopy(t *testing.T) string {
	live, dir := t.TempDir(), t.TempDir()
	b := open(t, live)
	for i := range 10 {
		must(t, b.Put(fmt.Sprint(i, "large"), noise(5000)))
		must(t, b.Put(fmt.Sprint(i, "small"), noise(500)))
	}
	must(t, os.Mkdir(filepath.Join(dir, "data"), 0o700))
	for _, path := range slices.Concat(filesEnding(live, "format", "witness"), filesEnding(b.dir, "")) {
		file, err := os.Open(path)
		must(t, err)
		head := make([]byte, 1<<20) // the rest of a log file is a hole
		n, _ := file.Read(head)
		must(t, file.Close())
		must(t, os.WriteFile(filepath.Join(dir, strings.TrimPrefix(path, live)), head[:n], 0o600))
	}
	return dir
}

func TestEmptyLogFilesOfAKillAreHarmless(t *testing.T) {
	dir := killedCopy(t)
	for _, name := range []string{"00002.mem", "000002.vlog"} {
		must(t, os.WriteFile(filepath.Join(dir, "data", name), nil, 0o600))
	}
	if got, err := contents(open(t, dir), "", "z"); len(got) != 20 {
		t.Errorf("got %d values, %v", len(got), err)
	}
}

func TestDamageNamesTheFile(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"cut short": func(data []byte) []byte { return data[:2000] },
		"emptied":   func([]byte) []byte { return nil },
		"altered":   func(data []byte) []byte { data[2000] ^= 1; return data },
	}
	for _, name := range []string{"00001.mem", "000001.vlog"} {
		for how, damage := range damages {
			t.Run(name+" "+how, func(t *testing.T) {
				dir := killedCopy(t)
				path := filepath.Join(dir, "data", name)
				data, err := os.ReadFile(path)
				must(t, err)
				must(t, os.WriteFile(path, damage(data), 0o600))
				b, err := Open(dir, Options{})
				if err == nil {
					_, err = contents(b, "", "z")
					must(t, b.Close())
				}
				if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name) {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestDeletedValuesLeaveTheDisk(t *testing.T) {
	b := open(t, t.TempDir())
	value := noise(4 << 20)
	key := func(i int) string { return fmt.Sprintf("%03d", i) }
	for i := range 50 {
		must(t, b.Put(key(i), value))
		must(t, b.Delete("", key(i)))
		if size := b.Size(); size > 3*MinMaxValue {
			t.Fatalf("%d bytes on disk after %d values", size, i)
		}
	}
}

func TestFailedSyncFailsTheWrite(t *testing.T) {
	b := open(t, t.TempDir())
	b.log.Errorf("Error while curlf sync: %v\n", os.ErrInvalid)
	if err := b.Put("a", []byte("1")); err == nil {
		t.Error("the write succeeded")
	}
}

func TestDirIsOneElement(t *testing.T) {
	for _, name := range []string{"$db", "../x", "a/b", `c:\d`, ".."} {
		if dir := Dir("data", name); filepath.Dir(dir) != "data" || strings.ContainsAny(dir[5:], `:\`) {
			t.Errorf("Dir(%q) = %q", name, dir)
		}
	}
}
