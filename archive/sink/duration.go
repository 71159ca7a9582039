package sink

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ParseDuration reads a setting that is a length of time: what time.ParseDuration takes, or whole days as in "30d".
func ParseDuration(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("must be a time with its unit, such as 500ms, 10s, 5m, 72h or 30d")
	}
	return duration, nil
}
