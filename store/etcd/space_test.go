package etcd

import (
	"testing"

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
