package access

import (
	"path/filepath"
	"reflect"
	"testing"
)

// A file that is accepted still holds the same users after one has been added and it is saved.
func FuzzFile(f *testing.F) {
	const hash = "$2a$04$abcdefghijklmnopqrstuuabcdefghijklmnopqrstuvwxyzabcde"
	f.Add("# only a comment\n")
	f.Add("\xff\xfe#\x00a\x00\r\x00\n\x00") // UTF-16
	f.Add("roles:\n  all: &all {read: ['#'], write: [a/+]}\nusers:\n  ann: # the boss\n    password: " + hash + "\n    admin: true\n    roles: [all]\n")
	f.Add("\ufeffusers: {bob: &bob {password: '" + hash + "', views: [v]}, 7: *bob}\r\n---\r\n")
	path := filepath.Join(f.TempDir(), "users.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		file := NewFile(path)
		if file.parse([]byte(text)) != nil {
			return
		}
		if err := file.Put("added", Entry{Password: hash}); err != nil {
			t.Fatal(err)
		}
		if err := file.Save(); err != nil {
			return // and the file is as it was
		}
		saved, err := ReadFile(path)
		if err != nil {
			t.Fatal(err)
		} else if !reflect.DeepEqual(saved.Users(), file.Users()) {
			t.Errorf("saved %+v, read %+v", file.entries, saved.entries)
		}
	})
}
