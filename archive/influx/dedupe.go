package influx

import (
	"crypto/sha256"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/tidwall/gjson"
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

// repeats reports whether a record other than the one of this time had the value.
func (s sightings) repeats(value gjson.Result, at time.Time) bool {
	text := value.Raw
	if value.Type == gjson.Number && strings.ContainsAny(text, ".eE") { // 1.0 is 1
		text = strconv.FormatFloat(value.Num, 'f', -1, 64)
	}
	sum := sha256.Sum256([]byte(text))
	key := [16]byte(sum[:])
	first, seen := s.first.Get(key)
	if !seen {
		s.first.Add(key, at.UnixNano())
	}
	return seen && first != at.UnixNano()
}
