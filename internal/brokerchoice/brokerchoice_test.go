package brokerchoice_test

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mqttdb/internal/brokerchoice"
	"mqttdb/internal/testbed"
)

func expect(t *testing.T, dir, address, want string) {
	t.Helper()
	embed, err := brokerchoice.Embed(t.Context(), dir, address, slog.New(slog.DiscardHandler))
	if got := fmt.Sprint("embed ", embed, " ", err); !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFirstStartDecides(t *testing.T) {
	broker := testbed.StartMosquitto(t, "allow_anonymous false")
	joined, embedding := t.TempDir(), t.TempDir()
	expect(t, joined, broker.Addr, "embed false <nil>")
	broker.Stop()
	expect(t, joined, broker.Addr, "embed false <nil>")
	expect(t, embedding, broker.Addr, "embed true <nil>")
	broker.Start()
	expect(t, embedding, broker.Addr, "embed true <nil>")
}

func TestAnotherServerOnThePortDecidesNothing(t *testing.T) {
	listener, err := net.Listen("tcp", testbed.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	dir, address := t.TempDir(), listener.Addr().String()
	expect(t, dir, address, "does not answer as an MQTT broker")
	_ = listener.Close()
	expect(t, dir, address, "embed true <nil>")
}

func TestEditedRecord(t *testing.T) {
	for text, want := range map[string]string{
		"external\r\n":       "embed false <nil>",
		"\ufeffEmbedded\r\n": "embed true <nil>",
		"":                   "delete it to choose again",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "broker-choice"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, dir, testbed.FreeAddr(t), want)
	}
}
