package etcd

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
)

func TestMarksMayUseTheReserve(t *testing.T) {
	r := startRig(t)
	r.quota = 1
	n := r.start("n", db.Options{})
	refused(t, n.do(set("a", "{}")).Err, fault.Unavailable, "--etcd-quota")
	must(t, n.do(db.Op{Kind: db.Set, Table: db.Marks, ID: "v", Payload: []byte("{}")}).Err)
	refused(t, n.do(set("a", "{}")).Err, fault.Unavailable, "--etcd-quota")
}

func TestWritesDoNotAddUpWhileEtcdTellsNoSize(t *testing.T) {
	r := startRig(t)
	r.quota = 4 << 20
	n := r.start("n", db.Options{})
	n.pause(true, true)
	n.store.pack("key", make([]byte, r.quota))
	n.store.measure()
	n.pause(false, false)
	must(t, n.store.Room(1))
}

func TestRoomComesBackWithoutAnotherWrite(t *testing.T) {
	r := startRig(t)
	r.quota = 8 << 20
	s := r.start("n", db.Options{}).store
	must(t, s.Put("key", make([]byte, r.quota)))
	until(t, "etcd is full", func() bool { s.measure(); return s.Room(0) != nil })
	must(t, s.Delete("key", "key\x01"))
	var revision int64
	until(t, "there is room", func() bool {
		revision, _ = s.compact(revision)
		s.measure()
		return s.Room(r.quota/4) == nil
	})
}

func TestReleasingADeadNodeMakesRoom(t *testing.T) {
	r := startRig(t)
	r.quota = 16 << 20
	brief := db.Options{LogAge: time.Second, LogSize: r.quota / 8}
	leader, follower, dead := r.start("leader", brief), r.start("follower", brief), r.start("dead", brief)
	dead.Hold("history", 0)
	until(t, "the hold is known", func() bool { return slices.Equal(follower.store.Status().Holds, []Hold{{"dead", "history", 0, true}}) })
	operator := r.visit()
	_, err := operator.Release("dead")
	refused(t, err, fault.Unavailable, "is running")
	dead.stop()
	_, err = operator.Release("unknown")
	refused(t, err, fault.Unavailable, "kept for: dead")

	large := func() db.Op { return set("a", noise(400_000)) }
	until(t, "etcd is full", func() bool {
		err := follower.do(large()).Err
		return err != nil && strings.Contains(err.Error(), "mqttdb release dead")
	})
	hold, err := operator.Release("dead")
	if must(t, err); hold != (Hold{"dead", "history", 0, false}) {
		t.Errorf("released %+v", hold)
	}
	var revision int64
	for range 20 { // half of the quota
		until(t, "there is room", func() bool {
			revision, _ = leader.store.compact(revision)
			leader.store.measure()
			return leader.do(large()).Err == nil
		})
	}
}

func TestAReleasedNodeThatWasOnlyCutOffHoldsTheLogAgain(t *testing.T) {
	r := startRig(t)
	n := r.start("n", db.Options{})
	n.Hold("history", 0)
	operator := r.visit()
	held := func() bool { holds, _ := operator.Holds(); return len(holds) == 1 }
	until(t, "the hold is stored", held)
	n.pause(true, true)
	until(t, "it is released", func() bool { _, err := operator.Release("n"); return err == nil })
	n.link.Cut()
	until(t, "the hold is back", held)
}
