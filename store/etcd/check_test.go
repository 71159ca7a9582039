package etcd

import (
	"errors"
	"fmt"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/backup"
	"mqttdb/db"
	"mqttdb/store"
)

// logKeys returns the keys of the commits in etcd.
func (r *rig) logKeys() (keys []string) {
	found, err := r.client.Get(r.t.Context(), "mqttdb/$db/values/l", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	must(r.t, err)
	for _, kv := range found.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys
}

func TestCheckWritesNothingAndFindsEachMissingCommit(t *testing.T) {
	r := startRig(t)
	n := r.start("n", db.Options{})
	brief := set("brief", "{}")
	brief.TTL = time.Second
	for _, op := range []db.Op{set("a", "{}"), set("b", noise(2<<20)), brief} {
		n.write(op)
	}
	n.stop()
	time.Sleep(brief.TTL)
	revision := func() int64 {
		found, err := r.client.Get(t.Context(), "any")
		must(t, err)
		return found.Header.Revision
	}
	before := revision()
	report, err := backup.Check(r.visit())
	if must(t, err); report.Rev != n.Snapshot().Rev() || report.Changes != int(report.Rev) || revision() != before {
		t.Errorf("got %+v, and etcd went from revision %d to %d", report, before, revision())
	}

	for i, key := range r.logKeys() {
		deleted, err := r.client.Delete(t.Context(), key, clientv3.WithPrevKV())
		must(t, err)
		if _, err := backup.Check(r.visit()); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("without commit %d: %v", i, err)
		}
		_, err = r.client.Put(t.Context(), key, string(deleted.PrevKvs[0].Value))
		must(t, err)
	}
}

// overtaken is a store that runs meanwhile once the database has been loaded from it.
type overtaken struct {
	*Store
	meanwhile func()
}

func (o overtaken) Follow(from, to string, visit func(string, []byte) bool) (string, error) {
	defer o.meanwhile()
	return o.Store.Follow(from, to, visit)
}

func TestCheckTakesNoTrimmingForDamage(t *testing.T) {
	r := startRig(t)
	n := r.start("n", db.Options{LogAge: time.Millisecond})
	n.Hold("history", 0)
	for i := range 5 {
		n.write(set(fmt.Sprint(i), "{}"))
	}
	trim := func() {
		n.Hold("history", 3)
		for t.Context().Err() == nil && len(r.logKeys()) > 2 {
			time.Sleep(50 * time.Millisecond)
		}
	}
	report, err := backup.Check(overtaken{r.visit(), trim})
	if must(t, err); report.LogStart != 3 || report.Changes != 2 || report.Documents != 5 {
		t.Errorf("got %+v", report)
	}
}
