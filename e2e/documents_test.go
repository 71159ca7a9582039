package e2e

import (
	"fmt"
	"testing"

	"mqttdb/internal/testbed"
)

func TestAViewSettlesAfterQuickChanges(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		const query = `{"filter":"t/#","map":"emit(this.n)"}`
		s.Start()
		c := s.Connect("$db/view/#")
		c.Publish("$db/query/ns", query)
		for n := 1; n <= 1000; n++ {
			c.Send("$db/set/t/a", fmt.Sprintf(`{"n":%d}`, n))
			switch n % 5 {
			case 2:
				c.Send("$db/set/t/b", `{"n":-1}`)
			case 0:
				c.Send("$db/set/t/b", "")
			}
		}
		c.Publish("$db/query/fresh", query)
		if got := outcome(c.Next("$db/view/fresh").Payload); got != "[1000]" {
			t.Errorf("a fresh copy gives %s", got)
		}
		awaitResult(c, "ns", "[1000]")
		if got := outcome(testbed.Retained(t, s.Addr, "$db/view/ns")["$db/view/ns"]); got != "[1000]" {
			t.Errorf("the retained view is %s", got)
		}
	}, testbed.Tuned)
}

func TestNumbersAndSignsInAPathArePlainKeys(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
		s.Start()
		c := s.Connect("$db/doc/meter")
		rev := 0
		change := func(command, payload, members string) {
			t.Helper()
			c.Publish("$db/"+command+"/meter", payload)
			if got, want := c.Next("$db/doc/meter").Payload, fmt.Sprintf(`{%s,"_id":"meter","_rev":%d}`, members, rev); got != want {
				t.Fatalf("%s gave %.200s, want %s", payload, got, want)
			}
			rev++
		}
		const near = `"ab":1,"5":2` // what a pattern or a forced key would reach
		change("set", "{"+near+"}", near)
		const base = near + `,"days":{"20240131":7}`
		change("prop", `{"method":"set","prop":"days.20240131","val":7}`, base)
		for _, key := range []string{"a*", "a?", "#", ":5", "-1", "@this", "ab|5"} {
			change("prop", fmt.Sprintf(`{"method":"set","prop":%q,"val":0}`, key), fmt.Sprintf("%s,%q:0", base, key))
			change("prop", fmt.Sprintf(`{"method":"del","prop":%q}`, key), base)
		}
	}, testbed.Tuned)
}
