package influx

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"
)

const (
	maxSeriesKey = 64<<10 - 1 // InfluxDB's limit for the measurement with its tags
	maxString    = 1 << 20
	maxPoint     = 16 << 20 // names and values; nested names can be far longer than their message
)

// rank decides between entries of one name: the higher wins, and among equals the later.
type rank int8

const (
	rankKey rank = iota
	rankRenamed
	rankDocument
	rankConfigured
)

type entry[V any] struct {
	name  string
	value V
	rank  rank
}

type point struct {
	tags   []entry[string]
	fields []entry[lineprotocol.Value]
	time   time.Time
}

// winners yields one value for each name, in the order of the names.
func winners[V any](entries []entry[V]) iter.Seq2[string, V] {
	slices.SortStableFunc(entries, func(a, b entry[V]) int {
		return cmp.Or(strings.Compare(a.name, b.name), int(a.rank-b.rank))
	})
	return func(yield func(string, V) bool) {
		for i, e := range entries {
			if i+1 < len(entries) && entries[i+1].name == e.name {
				continue
			}
			if !yield(e.name, e.value) {
				return
			}
		}
	}
}

// appendLine adds p to dst as one line of line protocol.
func (p *point) appendLine(dst []byte, encoder *lineprotocol.Encoder, measurement string) ([]byte, error) {
	encoder.SetBuffer(dst)
	encoder.StartLine(measurement)
	for name, value := range winners(p.tags) {
		if value != "" {
			encoder.AddTag(name, value)
		}
	}
	if size := len(encoder.Bytes()) - len(dst); size > maxSeriesKey {
		return dst, fmt.Errorf("point too large: its measurement and tags have %d bytes, and the limit is %d", size, maxSeriesKey)
	}
	for name, value := range winners(p.fields) {
		if value.Kind() == lineprotocol.String && len(value.BytesV()) > maxString {
			return dst, fmt.Errorf("point too large: field %.60s has %d bytes, and the limit is %d", name, len(value.BytesV()), maxString)
		}
		encoder.AddField(name, value)
	}
	encoder.EndLine(p.time)
	if err := encoder.Err(); err != nil {
		return dst, fmt.Errorf("not valid in line protocol: %.200s", err)
	}
	return encoder.Bytes(), nil
}
