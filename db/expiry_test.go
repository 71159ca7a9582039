package db

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAMassExpiryYieldsToItsPublisher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Options{})
		var busy atomic.Bool
		busy.Store(true)
		h.PaceExpiry(busy.Load)
		add := func(table string, groups int, ttl time.Duration) {
			ops := make([]Op, groups*expireAtOnce)
			for i := range ops {
				ops[i] = Op{Kind: Set, Table: table, ID: fmt.Sprint(i), Payload: []byte(`{}`), TTL: ttl}
			}
			if err := h.Do(t.Context(), Request{ops}).Err; err != nil {
				t.Fatal(err)
			}
		}
		expectLeft := func(after time.Duration, groups int, when string) {
			t.Helper()
			synctest.Sleep(after)
			if got := h.Snapshot().Docs().Len(); got != groups*expireAtOnce {
				t.Errorf("%s, %d documents are left, want %d", when, got, groups*expireAtOnce)
			}
		}
		add(Docs, 6, time.Minute)
		expectLeft(time.Minute+expiryYield/2, 5, "while the publisher is busy")
		expectLeft(expiryYield, 4, "after the longest wait")
		add("others", 1, time.Hour)
		expectLeft(2*time.Millisecond, 3, "after a group's worth of new expiries")
		busy.Store(false)
		expectLeft(2*time.Millisecond, 0, "once the publisher is idle")
	})
}
