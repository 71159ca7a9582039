package soak

import (
	"cmp"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mqttdb/internal/child"
)

// archivers takes the addresses of InfluxDB and of the gallery.
const archivers = `archivers:
  - name: history
    flush: 50ms
    file: {dir: disk/history, maxBytes: 4MiB}
  - name: csv
    flush: 100ms
    source: {topics: ["$db/doc/dev/#"]}
    file: {dir: disk/csv, format: csv, maxRecords: 2000}
  - name: points
    flush: 200ms
    source: {topics: ["$db/doc/dev/#"]}
    influx: {url: "http://%s", bucket: soak, measurement: dev, keys: {blob: {as: drop}, n: {type: int}}}
  - name: pictures
    flush: 100ms
    source: {topics: ["$db/doc/cam/#"]}
    image: {dir: disk/pictures, fields: [blob], upload: {url: "http://%s"}}
`

// gallery takes the uploads.
type gallery struct {
	down atomic.Bool
	mu   sync.Mutex
	got  map[checksum]int // 1 for each, as they may repeat
}

func (g *gallery) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	picture, err := io.ReadAll(r.Body)
	if err != nil || g.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.got[pictureSum(picture)] = 1
}

func pictureSum(picture []byte) checksum {
	return checksumOf(base64.StdEncoding.AppendEncode(nil, picture))
}

// eachFile visits the files of an archive. Parts come in order: a.csv, a.1.csv, and a.10.csv after a.9.csv.
func (r *rig) eachFile(folder string, visit func(io.Reader) error) error {
	paths, _ := filepath.Glob(filepath.Join(r.disk, folder, "*"))
	slices.SortStableFunc(paths, func(a, b string) int { return len(a) - len(b) })
	for _, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(visit(file), file.Close())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// history reads the archive that has every change, each once and in order.
func (r *rig) history() (history []change, err error) {
	err = r.eachFile("history", func(file io.Reader) error {
		for lines := json.NewDecoder(file); lines.More(); {
			var line struct {
				doc
				ID      string    `json:"_id"`
				Deleted bool      `json:"_deleted"`
				Time    time.Time `json:"_ts"`
				Seq     int       `json:"_seq"`
			}
			if err := lines.Decode(&line); err != nil {
				return err
			} else if line.Seq != len(history)+1 {
				return fmt.Errorf("rev %d follows rev %d", line.Seq, len(history))
			}
			line.Exists = !line.Deleted
			history = append(history, change{version{line.ID, line.doc}, line.Seq, line.Time})
		}
		return nil
	})
	return history, err
}

// checkArchives holds the other archives to the history.
func (r *rig) checkArchives(history []change) error {
	rows, pictures := map[int]string{}, map[checksum]int{}
	for _, c := range history {
		if strings.HasPrefix(c.id, "dev/") {
			rows[len(rows)] = row(c.id, c.Rev, c.N)
		} else if strings.HasPrefix(c.id, "cam/") {
			pictures[c.Blob]++
		}
	}
	r.gallery.mu.Lock()
	uploads := maps.Clone(r.gallery.got)
	r.gallery.mu.Unlock()
	return errors.Join(r.checkCSV(rows), r.checkInflux(rows), r.checkPictures(pictures), same("the uploads", uploads, pictures))
}

func row(id, rev, n any) string { return fmt.Sprintf("%v at _rev %v with n %v", id, rev, n) }

func (r *rig) checkCSV(want map[int]string) error {
	got := map[int]string{}
	err := r.eachFile("csv", func(file io.Reader) error {
		records, err := csv.NewReader(file).ReadAll()
		for i := 1; i < len(records); i++ {
			cell := func(name string) string {
				if column := slices.Index(records[0], name); column >= 0 && records[i][column] != "" {
					return records[i][column]
				}
				return "0"
			}
			got[len(got)] = row(cell("_id"), cell("_rev"), cell("n"))
		}
		return err
	})
	return cmp.Or(err, same("the CSV rows", got, want))
}

func (r *rig) checkInflux(want map[int]string) error {
	points, err := child.QueryInflux("http://"+r.influxAddr, "soak", "SELECT * FROM dev")
	got := map[int]string{}
	for i, p := range points {
		got[i] = row(p["doc_id"], cmp.Or[any](p["doc_rev"], 0), cmp.Or[any](p["n"], 0))
	}
	return cmp.Or(err, same("InfluxDB's points", got, want))
}

func (r *rig) checkPictures(want map[checksum]int) error {
	got := map[checksum]int{}
	err := r.eachFile("pictures", func(file io.Reader) error {
		picture, err := io.ReadAll(file)
		got[pictureSum(picture)]++
		return err
	})
	return cmp.Or(err, same("the saved pictures", got, want))
}
