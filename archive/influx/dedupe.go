package influx

import (
	"crypto/sha256"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const remembered = 100_000

// sightings keeps, for each recent value of dedupeOn, the time of the first record that had it.
// That time identifies the record, so writing a batch again does not make it its own duplicate.
type sightings struct {
	first *simplelru.LRU[[16]byte, int64]
}

func newSightings() (sightings, error) {
	first, err := simplelru.NewLRU[[16]byte, int64](remembered, nil)
	return sightings{first}, err
}

// dedupeValue spells equal JSON values alike, 1.0 as 1.
func dedupeValue(json string) string {
	if v := scalarOf(json); v.kind == kindNumber && strings.ContainsAny(json, ".eE") {
		return strconv.FormatFloat(v.number(), 'f', -1, 64)
	}
	return json
}

// repeats reports whether a record other than the one of this time had the value.
func (s sightings) repeats(value string, at time.Time) bool {
	sum := sha256.Sum256([]byte(value))
	key := [16]byte(sum[:])
	first, seen := s.first.Get(key)
	if !seen {
		s.first.Add(key, at.UnixNano())
	}
	return seen && first != at.UnixNano()
}
