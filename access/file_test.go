package access

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "mqttdb/internal/testbed/seeded"
)

const commented = `# Who may do what.
roles:
  device: # each has its own corner
    read: ["devices/{user}/#"]
    publish:
      - status/{user}
users:
  # The hall.
  lamp:
    password: HASH
    roles: [device]
    read: [clock]
`

func TestRolesAndPlaceholder(t *testing.T) {
	want := []*User{{Name: "lamp", Read: []string{"clock", "devices/lamp/#"}, Publish: []string{"status/lamp"}}}
	for name, text := range map[string]string{
		"plain": commented, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(commented, "\n", "\r\n"), "markers": "---\n" + commented + "---\n",
	} {
		if f, err := ReadFile(fileWith(t, text)); err != nil || !reflect.DeepEqual(f.Users(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"user: {}":                                             "line 1: user: unknown key; use roles, users",
		"users:\n  a:\n    reads: [x]":                         "line 3: reads: unknown key",
		"users: [a]":                                           "line 1: expected lines",
		"users: {a: {password: secret}}":                       "must be a bcrypt hash",
		"users: {a: }":                                         "must be a bcrypt hash",
		"users: {a: secret}":                                   "expected lines",
		"users: {a: {password: HASH, roles: [x]}}":             `no role "x"`,
		"users: {a: {password: HASH, read: [a/#/b]}}":          "the whole last level",
		"users: {a: {password: HASH, read: ['{name}']}}":       "the only placeholder is {user}",
		"users:\n  a:\n    password: HASH\n    read:\n    - #": "quotes",
		"roles:\n  a:\n    read:\n    - {user}":                "quotes",
		"roles: {a: {read: x}}":                                "list",
		"roles: {a: {write: ['']}}":                            "a rule is empty",
		"users: {a/b: {password: HASH}}":                       "cannot be a user name",
		"users: {a: {password: HASH}, a: {password: HASH}}":    "twice",
		"users: {}\n---\nusers: {}":                            "one YAML document",
	} {
		path := fileWith(t, text)
		_, err := ReadFile(path)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestEditsKeepComments(t *testing.T) {
	for _, text := range []string{commented, "", "# Who may do what.\n", "users:\n", "users: {}\n", "---\n"} {
		path := fileWith(t, text)
		f, err := ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		before := len(f.Users())
		for _, name := range []string{"true", "123", "<<", "gone", "123"} {
			if err := f.Put(name, Entry{Password: hash, Read: Filters{"#", "{user}"}}); err != nil {
				t.Fatal(err)
			}
		}
		if !f.Remove("gone") || f.Remove("gone") {
			t.Error("Remove does not tell whether the user was there")
		}
		if err := f.Save(); err != nil {
			t.Fatal(err)
		}
		saved, _ := os.ReadFile(path)
		if again, err := ReadFile(path); err != nil || len(again.Users()) != before+3 || !reflect.DeepEqual(again.Users(), f.Users()) {
			t.Errorf("%v in\n%s", err, saved)
		}
		if strings.Count(string(saved), "# ") != strings.Count(text, "# ") {
			t.Errorf("comments were lost:\n%s", saved)
		}
	}
}

func TestNoNameReachesAnothersDocuments(t *testing.T) {
	names := rapid.StringOfN(rapid.RuneFrom([]rune("ab/+#{}$ ")), 1, 3, -1).Filter(func(name string) bool { return CheckName(name) == nil })
	rapid.Check(t, func(t *rapid.T) {
		user, other := &User{Name: names.Draw(t, "name")}, names.Draw(t, "other")
		(&Rules{Write: Filters{"devices/{user}/#"}}).grant(user)
		if user.Writes("devices/"+other+"/b") != (other == user.Name) || user.Writes("devices") {
			t.Fatalf("rules %q", user.Write)
		}
	})
}
