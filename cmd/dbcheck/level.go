package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"mqttdb/internal/child"
)

const (
	levelDocs    = 5000
	levelLogSize = 16 << 20
	levelSamples = 120
	// diskSlack is how far docs/architecture.md lets the folder exceed what is live.
	diskSlack = 200e6
)

// usage is what the server takes at one moment, by the names in usageNames.
type usage [3]float64

var usageNames = [len(usage{})]string{"memory_mb", "goroutines", "disk_mb"}

// level overwrites documents at a steady pace, under views of both tiers and an archiver.
// It fails if the last third of that time needs clearly more than the second.
func level(out io.Writer, t target, length time.Duration, seed uint64) error {
	web, release, err := child.ReserveAddr()
	if err != nil {
		return err
	}
	defer release()
	_, port, _ := net.SplitHostPort(web)
	t.args = fmt.Sprintf("--web-disable=false --web-port %s --log-size %d --archive-dir '{dir}/archive' %s", port, levelLogSize, t.args)
	return t.with(func(s *server) error { return s.level(out, web, length, rand.New(rand.NewPCG(seed, 0))) })
}

func (s *server) level(out io.Writer, web string, length time.Duration, random *rand.Rand) error {
	c, err := dial(s.addr, "doc/#")
	if err != nil {
		return err
	}
	defer c.close()
	c.publish("query/sums", []byte(`{"map":"emit(this.n % 20, this.n)","reduce":"_sum"}`), false)
	c.publish("query/goja", []byte(`{"filter":"0/+","map":"with (this) emit(n)","reduce":"return [result.length]"}`), false)

	var peaks [3]usage
	var figures map[string]float64
	start := time.Now()
	for i := range levelSamples {
		for time.Since(start) < length*time.Duration(i+1)/levelSamples {
			if err := overwrite(c, random); err != nil {
				return err
			}
		}
		if figures, err = scrape(web); err != nil {
			return err
		}
		now := usage{s.proc.MemoryMB(), figures["go_goroutines"], float64(child.DiskUse(filepath.Join(s.dir, "data"))) / 1e6}
		for k, peak := range peaks[3*i/levelSamples] {
			peaks[3*i/levelSamples][k] = max(peak, now[k])
		}
		if (i+1)%6 == 0 {
			fmt.Fprintf(out, "%8s %9.0f writes %6.0f MB of memory %4.0f goroutines %6.0f MB on disk\n",
				time.Since(start).Round(time.Second), figures["mqttdb_writes_total"], now[0], now[1], now[2])
		}
	}
	fmt.Fprintf(out, "the server took %.2f of a core\n", figures["process_cpu_seconds_total"]/time.Since(start).Seconds())
	return judgeLevels(out, peaks, figures["mqttdb_documents_bytes"])
}

// overwrite sends a burst and then lone writes, as the store keeps large and small commits differently.
func overwrite(c *client, random *rand.Rand) error {
	const period = 50 * time.Millisecond
	next := time.After(period)
	for _, count := range []int{45, 1, 1, 1, 1, 1} {
		for range count {
			pad := make([]byte, 50<<random.IntN(7))
			for i := range pad {
				pad[i] = 'a' + byte(random.IntN(26))
			}
			id := random.IntN(levelDocs)
			c.publish(fmt.Sprintf("set/%d/%d", id/20, id), fmt.Appendf(nil, `{"n":%d,"pad":"%s"}`, random.Int32(), pad), false)
		}
		for range count {
			if _, err := c.next(time.Now().Add(child.Patience)); err != nil {
				return err
			}
		}
	}
	<-next
	return nil
}

// scrape reads the metrics that have no labels.
func scrape(web string) (map[string]float64, error) {
	response, err := http.Get("http://" + web + "/metrics")
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	figures := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		figures[name], _ = strconv.ParseFloat(value, 64)
	}
	if err == nil && figures["go_goroutines"] == 0 {
		err = fmt.Errorf("/metrics answers %s: %.200s", response.Status, text)
	}
	return figures, err
}

func judgeLevels(out io.Writer, peaks [3]usage, dataBytes float64) (err error) {
	const growth = 1.25
	for k, name := range usageNames {
		fmt.Fprintf(out, "%-10s peaks by third: %.0f, %.0f, %.0f\n", name, peaks[0][k], peaks[1][k], peaks[2][k])
		if peaks[2][k] > growth*peaks[1][k] {
			err = errors.Join(err, fmt.Errorf("%s has not levelled off", name))
		}
	}
	bound := (max(levelLogSize, dataBytes) + 2*dataBytes + diskSlack) / 1e6
	fmt.Fprintf(out, "disk_mb    bound: %.0f\n", bound)
	if max(peaks[0][2], peaks[1][2], peaks[2][2]) > bound {
		err = errors.Join(err, errors.New("disk_mb has passed its bound"))
	}
	return err
}
