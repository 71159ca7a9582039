package embedded

import (
	"cmp"
	"time"
)

const (
	maxMQTTPacket  = 1<<28 - 1
	maxConnectSize = 256 << 10 // all that a stranger can make us buffer
	maxLevels      = 256       // of a filter
	maxAliases     = 64

	// Unacknowledged messages to one client, and their bytes.
	maxInflight     = 1024
	maxInflightSize = 16 << 20

	// What a message, a waiting replay and a level of a filter count as, besides their text.
	messageOverhead = 128
	replayOverhead  = 512
	levelOverhead   = 256

	// linger is how long a connection that is ending may take to accept its last bytes.
	linger = 500 * time.Millisecond
)

// limits are those that depend on the options, or that tests must be able to reach.
type limits struct {
	packet        int
	backlog       int // bytes that wait for one session
	retained      int // bytes of all clients' retained messages
	connections   int
	sessions      int
	subscriptions int // bytes of those of one session
	connectTime   time.Duration
}

func newLimits(maxPayload int) limits {
	maxPayload = min(cmp.Or(maxPayload, 16<<20), maxMQTTPacket)
	return limits{
		packet:        min(maxPayload+maxPayload/4+1<<20, maxMQTTPacket),
		backlog:       max(64<<20, 4*maxPayload),
		retained:      max(256<<20, 4*maxPayload),
		connections:   50_000,
		sessions:      100_000,
		subscriptions: 64 << 20,
		connectTime:   10 * time.Second,
	}
}
