package testbed

import (
	"testing"

	"mqttdb/internal/child"
)

// StartEtcd starts a private etcd cluster with etcd's defaults and the given further flags.
func StartEtcd(t testing.TB, members int, flags ...string) *child.Etcd {
	t.Helper()
	Need(t, "etcd")
	e, err := child.StartEtcd(t.TempDir(), members, flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}
