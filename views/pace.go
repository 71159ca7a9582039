package views

import "time"

const (
	// quietTime is how long after its last publication a view stores its exact state.
	quietTime = 5 * time.Second
	// retryTime is how long a view waits whose _rev could not be stored.
	retryTime = 2 * time.Second
	// bytesPerSecond is what one view may send to the broker.
	bytesPerSecond = 8 << 20
	// A view that is behind the writes pauses for restFactor times its last cost, for each view
	// that is. Together they then take about a quarter of a core.
	restFactor = 3
	minRest    = 2 * time.Millisecond
	maxRest    = time.Second
)

// rest returns the pause after work of that cost, while so many views are behind the writes.
func rest(cost time.Duration, behind int) time.Duration {
	return min(max(cost*time.Duration(restFactor*behind), minRest), max(maxRest, cost))
}

// transfer returns the pause after a publication of that size.
func transfer(bytes int) time.Duration {
	const free = 4 << 10
	return time.Duration(max(bytes-free, 0)) * time.Second / bytesPerSecond
}

// probeTime is how long a probe may run, beyond what the view took while it was well.
const probeTime = 200 * time.Millisecond

// backoff spaces the runs of a view whose script had to be stopped. Most are short probes, which
// cost little and yet notice soon that the cause has gone. A run with the whole time-out is rare.
type backoff struct {
	probes, runs int       // that have failed in a row
	probeAt      time.Time // the earliest time for either
	runAt        time.Time
}

func (b *backoff) broken() bool { return b.runs > 0 }

// probing reports whether a run that starts then is a probe.
func (b *backoff) probing(start time.Time) bool { return start.Before(b.runAt) }

// failed notes the failure of a run that took spent.
func (b *backoff) failed(started time.Time, spent time.Duration) {
	now := time.Now()
	if b.probing(started) {
		b.probes++
		b.probeAt = now.Add(spent << min(b.probes, 4))
	} else {
		b.runs++
		b.runAt = now.Add(max(spent, time.Second) << min(b.runs+1, 6))
	}
}
