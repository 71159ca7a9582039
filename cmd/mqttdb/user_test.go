package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"mqttdb/access"
)

// user runs a user command on the data directory dir.
func user(t *testing.T, dir, input string, args ...string) (stdout string, err error) {
	var out, notes output
	err = run(t.Context(), append([]string{"--data-dir", dir, "user"}, args...), strings.NewReader(input), &out, &notes)
	return out.String(), err
}

// addUser returns the new user's password.
func addUser(t *testing.T, dir string, args ...string) string {
	t.Helper()
	password, err := user(t, dir, "", append([]string{"add", "--generate"}, args...)...)
	if err != nil {
		t.Error(err)
	}
	return strings.TrimSpace(password)
}

func TestUserCommands(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	path := filepath.Join(dir, "users.yaml")
	addUser(t, dir, "boss", "--admin")
	addUser(t, dir, "gone")
	addUser(t, dir, "lamp", "--read", "a,b", "--read", "#", "--write", "devices/{user}/#")
	if _, err := user(t, dir, "\ufeff pass word\r\nignored", "add", "lamp"); err != nil {
		t.Fatal(err)
	}
	if _, err := user(t, dir, "", "remove", "gone"); err != nil {
		t.Fatal(err)
	}

	list, err := user(t, dir, "", "list")
	want := "USER READ WRITE VIEWS SUBSCRIBE PUBLISH boss" + strings.Repeat(" (admin)", 5) + " lamp a,b # devices/lamp/# - - -"
	if err != nil || strings.Join(strings.Fields(list), " ") != want {
		t.Errorf("%v\n%s", err, list)
	}
	users, err := access.Open(path, slog.New(slog.DiscardHandler))
	if err == nil {
		_, err = users.Login(t.Context(), "lamp", " pass word", "")
	}
	if text, _ := os.ReadFile(path); err != nil || strings.Contains(string(text), "pass word") {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestUserCommandsRefuseMistakes(t *testing.T) {
	dir := t.TempDir()
	for args, want := range map[string]string{
		"add a/# --generate":             "cannot be a user name",
		"add a":                          "a password needs",
		"add a --generate --role device": `no role "device"`,
		"add a --generate --read a#":     "whole last level",
		"remove a":                       `no user "a"`,
	} {
		if out, err := user(t, dir, "", strings.Fields(args)...); !strings.Contains(fmt.Sprint(err), want) || out != "" {
			t.Errorf("%s: got %q, %v", args, out, err)
		}
	}
	if !isAbsent(filepath.Join(dir, "users.yaml")) {
		t.Error("a failed command created the users file")
	}
}

func TestUsersAddedAtOnceAreAllKept(t *testing.T) {
	dir := t.TempDir()
	var adding sync.WaitGroup
	for i := range 8 {
		adding.Go(func() { addUser(t, dir, fmt.Sprint("device", i)) })
	}
	adding.Wait()
	if list, err := user(t, dir, "", "list"); err != nil || strings.Count(list, "device") != 8 {
		t.Errorf("%v\n%s", err, list)
	}
}
