package views

import (
	"testing"

	"mqttdb/db"
)

func TestOvertakePublishesOnlyARevThatIsStored(t *testing.T) {
	r := newRig(t, Options{Node: "standby"})
	r.define("v", spec{Map: `emit(this.n)`})
	r.expect("v", 0, `[]`)
	if err := (mark{Rev: 7}).store(r.db, "leader", "v", r.db.Snapshot().Table(db.Queries).Get("v").Order); err != nil {
		t.Fatal(err)
	}
	r.disk.full.Store(true)
	if r.Overtake(t.Context()) == nil {
		t.Error("it has succeeded without a write")
	}
	r.expect("v", 0, `[]`)
	r.disk.full.Store(false)
	if err := r.Overtake(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.expect("v", 8, `[]`)
}
