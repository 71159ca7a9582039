package jsondoc

import "math/bits"

// The scanners look at eight bytes at a time. A mask has the high bit set in each byte that matches.

const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

// wordAt returns the eight bytes from i on, the first lowest. Those past the end are zero.
func wordAt(text string, i int) uint64 {
	if s := text[i:]; len(s) >= 8 {
		return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
	}
	return lastWord(text[i:])
}

func lastWord(s string) (w uint64) {
	for i := range len(s) {
		w |= uint64(s[i]) << (8 * i)
	}
	return w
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
