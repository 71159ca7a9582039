// Package brokerchoice decides whether a database that was told neither joins a broker or embeds one.
//
// The first start decides, and later ones keep to that. Otherwise a boot on which the database
// is up before mosquitto would take mosquitto's port.
package brokerchoice

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mqttdb/internal/durable"
	"mqttdb/internal/mqttconn"
)

const (
	embedded = "embedded"
	external = "external"

	probeTime = 5 * time.Second
)

// Embed reports whether the database in dir is to embed a broker at address, or else join the one there.
func Embed(ctx context.Context, dir, address string, log *slog.Logger) (bool, error) {
	path := filepath.Join(dir, "broker-choice")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return choose(ctx, path, address, log)
	} else if err != nil {
		return false, err
	}
	choice := strings.ToLower(strings.Trim(string(text), "\ufeff \t\r\n"))
	if choice != embedded && choice != external {
		return false, fmt.Errorf("%s says neither %q nor %q; delete it to choose again, or give --url or --listen", path, embedded, external)
	}
	log.Info("keeping to the broker of the first start; --url or --listen overrides it", "broker", choice, "recorded", path)
	return choice == embedded, nil
}

func choose(ctx context.Context, path, address string, log *slog.Logger) (bool, error) {
	choice, err := probe(ctx, address)
	if err != nil {
		return false, err
	}
	if choice == embedded {
		log.Info("no broker answers, so this database embeds one from now on", "address", address, "recorded", path)
	} else {
		log.Info("a broker answers, so this database joins it from now on", "address", address, "recorded", path)
	}
	return choice == embedded, durable.WriteFile(path, []byte(choice+"\n"))
}

func probe(ctx context.Context, address string) (string, error) {
	socket, err := (&net.Dialer{Timeout: probeTime}).DialContext(ctx, "tcp", address)
	if err != nil {
		return embedded, ctx.Err()
	}
	_ = socket.Close()

	broker, err := mqttconn.New(mqttconn.Options{URL: address, ConnectTimeout: probeTime})
	if err != nil {
		return "", err
	}
	conn, err := broker.Connect(ctx, nil)
	if err == nil {
		conn.Close()
	} else if !errors.Is(err, mqttconn.ErrRefused) { // one that wants a login is a broker too
		return "", fmt.Errorf("%s is taken by something that does not answer as an MQTT broker; give --url or --listen: %w", address, err)
	}
	return external, nil
}
