//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"mqttdb/internal/testbed"
	"mqttdb/internal/tlsconfig"
)

func TestUnsafeStartsAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.Mkdir("linked", 0o700), os.Symlink("unmounted", "linked/users.yaml"), os.WriteFile("bad.yaml", []byte("users: ["), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		"--listen 0.0.0.0:0":                     "mqttdb user add",
		"--listen 127.0.0.1:0 --listen ws://:0":  "--allow-anonymous",
		"--listen mqtts://127.0.0.1:0":           "--tls-cert",
		"--listen 127.0.0.1:0 --users none.yaml": "none.yaml",
		"--listen 127.0.0.1:0 --users bad.yaml":  "bad.yaml",
		"--listen 127.0.0.1:0 --data-dir linked": "users.yaml",
		"--listen 127.0.0.1:0 --allow-origin *":  "--allow-origin",
		"--listen 127.0.0.1:0 --tls-cert a.pem":  "a.pem",
	} {
		var out output
		args := append([]string{"-x", "--data-dir", "data"}, strings.Fields(flags)...)
		if got := fmt.Sprint(run(t.Context(), args, nil, &out, &out)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}

func TestHangUpReloadsUsersAndCertificate(t *testing.T) {
	dir, url := t.TempDir(), "mqtts://"+testbed.FreeAddr(t)
	cert, key := testbed.Certificate(t, "first")
	passwords := map[string]string{
		"boss": addUser(t, dir, "boss", "--admin"),
		"lamp": addUser(t, dir, "lamp", "--read", "{user}", "--write", "{user}"),
	}
	connect := func(name string) *testbed.Client {
		config, err := tlsconfig.Options{CA: cert}.Config()
		if err != nil {
			t.Fatal(err)
		}
		return testbed.Connect(t, url, func(o *mqtt.ClientOptions) {
			o.SetUsername(name).SetPassword(passwords[name]).SetTLSConfig(config)
		}).Subscribe("$db/#")
	}
	out, _ := startServing(t, "--data-dir", dir, "--listen", url, "--tls-cert", cert, "--tls-key", key)
	lamp := connect("lamp")
	lamp.Publish("$db/set/lamp", "{}")
	lamp.Next("$db/doc/lamp")
	lamp.Publish("$db/set/door", "{}")
	if got := lamp.Next("$db/error/set/door").Payload; !strings.Contains(got, "forbidden") {
		t.Errorf("got %s", got)
	}

	newCert, newKey := testbed.Certificate(t, "second")
	_, err := user(t, dir, "", "remove", "lamp")
	if err = errors.Join(err, os.Rename(newCert, cert), os.Rename(newKey, key), syscall.Kill(os.Getpid(), syscall.SIGHUP)); err != nil {
		t.Fatal(err)
	}
	out.await(t, "reloaded the users")
	testbed.Eventually(t, func() error {
		if lamp.Paho.IsConnectionOpen() {
			return errors.New("lamp is still connected")
		}
		return nil
	})

	if err = errors.Join(os.Remove(filepath.Join(dir, "users.yaml")), syscall.Kill(os.Getpid(), syscall.SIGHUP)); err != nil {
		t.Fatal(err)
	}
	out.await(t, "the old users stay in force")
	connect("boss").Next("$db/doc/lamp")
}
