package sink

import (
	"slices"
	"strings"
)

// OneOf returns a KeyError unless value is among the accepted ones.
func OneOf(key, value string, accepted ...string) error {
	if slices.Contains(accepted, value) {
		return nil
	}
	return BadKey(key, "must be one of %s", strings.Join(accepted, ", "))
}
