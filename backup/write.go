// Package backup copies a running database to a file, builds a new one from that, and checks a stopped one.
//
// A backup is JSON Lines: a Header, the records as the backup request gives them, and a last line
// with the SHA-256 of all bytes before it.
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"slices"
	"time"

	"mqttdb/client"
)

const (
	format  = "mqttdb backup"
	version = 1
)

// Header is the first line of a backup.
type Header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Time    time.Time `json:"time"`
	Rev     uint64    `json:"rev"`
	Records int       `json:"records"`
}

func trailer(sum hash.Hash) []byte { return fmt.Appendf(nil, `{"sha256":"%x"}`+"\n", sum.Sum(nil)) }

// Write copies one state of the database with that name to w, page by page.
func Write(ctx context.Context, c *client.Client, name string, w io.Writer, progress func(done, total int)) (Header, error) {
	var h Header
	var lines []byte
	sum, done := sha256.New(), 0
	for page, err := range c.Pages(ctx, client.Op("backup"), "after") {
		if err != nil {
			return h, err
		}
		if lines = slices.Grow(lines[:0], len(page.JSON)); h.Version == 0 {
			h = Header{format, version, name, time.Now().UTC().Truncate(time.Second), page.Rev(), int(page.Get("total").Int())}
			first, _ := json.Marshal(h) // plain data
			lines = append(append(lines, first...), '\n')
		}
		for record := range page.Items("records") {
			lines = append(append(lines, record...), '\n')
			done++
		}
		sum.Write(lines)
		if _, err := w.Write(lines); err != nil {
			return h, err
		}
		progress(done, h.Records)
	}
	if done != h.Records {
		return h, fmt.Errorf("the server sent %d of %d records", done, h.Records)
	}
	_, err := w.Write(trailer(sum))
	return h, err
}
