package main

import (
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mqttdb/internal/testbed"
)

func TestKilledImageArchiverSavesEachImageOnce(t *testing.T) {
	t.Parallel()
	broker, random := testbed.StartMosquitto(t, testbed.Tuned), rand.New(rand.NewPCG(3, 3))
	dir, path := archiveConfig(t, `archivers: [{name: cam, batch: 20, flush: 5ms, source: {topics: in, qos: 2}, image: {dir: out, pattern: "a.{ext}"}}]`)
	c := testbed.Connect(t, broker.Addr).Subscribe("$db/archiver/+")
	ofWidth := func(n int) string {
		var file strings.Builder
		if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, n, 1))); err != nil {
			t.Fatal(err)
		}
		return file.String()
	}
	sent := 0
	for kill := 0; ; kill++ {
		process := testbed.Start(t, testbed.Command(t, "archive", "--config", path, "--url", broker.URL(), "--data-dir", dir))
		if kill == *archiveKills/2 {
			awaitArchiver(c, "cam", fmt.Sprintf(`"archived":%d,`, sent))
			process.End(syscall.SIGTERM)
			break
		}
		if kill == 0 {
			awaitArchiver(c, "cam", `"connected":true`)
		}
		before, _ := os.ReadDir(filepath.Join(dir, "out"))
		for range 25 + random.IntN(20) {
			sent++
			c.Paho.Publish("in", 2, false, ofWidth(sent)).Wait()
		}
		if err := process.Await(func() error {
			if now, _ := os.ReadDir(filepath.Join(dir, "out")); len(now) <= len(before) {
				return errors.New("no new file")
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		process.End(os.Kill)
	}

	if entries, _ := os.ReadDir(filepath.Join(dir, "out")); len(entries) != sent {
		t.Fatalf("%d files of %d images", len(entries), sent)
	}
	for i, file := range readParts(t, filepath.Join(dir, "out", "*.png")) {
		if file != ofWidth(i+1) {
			t.Fatalf("file %d is not image %d", i, i+1)
		}
	}
}
