package file

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

const dateCodes = `yyyy yy MMMM MMM MM M dddd ddd dd d HH hh h mm m ss s f to fffffff tt zzz zz K, and text in quotes`

// dateLayout is a parsed .NET date format. Go's own layouts cannot quote text, so each code is
// formatted alone.
type dateLayout []datePiece

// datePiece has one of its fields set.
type datePiece struct {
	text, goLayout string
	fraction       int // digits of a second
}

func parseDateLayout(format string) (dateLayout, error) {
	if len(format) < 2 { // in .NET, one letter names a whole format
		return nil, fmt.Errorf("must be spelled out with %s", dateCodes)
	}
	var layout dateLayout
	for format != "" {
		piece, rest, err := cutDatePiece(format)
		if err != nil {
			return nil, err
		}
		layout, format = append(layout, piece), rest
	}
	return layout, nil
}

func cutDatePiece(format string) (piece datePiece, rest string, err error) {
	first := format[:1]
	switch {
	case first == "'" || first == `"`:
		text, after, closed := strings.Cut(format[1:], first)
		if !closed {
			return piece, "", errors.New("a quote is not closed")
		}
		return datePiece{text: text}, after, nil
	case first == `\` && len(format) > 1:
		return datePiece{text: format[1:2]}, format[2:], nil
	case !strings.ContainsAny(first, "yYMdDHhmsSfFtzKg%"): // Y, D, S and % are codes from elsewhere, never meant as text
		return datePiece{text: first}, format[1:], nil
	}
	rest = strings.TrimLeft(format, first)
	code := format[:len(format)-len(rest)]
	if first == "f" && len(code) <= 7 {
		return datePiece{fraction: len(code)}, rest, nil
	}
	piece.goLayout = map[string]string{
		"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1",
		"dddd": "Monday", "ddd": "Mon", "dd": "02", "d": "2", "HH": "15", "hh": "03", "h": "3",
		"mm": "04", "m": "4", "ss": "05", "s": "5", "tt": "PM", "zzz": "-07:00", "zz": "-07", "K": "Z07:00",
	}[code]
	if piece.goLayout == "" {
		return piece, "", fmt.Errorf("unknown code %q; accepted: %s", code, dateCodes)
	}
	return piece, rest, nil
}

// unit is the shortest time that the layout may show.
func (l dateLayout) unit() time.Duration {
	digits := 0
	for _, piece := range l {
		digits = max(digits, piece.fraction)
	}
	return time.Second / time.Duration(math.Pow10(digits))
}

func (l dateLayout) append(dst []byte, t time.Time) []byte {
	for _, piece := range l {
		if piece.goLayout != "" {
			dst = t.AppendFormat(dst, piece.goLayout)
		}
		for i, unit := 0, 100_000_000; i < piece.fraction; i, unit = i+1, unit/10 {
			dst = append(dst, byte('0'+t.Nanosecond()/unit%10))
		}
		dst = append(dst, piece.text...)
	}
	return dst
}
