package embedded

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/mochi-mqtt/server/v2/packets"

	"mqttdb/internal/testbed"
	"mqttdb/mqttapi/transport"
)

func in(dir string) func(*Options) { return func(o *Options) { o.Dir = dir } }

// copyOfDisk is what a kill at this moment would leave.
func (r *rig) copyOfDisk() string {
	r.store.saving.Lock()
	defer r.store.saving.Unlock()
	dir := r.t.TempDir()
	must(r.t, os.CopyFS(dir, os.DirFS(r.opts.Dir)))
	return dir
}

func (r *rig) records() (n int) {
	r.store.sync()
	must(r.t, r.store.load(func(kind, uint64, []byte) error { n++; return nil }))
	return n
}

func TestSessionResumesWhereItStopped(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			dir := t.TempDir()
			r := startRig(t, in(dir))
			c := r.connect(persistent("c")).subscribe("$db/doc/#", 1).subscribe("two", 2)
			r.write("a", "acknowledged")
			c.ack(packets.Puback, c.expect("$db/doc/a", "acknowledged").PacketID)
			r.connect().publish("two", "\xff", at(2, 1))
			released := c.expect("two", "\xff").PacketID
			c.ack(packets.Pubrec, released)
			c.acked(packets.Pubrel, released)
			r.write("a", "in flight")
			id := c.expect("$db/doc/a", "in flight").PacketID
			c.drop()
			r.awaitClients(1)
			r.write("a", "queued")
			if restart {
				r.halt()
				r = newRig(t, in(dir))
			}
			r.write("a", "before Start")
			if restart {
				r.start()
			}

			c = r.connect(persistent("c"))
			equal(t, "session present", c.connack.SessionPresent, true)
			c.acked(packets.Pubrel, released)
			again := c.expect("$db/doc/a", "in flight")
			equal(t, "id and DUP", fmt.Sprint(again.PacketID, again.FixedHeader.Dup), fmt.Sprint(id, true))
			c.expect("$db/doc/a", "queued")
			c.expect("$db/doc/a", "before Start")

			r.connect(persistent("c"), func(pk *packet) { pk.Connect.Clean = true }).silent()
			equal(t, "records after a clean start", r.records(), 0)
		})
	}
}

func TestUnfinishedReplayBeginsAgain(t *testing.T) {
	dir := t.TempDir()
	fill := func(r *rig) *rig {
		r.documents = map[string]string{"$db/doc/a": "1", "$db/doc/b": "2"}
		return r
	}
	narrow := func(pk *packet) { pk.Properties.ReceiveMaximum = 1 }
	r := fill(startRig(t, in(dir)))
	r.connect(persistent("c"), expiring(forever), narrow).subscribe("$db/doc/#", 1).expect("$db/doc/a", "1")
	r.halt()

	r = fill(startRig(t, in(dir)))
	c := r.connect(persistent("c"), expiring(forever))
	c.ack(packets.Puback, c.expect("$db/doc/a", "1").PacketID)
	c.ack(packets.Puback, c.expect("$db/doc/a", "1").PacketID)
	c.ack(packets.Puback, c.expect("$db/doc/b", "2").PacketID)
	c.silent()
	r.connect(persistent("c"), expiring(forever)).silent()
}

func TestStateReachesTheDiskByItself(t *testing.T) {
	t.Parallel()
	r := startRig(t, in(t.TempDir()))
	for _, id := range []string{"c", "d"} {
		r.connect(persistent(id)).subscribe("a", 1).drop()
	}
	r.awaitClients(0)
	sender := r.connect()
	sender.tell("b", "replaced", retained)
	sender.tell("b", "kept", retained)
	sender.tell("a", "queued")
	testbed.Eventually(t, func() error {
		r.store.mu.Lock()
		defer r.store.mu.Unlock()
		if n := len(r.store.pending); n > 0 {
			return fmt.Errorf("%d changes wait", n)
		}
		return nil
	})

	r = startRig(t, in(r.copyOfDisk()))
	r.connect().subscribe("b", 0).expect("b", "kept")
	for _, id := range []string{"c", "d"} {
		r.connect(persistent(id)).expect("a", "queued")
	}
}

func TestStepsOfQoS2AreOnDiskBeforeTheyAreSent(t *testing.T) {
	r := startRig(t, in(t.TempDir()))
	c := r.connect(persistent("c"))
	c.publish("$db/prop/n", "inc", at(2, 7))
	r.settle(r.command("$db/prop/n", "inc"), false)
	c.acked(packets.Pubrec, 7)

	r = startRig(t, in(r.copyOfDisk()))
	c = r.connect(persistent("c"))
	c.publish("$db/prop/n", "inc", at(2, 7))
	c.acked(packets.Pubrec, 7)
	r.noCommand()
	c.ack(packets.Pubrel, 7)
	c.acked(packets.Pubcomp, 7)

	r = startRig(t, in(r.copyOfDisk()))
	r.connect(persistent("c")).publish("$db/prop/n", "another", at(2, 7))
	r.command("$db/prop/n", "another")
}

func TestAbsentClientThatMissesTooMuchLosesItsSession(t *testing.T) {
	r := newRig(t, in(t.TempDir()))
	r.limits.backlog = 1000
	r.start()
	r.connect(persistent("c")).subscribe("$db/doc/#", 1).drop()
	r.awaitClients(0)
	for i := range 20 {
		r.write("a", strconv.Itoa(i))
	}
	c := r.connect(persistent("c"))
	equal(t, "session present", c.connack.SessionPresent, false)
	c.silent()
	equal(t, "records", r.records(), 1)
}

func TestDamagedFileIsNamed(t *testing.T) {
	dir := t.TempDir()
	r := startRig(t, in(dir))
	r.connect().tell("a", strings.Repeat("x", 100_000), retained)
	r.halt()
	good, err := os.ReadFile(storePath(dir))
	must(t, err)
	head := 2 * os.Getpagesize()
	for name, content := range map[string][]byte{
		"text":        bytes.Repeat([]byte("no database"), 5000),
		"overwritten": append(good[:head:head], bytes.Repeat([]byte{0xaa}, len(good)-head)...),
		"cut short":   good[:3*head],
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(storePath(dir), content, 0o600))
		r := newRig(t, in(dir))
		if err := r.Start(r); err == nil || !strings.Contains(err.Error(), storePath(dir)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSimultaneousConnectsLeaveOneOwner(t *testing.T) {
	r := startRig(t)
	r.connect(persistent("c")).subscribe("$db/rev", 0)
	var all sync.WaitGroup
	for range 20 {
		c := dial(t, r.addr)
		all.Go(func() {
			c.raw([]byte("\x10\x0d\x00\x04MQTT\x04\x00\x00\x00\x00\x01c")...)
			_, _ = c.read()
		})
	}
	all.Wait()
	r.awaitClients(1)
	c := r.connect(persistent("c"))
	r.say(transport.Message{Topic: "$db/rev", Payload: "1"})
	c.expect("$db/rev", "1")
}
