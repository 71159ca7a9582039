package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// FuzzWitness requires that any file names no key or one that it holds, and that the next key replaces it.
func FuzzWitness(f *testing.F) {
	f.Add([]byte{}, "l1")
	f.Add([]byte("\xe8\xb7\xbe\x43\x01a and the end of a longer key"), "b")
	f.Add([]byte("\xe8\xb7\xbe\x43\xffa"), "a")
	path := filepath.Join(f.TempDir(), "witness")
	f.Fuzz(func(t *testing.T, data []byte, next string) {
		use := func(key string) (found string) {
			w, err := openWitness(path)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = w.file.Close() }()
			found = w.key
			w.saw(key)
			return found
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		next = next[:min(len(next), 255)] // the length is one byte, and the store's keys are short
		first := use(next)
		if !bytes.Contains(data, []byte(first)) {
			t.Errorf("the key %q is made up", first)
		}
		if got, want := use(""), max(first, next); got != want {
			t.Errorf("the key is %q, want %q", got, want)
		}
	})
}
