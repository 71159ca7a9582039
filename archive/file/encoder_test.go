package file

import (
	"testing"
	"time"
)

func TestATimestampIsReusedOnlyWhileItStaysTheSame(t *testing.T) {
	for _, format := range []string{"mm:ss", "ss.f", "ss.fff K", "f fffffff"} {
		dates, err := parseDateLayout(format)
		if err != nil {
			t.Fatal(err)
		}
		e := newEncoder(&settings{dates: dates, zone: time.UTC})
		at := time.Unix(59, 999_999_900).UTC()
		for _, step := range []time.Duration{0, 1, 99, 100, time.Microsecond, time.Millisecond, time.Second / 10, -time.Second, 1} {
			at = at.Add(step)
			if got, want := string(e.timestamp(at)), quote(string(dates.append(nil, at))); got != want {
				t.Errorf("%s at %v: got %s, want %s", format, at, got, want)
			}
		}
	}
}
