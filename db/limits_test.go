package db

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// Together, their deletions are more than one commit can hold.
func TestDocumentsWithLongIDsExpireAndAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Options{LogAge: time.Hour})
		for i := range 300 {
			h.Submit(Request{[]Op{{Kind: Set, ID: fmt.Sprintf("%*d", MaxID, i), Payload: []byte(`{}`), TTL: time.Second}}}, func(Result) {})
		}
		time.Sleep(5 * time.Second)
		if left := h.Snapshot().Docs().Len(); left > 0 {
			t.Fatalf("%d documents have not expired", left)
		}
		h.write(set("a", `{}`))
		h.write(set("b", `{}`))
		time.Sleep(2 * time.Hour)
		h.must(h.maintain(context.Background()))
		if left := h.Snapshot().Table("deleted").Len(); left > 0 {
			t.Errorf("%d deletions are still remembered", left)
		}
	})
}

// The answers of a group are all in memory until it has settled.
func TestReadsOfLargeDocumentsEndTheGroup(t *testing.T) {
	h := start(t, Options{MaxDocument: 2 << 20})
	h.write(set("a", `{"pad":"`+strings.Repeat("x", 1<<20)+`"}`))
	seen := h.group(slices.Repeat([]Op{{ID: "a"}}, 20)...)
	if first := slices.Index(seen, "settled 1"); first > 10 {
		t.Errorf("the first group has %d reads", first)
	}
}

// unsure is a store that keeps the first head although it reports a failure, as after a time-out.
type unsure struct {
	*memory
	failed bool
}

func (u *unsure) Put(key string, value []byte) error {
	err := u.memory.Put(key, value)
	if key == headKey && !u.failed {
		u.failed, err = true, errKilled
	}
	return err
}

func TestCheckpointStaysWhileItsHeadMayBeStored(t *testing.T) {
	h := start(t, Options{LogSize: 1})
	h.must(h.Close())
	var err error
	h.DB, err = Open(&unsure{memory: h.disk}, h.opts)
	h.must(err)
	for n := range 10 {
		h.write(set("a", fmt.Sprintf(`{"n":%d}`, n)))
	}
	if h.maintain(context.Background()) == nil {
		t.Fatal("the failure went unnoticed")
	}
	_, err = (&DB{store: h.disk}).read()
	h.must(err)
	h.must(h.maintain(context.Background()))
	if h.LogStart() == 0 {
		t.Error("the log was not trimmed")
	}
}

func TestACheckpointIsWrittenOnlyIfItShortensAStart(t *testing.T) {
	const count = minCheckpointGain>>20 + 2
	h := start(t, Options{MaxDocument: 2 << 20})
	large := `{"pad":"` + strings.Repeat("x", 1<<20) + `"}`
	checkpointsAfter := func(op func(id string) Op) uint64 {
		for i := range count {
			h.write(op(fmt.Sprint("doc", i)))
		}
		h.must(h.maintain(context.Background()))
		return h.upkeep.currentHead().Checkpoint.Number
	}
	if n := checkpointsAfter(func(id string) Op { return set(id, large) }); n != 0 {
		t.Errorf("%d checkpoints of nothing but new documents", n)
	}
	if n := checkpointsAfter(remove); n != 1 {
		t.Errorf("%d checkpoints after all were deleted", n)
	}
	if n := checkpointsAfter(func(id string) Op { return set(id, `{}`) }); n != 1 {
		t.Errorf("%d checkpoints after a few more writes", n)
	}
}
