package access

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const here, elsewhere = "192.0.2.1:1000", "192.0.2.2:1000"

var password, hash, _ = GeneratePassword()

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "HASH", hash)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func fileWith(t testing.TB, text string) string {
	return write(t, filepath.Join(t.TempDir(), "users.yaml"), text)
}

func open(t testing.TB) (*Users, *bytes.Buffer) {
	t.Helper()
	var log bytes.Buffer
	users, err := Open(fileWith(t, two), slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	return users, &log
}

const two = "users: {ann: {password: HASH, read: [a]}, bob: {password: HASH}}"

func TestLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users, log := open(t)
		for _, c := range []struct {
			name, password string
			want           error
			takes          time.Duration
		}{
			{"ann", "guess", ErrLogin, time.Second},
			{"ann", password, nil, 0},
			{"ann", password, nil, 0},
			{"ann", "guess", ErrLogin, time.Second}, // against the remembered password
			{"ann", "", ErrLogin, time.Second},
			{"Ann", password, ErrLogin, time.Second},
			{"guess", "ann", ErrLogin, time.Second},
			{"", "", ErrLogin, 0},
		} {
			start := time.Now()
			user, err := users.Login(t.Context(), c.name, c.password, here)
			if !errors.Is(err, c.want) || time.Since(start) != c.takes || user.Reads("a") != (err == nil) {
				t.Errorf("%+v: got %+v, %v after %s", c, user, err, time.Since(start))
			}
		}
		if text := log.String(); !strings.Contains(text, here) || strings.Contains(text, "guess") || strings.Contains(text, password) {
			t.Errorf("log: %s", text)
		}
	})
}

func TestGuessesTakeTurnsAndHoldUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users, log := open(t)
		_, _ = users.Login(t.Context(), "ann", password, here)
		var guesses sync.WaitGroup
		for range 100 {
			guesses.Go(func() { _, _ = users.Login(t.Context(), "ann", "guess", here) })
		}
		synctest.Wait()

		start := time.Now()
		_, err1 := users.Login(t.Context(), "ann", password, elsewhere)
		_, err2 := users.Login(t.Context(), "bob", password, here)
		if err := errors.Join(err1, err2); err != nil || time.Since(start) > 0 {
			t.Errorf("others: %v after %s", err, time.Since(start))
		}
		// A quick yes would let a guesser hang up on every slow answer.
		impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := users.Login(impatient, "ann", password, "192.0.2.1:2000"); !errors.Is(err, ErrBusy) {
			t.Errorf("the right guess out of turn: %v", err)
		}
		guesses.Wait()
		if tried := strings.Count(log.String(), "\n"); tried > 11 || len(users.turns) > 0 {
			t.Errorf("%d guesses were tried in %s; %d turns remain", tried, time.Since(start), len(users.turns))
		}
	})
}

func TestSimultaneousFirstLoginsSucceed(t *testing.T) {
	users, _ := open(t)
	var logins sync.WaitGroup
	for range 50 {
		logins.Go(func() {
			if _, err := users.Login(t.Context(), "ann", password, here); err != nil {
				t.Error(err)
			}
		})
	}
	logins.Wait()
}

func TestNetworkOf(t *testing.T) {
	if networkOf("[2001:db8::1]:1") != networkOf("[2001:db8::2]:2") || networkOf("[::ffff:192.0.2.1]:1") != networkOf(here) {
		t.Error("one host counts as two")
	}
	if networkOf("[2001:db8::1]:1") == networkOf("[2001:db9::1]:1") {
		t.Error("two networks count as one")
	}
}

func TestReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users, _ := open(t)
		ann, _ := users.Login(t.Context(), "ann", password, here)
		bob, _ := users.Login(t.Context(), "bob", password, here)
		reloads := 0
		defer users.Watch(func() { reloads++ })()
		reload := func(text string) error {
			write(t, users.path, text)
			return users.Reload()
		}

		err := reload("users: [")
		if _, ok := users.Current(ann); err == nil || !ok || reloads != 0 {
			t.Fatalf("a broken file: %v, ann kept: %t, %d reloads", err, ok, reloads)
		}
		_, other, _ := GeneratePassword()
		err = reload("users: {ann: {password: HASH, read: [b]}, bob: {password: " + other + "}}")
		if now, ok := users.Current(ann); err != nil || !ok || now.Reads("a") || !now.Reads("b") || reloads != 1 {
			t.Errorf("new rules: %+v, %t, %v", now, ok, err)
		}
		_, ok := users.Current(bob)
		if _, err := users.Login(t.Context(), "bob", password, here); ok || err == nil {
			t.Error("bob's old password still counts")
		}
		err = reload("")
		if now, ok := users.Current(ann); err != nil || ok || now.IsAdmin() {
			t.Errorf("an empty file: %+v, %t, %v", now, ok, err)
		}
	})
}

func TestHashPassword(t *testing.T) {
	for _, bad := range []string{"", strings.Repeat("x", 73)} {
		if _, err := HashPassword(bad); err == nil {
			t.Errorf("a password of %d bytes was accepted", len(bad))
		}
	}
}

func BenchmarkLogin(b *testing.B) {
	users, _ := open(b)
	for b.Loop() {
		if _, err := users.Login(b.Context(), "ann", password, here); err != nil {
			b.Fatal(err)
		}
	}
}

// Another database on the same broker has topics such as $other/doc/a.
func TestLeadingWildcardLeavesOutDollarTopics(t *testing.T) {
	u := &User{Read: []string{"#"}, Subscribe: []string{"#", "$open/#"}, Publish: []string{"+/set/#"}}
	if u.Subscribes("$other/doc/a") || u.Publishes("$other/set/a") {
		t.Error("a wildcard reaches a topic that begins with $")
	}
	if !u.Subscribes("$open/doc/a") || !u.Publishes("other/set/a") || !u.Reads("$id") {
		t.Error("a rule has no effect")
	}
}
