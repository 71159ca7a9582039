package mqttapi_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"mqttdb/db"
	"mqttdb/internal/testbed"
)

// mosquitto 2.0.11 answers each acknowledgement with up to 20 more commands. So a command can be
// under way, behind more than a window of others, before the first of them is known to be refused.
func TestABurstOfRefusedCommandsKeepsItsOrder(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]struct{ topic, payload, reply string }{
		"a get":           {"get/doc/list", "", ""},
		"a read request":  {"req/between", `{"op":"get","id":"list"}`, `,24]`},
		"a write request": {"req/between", `{"op":"set","id":"other","doc":{}}`, `"ok":true`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t, testbed.StartMosquitto(t, testbed.Tuned))
			link := s.behindLink()
			s.store(`{}`, "list")
			c := s.start().connect("res/#", "archiver/mark")
			sent := 0
			push := func(count int) {
				for end := sent + count; sent < end; sent++ {
					c.Publish("$db/prop/list", fmt.Sprintf(`{"method":"push","prop":"n","val":%d}`, sent))
				}
			}

			s.disk.full.Store(true)
			link.Up.Paused.Store(true)
			up := link.Up.Bytes.Load()
			c.Publish("$db/get/doc/list", "")
			c.Publish("$db/get/doc/list", "")
			awaitBytes(t, &link.Up, up)
			resume := make(chan struct{})
			s.db.Update(nil, func(*db.Tx) error { return nil }, func(db.Result) { <-resume })
			down := link.Down.Bytes.Load()
			push(25)
			c.Publish("$db/"+between.topic, between.payload)
			push(75)
			link.Up.Paused.Store(false)
			testbed.Eventually(t, func() error {
				if link.Down.Bytes.Load()-down < 30*50 {
					return errors.New("the burst has not come")
				}
				return nil
			})
			c.Sync()
			close(resume)

			must(t, s.db.Do(t.Context(), db.Request{}).Err)
			for _, mark := range numbered("", 2) { // the second follows any acknowledgement
				s.api.Retain("archiver/mark", mark)
				c.Expect("$db/archiver/mark", mark)
			}
			push(1)
			s.disk.full.Store(false)
			c.Publish("$db/req/last", `{"op":"get","id":"list"}`)
			if got, want := c.Next("$db/res/last").Payload, strings.Join(numbered("", sent), ","); !strings.Contains(got, want) {
				t.Errorf("got %s", got)
			}
			if between.reply != "" {
				if got := c.Next("$db/res/between").Payload; !strings.Contains(got, between.reply) {
					t.Errorf("the first reply is %s, want %s in it", got, between.reply)
				}
			}
		})
	}
}
