package etcd

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/db"
	"mqttdb/internal/fault"
)

func TestNodesAnnounceOneOrder(t *testing.T) {
	r := startRig(t)
	nodes := []*node{r.start("a", db.Options{}), r.start("b", db.Options{}), r.start("c", db.Options{})}
	nodes[0].write(set("count", `{"n":0}`))
	var writers sync.WaitGroup
	for _, n := range nodes {
		writers.Go(func() {
			for range 30 {
				if err := n.do(increment).Err; err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for _, n := range nodes {
		if got := n.get("count"); got != `{"n":90}` || len(n.announced()) != 91 || !slices.Equal(n.announced(), nodes[0].announced()) {
			t.Errorf("got %s after %v", got, n.announced())
		}
	}
}

func TestLargeBatchGetsItsTurnBesideABusyNode(t *testing.T) {
	r := startRig(t)
	busy, other := r.start("busy", db.Options{}), r.start("other", db.Options{})
	busy.write(set("count", `{"n":0}`))
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for ctx.Err() == nil {
				busy.do(increment)
			}
		})
	}
	large := noise(4 << 20)
	result := other.write(set("first", large), set("second", large))
	stop()
	writers.Wait()
	if busy.get("first") != large || busy.get("second") != large || result.Records[0].Written+1 != result.Records[1].Written {
		t.Error("the batch has not arrived whole")
	}
}

func TestLostAnswerIsSettledFromTheLog(t *testing.T) {
	r := startRig(t)
	other, n := r.start("other", db.Options{}), r.start("n", db.Options{})
	n.write(set("count", `{"n":0}`))
	n.pause(false, true)
	results := make(chan db.Result)
	go func() { results <- n.do(increment) }()
	until(t, "the write has landed", func() bool { return other.get("count") == `{"n":1}` })
	other.write(increment)
	n.link.Cut()
	if result := <-results; result.Err != nil || result.Records[0].Body() != `{"n":1}` || n.get("count") != `{"n":2}` {
		t.Errorf("got %+v, and then %s", result, n.get("count"))
	}
}

func TestCutOffLeaderKnowsWhatItDoesNotKnow(t *testing.T) {
	r := startRig(t)
	old, next := r.start("old", db.Options{}), r.start("next", db.Options{})
	old.write(set("count", `{"n":0}`))
	epoch := old.store.Epoch()
	old.pause(true, true)
	refused(t, old.do(increment).Err, fault.InDoubt, "may or may not")
	refused(t, old.do(increment).Err, fault.Unavailable, "no quorum")
	refused(t, old.do(db.Op{Kind: db.Get, ID: "count"}).Err, fault.Unavailable, "no quorum")
	until(t, "the other leads", func() bool { return next.store.Epoch() > epoch })

	old.pause(false, false) // its write arrives now, with the old epoch
	if got := old.get("count"); got != `{"n":0}` {
		t.Errorf("got %s", got)
	}
	fenced := increment
	fenced.Epoch = epoch
	refused(t, old.do(fenced).Err, fault.Unavailable, "no longer leads")
}

func TestEtcdItselfFencesAnOldEpoch(t *testing.T) {
	r := startRig(t)
	s, err := Open(t.Context(), r.options("old"))
	must(t, err)
	defer func() { _ = s.client.Close() }()
	d, err := db.Open(s, db.Options{})
	must(t, err)
	defer func() { _ = d.Close() }()
	// Without its heartbeat the node goes on believing that it leads, as a paused one does.
	s.cancel()
	s.running.Wait()
	s.ctx = t.Context()
	write := set("a", "{}")
	write.Epoch = s.Epoch()
	_, err = r.client.Revoke(t.Context(), s.lease)
	must(t, err)

	refused(t, s.Put("key", []byte("value")), fault.Unavailable, "does not lead")
	refused(t, d.Do(t.Context(), db.Request{Ops: []db.Op{write}}).Err, fault.Unavailable, "no longer leads")
	if stored, err := r.client.Get(t.Context(), s.prefix+valuePrefix, clientv3.WithPrefix()); err != nil || write.Epoch == 0 || len(stored.Kvs) > 0 {
		t.Errorf("epoch %d has stored %v, %v", write.Epoch, stored, err)
	}
}

func TestNodeRecoversAfterTrimmingAndCompaction(t *testing.T) {
	r := startRig(t)
	brief := db.Options{LogAge: time.Millisecond}
	leader, n := r.start("leader", brief), r.start("n", brief)
	seen := n.write(set("kept", "{}"), set("changed", "{}"), set("gone", "{}"), set("moved", "{}")).Rev
	n.pause(true, true)
	leader.write(set("changed", `{"v":1}`), db.Op{Kind: db.Delete, ID: "gone"}, db.Op{Kind: db.Delete, ID: "moved"})
	leader.write(set("changed", `{"v":2}`), set("moved", `{"v":3}`))
	leader.write(set("new", "{}"))
	until(t, "the log is trimmed", func() bool { return leader.LogStart() > seen })
	until(t, "the trimmed commits have gone", func() bool {
		left, err := r.client.Get(t.Context(), leader.store.prefix+valuePrefix+"l", clientv3.WithPrefix())
		return err == nil && len(left.Kvs) <= 2
	})
	now, err := r.client.Get(t.Context(), "any")
	must(t, err)
	_, err = r.client.Compact(t.Context(), now.Header.Revision)
	must(t, err)

	n.link.Cut()
	until(t, "it has caught up unasked", func() bool { return len(n.announced()) >= int(seen)+4 })
	var told []string
	for _, c := range n.announced()[seen:] {
		told = append(told, fmt.Sprint(c.ID, " ", c.Doc != ""))
	}
	if slices.Sort(told); !slices.Equal(told, []string{"changed true", "gone false", "moved true", "new true"}) {
		t.Errorf("it has announced %q", told)
	}
	n.write(set("later", "{}"))
	leader.get("later")
	same := func(a, b *db.Record) bool { return *a == *b }
	if !slices.EqualFunc(slices.Collect(n.Snapshot().Docs().All()), slices.Collect(leader.Snapshot().Docs().All()), same) {
		t.Error("the nodes differ")
	}
}

func TestHoldOfAStoppedNodeKeepsTheLog(t *testing.T) {
	r := startRig(t)
	brief := db.Options{LogAge: time.Millisecond}
	leader, n := r.start("leader", brief), r.start("n", brief)
	n.Hold("history", 2)
	until(t, "the hold is known", func() bool { holds, _ := leader.store.Holds(); return len(holds) == 1 })
	n.stop()
	for i := range 5 {
		leader.write(set(fmt.Sprint(i), "{}"))
	}
	until(t, "the log is trimmed", func() bool { return leader.LogStart() > 1 })
	if start := leader.LogStart(); start != 2 {
		t.Fatalf("the log starts after %d", start)
	}
	n = r.start("n", brief) // without its archiver
	until(t, "the follower sees the log trimmed", func() bool { return n.LogStart() > 2 })
}

func TestNextLeaderExpiresAndKnowsHistory(t *testing.T) {
	r := startRig(t)
	old, next := r.start("old", db.Options{}), r.start("next", db.Options{})
	brief := set("brief", "{}")
	brief.TTL = time.Second
	old.write(brief)
	old.stop()
	until(t, "it has expired", func() bool { return next.get("brief") == "" })
	changes := 0
	must(t, next.History("brief", 0, func(db.Change) bool { changes++; return true }))
	if changes != 2 {
		t.Errorf("%d changes", changes)
	}
}

func TestSeedNeedsTheLeadAndReachesARunningNode(t *testing.T) {
	r := startRig(t)
	seeder, n := r.start("seeder", db.Options{}), r.start("n", db.Options{})
	doc, err := db.Document("a", 3, []byte(`{"v":1}`))
	must(t, err)
	records := func(yield func(string, *db.Record) bool) { yield(db.Docs, doc) }
	refused(t, n.Seed(7, records), fault.Unavailable, "stop all of them")
	n.pause(true, true)
	must(t, seeder.Seed(7, records))
	seeder.write(set("b", "{}"))
	n.link.Cut()
	if n.get("a") != `{"v":1}` || n.Snapshot().Rev() != 8 {
		t.Errorf("got %q at rev %d", n.get("a"), n.Snapshot().Rev())
	}
}

func TestEmptiedEtcdStopsTheNode(t *testing.T) {
	r := startRig(t)
	n := r.start("n", db.Options{})
	n.write(set("a", "{}"))
	_, err := r.client.Delete(t.Context(), "mqttdb/", clientv3.WithPrefix())
	must(t, err)
	refused(t, n.do(set("b", "{}")).Err, fault.Unavailable, "lost changes")
	if len(n.Failed()) == 0 || n.Snapshot().Docs().Len() != 1 {
		t.Error("it goes on")
	}
}
