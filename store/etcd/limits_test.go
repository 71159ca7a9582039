package etcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/db"
	"mqttdb/internal/child"
	"mqttdb/internal/fault"
	"mqttdb/internal/testbed"
	"mqttdb/internal/tlsconfig"
	"mqttdb/store"
)

// fill writes until that is refused, and checks that just the accepted writes are stored.
func (r *rig) fill(cause string) *node {
	n := r.start("n", db.Options{})
	for count := range 1000 {
		if err := n.do(set(fmt.Sprint(count), noise(100<<10))).Err; err != nil {
			refused(r.t, err, fault.Unavailable, cause)
			if late := r.start("late", db.Options{}); count == 0 || late.get("0") == "" || late.Snapshot().Docs().Len() != count {
				r.t.Fatalf("%d writes were accepted, and %d are stored", count, late.Snapshot().Docs().Len())
			}
			return n
		}
	}
	r.t.Fatal("nothing was refused")
	return nil
}

func TestWritesStopShortOfTheQuota(t *testing.T) {
	r := startRig(t)
	r.quota = 4 << 20
	r.fill("--etcd-quota")
}

func TestAlarmIsExplainedAndOutlasted(t *testing.T) {
	r := startRig(t, "--quota-backend-bytes", fmt.Sprint(4<<20))
	n := r.fill("alarm disarm")
	for _, quota := range []int{1 << 20, 64 << 20} {
		r.Members[0].End(os.Kill)
		must(t, r.Members[0].Start("--quota-backend-bytes", fmt.Sprint(quota)))
		if n.get("0") == "" {
			t.Error("a document is gone")
		}
	}
	testbed.Eventually(t, func() error { _, err := r.client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{}); return err })
	n.write(set("again", "{}"))
}

func TestTrimmedLogLeavesEtcd(t *testing.T) {
	n := startRig(t).start("n", db.Options{LogAge: time.Millisecond})
	for range 10 {
		n.write(set("a", noise(1<<20)))
	}
	var revision int64
	until(t, "etcd has shrunk", func() bool {
		n.write(set("b", noise(20))) // etcd frees pages only with a later write
		revision, _ = n.store.compact(revision)
		n.store.measure()
		return n.store.Status().Bytes < 6<<20
	})
}

func TestSmallRequestLimitIsNamed(t *testing.T) {
	n := startRig(t, "--max-request-bytes", "100000").start("n", db.Options{})
	for _, size := range []int{200 << 10, 3 << 20} {
		refused(t, n.do(set("a", noise(size))).Err, fault.Unavailable, "--max-request-bytes")
	}
	n.write(set("a", "{}"))
}

func TestOpenRefuses(t *testing.T) {
	r := startRig(t)
	first := r.options("first")
	first.Broker = "embedded"
	s, err := Open(t.Context(), first)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	_, err = r.client.Put(t.Context(), "mqttdb/newer/format", fmt.Sprint(store.Format+1))
	must(t, err)

	for cause, change := range map[string]func(*Options){
		"its own --node":     func(o *Options) { o.Node = "first" },
		"an embedded broker": func(o *Options) { o.Broker = "outside" },
		"--client-id":        func(o *Options) { o.Broker, o.ClientID = first.Broker, "second" },
		"a newer mqttdb":     func(o *Options) { o.Name = "newer" },
		"with https://":      func(o *Options) { o.TLS.CA = "ca.pem" },
		"all https://":       func(o *Options) { o.Endpoints = append(o.Endpoints, "https://"+r.Members[0].Addr) },
		"and a password":     func(o *Options) { o.Username = "me" },
		"not of the form":    func(o *Options) { o.Endpoints = []string{"http://me:sec/ret@" + r.Members[0].Addr} },
	} {
		opts := r.options("second")
		change(&opts)
		if _, err := Open(t.Context(), opts); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "sec/") {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestTLSAndLogin(t *testing.T) {
	cert, key := testbed.Certificate(t, "etcd")
	r := startRig(t)
	ctx, secure := t.Context(), testbed.FreeAddr(t)
	check := func(_ any, err error) { t.Helper(); must(t, err) }
	check(r.client.UserAdd(ctx, "root", "root's secret"))
	check(r.client.UserGrantRole(ctx, "root", "root"))
	check(r.client.UserAdd(ctx, "mqttdb", "secret"))
	check(r.client.RoleAdd(ctx, "mqttdb"))
	check(r.client.RoleGrantPermission(ctx, "mqttdb", "mqttdb/", clientv3.GetPrefixRangeEnd("mqttdb/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	check(r.client.UserGrantRole(ctx, "mqttdb", "mqttdb"))
	check(r.client.AuthEnable(ctx))
	restart := func() {
		r.Members[0].End(os.Kill)
		must(t, r.Members[0].Start("--listen-client-urls", "https://"+secure, "--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert))
	}
	restart()

	var log child.Output
	opts := Options{Endpoints: []string{"https://mqttdb:secret@" + secure}, Name: "$db", Node: "n", Logger: slog.New(slog.NewTextHandler(&log, nil))}
	distrusting, giveUp := context.WithCancel(ctx)
	failure := make(chan error)
	go func() { _, err := Open(distrusting, opts); failure <- err }()
	until(t, "the log names the certificate", func() bool { return strings.Contains(log.String(), "certificate") })
	if giveUp(); !errors.Is(<-failure, context.Canceled) {
		t.Error("it has not waited")
	}

	opts.TLS = tlsconfig.Options{CA: cert, Cert: cert, Key: key}
	s, err := Open(ctx, opts)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	d, err := db.Open(s, db.Options{})
	must(t, err)
	defer func() { must(t, d.Close()) }()
	n := &node{DB: d, t: t}
	n.write(set("a", "{}"))
	restart() // which forgets who has logged in
	n.get("a")
	n.write(set("b", "{}"))

	opts.Password = "wrong secret"
	if _, err = Open(ctx, opts); err == nil || !strings.Contains(err.Error(), "authentication failed") || strings.Contains(log.String()+err.Error(), "secret") {
		t.Errorf("got %v after %s", err, log.String())
	}
}
