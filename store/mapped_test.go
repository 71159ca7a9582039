package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestRoomEndsWithTheAddressSpace(t *testing.T) {
	const limit, chunk = 48 << 20, 4 << 20
	dir := t.TempDir()
	b := open(t, dir)
	b.maxSize = limit
	value, count := noise(chunk), 0
	for ; b.Room(chunk) == nil && count < 2*limit/chunk; count++ {
		must(t, b.Put(fmt.Sprintf("k%02d", count), value))
	}
	if size := b.Size(); size > limit || size < limit-2*chunk {
		t.Fatalf("it took %d bytes with a limit of %d", size, limit)
	}

	must(t, b.Close())
	b = open(t, dir)
	b.maxSize = limit
	if err := b.Room(2 * chunk); !errors.Is(err, ErrNoRoom) || !strings.Contains(err.Error(), "32-bit") {
		t.Fatalf("after reopening: %v", err)
	}
	must(t, b.Delete("k", fmt.Sprintf("k%02d", count-1)))
	must(t, b.Room(2*chunk))
}
