package sink

import (
	"math/big"
	"regexp"
	"testing"
	"time"
)

// Whole days are exact and never wrap round. Anything else is what time.ParseDuration makes of it.
func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"30d", "065535d", "106752d", "-1d", "1.5d", "1d12h", "d", "1h30m", "500ms", "0", "90", ""} {
		f.Add(seed)
	}
	wholeDays := regexp.MustCompile(`^([0-9]+)d$`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		want, refusal := time.ParseDuration(text)
		valid := refusal == nil
		if match := wholeDays.FindStringSubmatch(text); match != nil {
			days, _ := new(big.Int).SetString(match[1], 10)
			want, valid = time.Duration(days.Int64())*24*time.Hour, days.BitLen() <= 16
		}
		if valid != (err == nil) || valid && got != want {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	})
}
