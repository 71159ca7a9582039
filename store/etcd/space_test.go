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
