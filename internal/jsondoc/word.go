package jsondoc

import (
	"encoding/binary"
	"math/bits"
)

// The scanners look at eight bytes at a time. A mask has the high bit set in each byte that matches.

const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

// wordAt returns the eight bytes from i on, the first lowest. Those past the end are zero.
func wordAt(text string, i int) uint64 {
	if i+8 <= len(text) {
		return binary.LittleEndian.Uint64([]byte(text[i : i+8]))
	}
	var last [8]byte
	copy(last[:], text[i:])
	return binary.LittleEndian.Uint64(last[:])
}

// between masks the bytes from least to most, which are ASCII.
func between(w, least, most uint64) uint64 {
	low := w &^ highs
	return (low + (0x80-least)*ones) &^ (low + (0x7f-most)*ones) &^ w & highs
}

func quotes(w uint64) uint64      { return between(w, '"', '"') }
func backslashes(w uint64) uint64 { return between(w, '\\', '\\') }
func controls(w uint64) uint64    { return between(w, 0, ' '-1) }

// brackets masks [\] and {|}, which are neighbours and differ in one bit.
func brackets(w uint64) uint64 { return between(w|0x20*ones, '{', '}') }

// firstOf returns the place of the first byte in a mask that is not empty.
func firstOf(mask uint64) int { return bits.TrailingZeros64(mask) / 8 }
