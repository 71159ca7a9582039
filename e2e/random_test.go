package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
)

var seeds = flag.Uint64("seeds", 2, "how many sequences of random commands to try on each broker")

// Few ids and keys, so that commands meet.
var (
	someIDs     = []string{"a", "b", "t/1", "t/2", "t/", "10", "9", "09", "__proto__", "Küche 1"}
	someKeys    = []string{"a", "b", "n", "0", "1", "3", "01", "5000", "*", "length"}
	someScalars = []string{"null", "true", "0", "1", "7", "-2.5", "9007199254740993", "9007199254740992", `"a"`, `"t/1"`, `"ü\n"`}
	someQueries = []object{
		{"map": "emit(this)"},
		{"map": "if (typeof this.n === 'number') emit([this._id, this.n])", "filter": "t/+"},
		{"map": "emit(typeof this.a)", "reduce": "const n = {}; for (const t of result) n[t] = (n[t] || 0) + 1; return Object.entries(n)"},
		{"map": "if (typeof this.a === 'string') emit([this._id, api.getDocument(this.a)])"},
		{"map": "emit(api.getDocument('a'))", "filter": "b"},
		{"map": "api.forEachDocument(id => emit(id))", "filter": "t/#"},
		{"map": "seen = (typeof seen === 'number' ? seen : 0) + 1; emit(this._id + seen)"},
		{"map": "if (Array.isArray(this.b)) emit(this.b.reverse())"},
		{"map": "if (this.n === 7) throw new Error(this._id); emit(this._rev)"},
		{"map": "if (typeof this.n === 'number') emit(typeof this.a, this.n)", "reduce": "_sum"},
		{"map": "emit(this._rev)", "reduce": "_stats"},
	}
)

func TestRandomCommandsAgreeWithTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onBothBrokers(t, func(t *testing.T, s *testbed.Server) {
				r := &randomRun{t: t, Rand: rand.New(rand.NewPCG(seed, 0)), model: model{docs: map[string]*modelDoc{}}}
				s.Start()
				c := s.Connect()
				c.Publish("$db/query/ids", `{"map":"emit(this._id)"}`)
				for i, query := range someQueries {
					r.queries = append(r.queries, "")
					r.define(c, i, encode(query))
				}
				for round := range 12 {
					r.writeSome(s)
					switch round % 6 {
					case 2:
						s.Restart()
					case 4:
						s.Kill()
						s.Start()
					}
					r.checkDocuments(s)
					r.checkViews(s, round)
				}
			}, testbed.Tuned)
		})
	}
}

type randomRun struct {
	*rand.Rand
	t       *testing.T
	model   model
	queries []string // of the views 0, 1, ...; empty if deleted
}

func pick[T any](r *randomRun, choices []T) T { return choices[r.IntN(len(choices))] }

func (r *randomRun) value(depth int) any {
	switch kind := r.IntN(4); {
	case depth > 0 && kind == 0:
		return r.object(depth - 1)
	case depth > 0 && kind == 1:
		return []any{r.value(depth - 1), r.value(depth - 1)}[:r.IntN(3)]
	}
	return decode(pick(r, someScalars))
}

func (r *randomRun) key() string { return pick(r, someKeys[:1+r.IntN(len(someKeys))]) }

func (r *randomRun) object(depth int) object {
	o := object{}
	for range r.IntN(4) {
		o[r.key()] = r.value(depth)
	}
	if r.IntN(10) == 0 {
		o[pick(r, []string{"_id", "_rev"})] = r.value(0)
	}
	return o
}

func (r *randomRun) command() (command, payload string) {
	switch n := r.IntN(20); {
	case n < 3:
		return "set", encode(r.object(2))
	case n < 5:
		return "set", ""
	case n < 6:
		return pick(r, []string{"set", "extend", "prop"}), pick(r, []string{`{"a":`, `[]`, `""`, " "})
	case n < 11:
		return "extend", encode(r.object(2))
	}
	path := strings.Join([]string{r.key(), r.key(), r.key()}[:1+r.IntN(3)], ".")
	return "prop", encode(object{"method": pick(r, []string{"set", "create", "del"}), "prop": path, "val": r.value(1)})
}

func (r *randomRun) define(c *testbed.Client, view int, query string) {
	r.queries[view] = query
	c.Publish(fmt.Sprint("$db/query/", view), query)
}

// writeSome sends commands, and requires exactly the publications that the model gives, in order.
func (r *randomRun) writeSome(s *testbed.Server) {
	c := s.Connect("$db/doc/#", "$db/error/#")
	defer c.Close()
	settle(c)
	before := len(c.Messages())
	var want []publication
	var causes []string
	for range 1 + r.IntN(120) {
		if r.IntN(40) == 0 {
			r.define(c, r.IntN(len(r.queries)), pick(r, []string{"", encode(pick(r, someQueries)), encode(pick(r, someQueries))}))
		}
		id := pick(r, someIDs)
		command, payload := r.command()
		cause := fmt.Sprintf("%s/%s %s on %s", command, id, payload, encode(r.model.published(id)))
		for _, p := range r.model.apply(command, id, payload) {
			want, causes = append(want, p), append(causes, cause)
		}
		if sent := c.Send("$db/"+command+"/"+id, payload); r.IntN(4) == 0 { // varies the size of a commit
			sent.WaitTimeout(testbed.Patience)
		}
	}
	settle(c)
	messages := c.Messages()[before:]
	for i, m := range messages[:len(messages)-1] {
		got := publication{m.Topic, decode(m.Payload)}
		if strings.HasPrefix(m.Topic, "$db/error/") {
			got.value = got.value.(object)["error"]
		}
		if i >= len(want) {
			r.t.Fatalf("got %+v, want no more", m)
		} else if !reflect.DeepEqual(got, want[i]) {
			r.t.Fatalf("after %s\ngot  %s %s\nwant %s %s", causes[i], m.Topic, m.Payload, want[i].topic, encode(want[i].value))
		}
	}
	if got := len(messages) - 1; got < len(want) {
		r.t.Fatalf("nothing was published after %s", causes[got])
	}
}

func (r *randomRun) checkDocuments(s *testbed.Server) {
	retained := testbed.Retained(r.t, s.Addr, "$db/#")
	for _, id := range someIDs {
		if got, want := retained["$db/doc/"+id], r.model.published(id); !reflect.DeepEqual(decode(got), want) {
			r.t.Fatalf("retained %s: got %s, want %s", id, got, encode(want))
		}
	}
	testbed.Eventually(r.t, func() error { // rev follows the documents of its commit
		if got := testbed.Retained(r.t, s.Addr, "$db/rev")["$db/rev"]; got != strconv.Itoa(r.model.rev) {
			return fmt.Errorf("rev is %s, want %d", got, r.model.rev)
		}
		return nil
	})
}

// checkViews holds each view to a copy that is defined only now, and the order of ids to the model.
func (r *randomRun) checkViews(s *testbed.Server, round int) {
	c := s.Connect("$db/view/#")
	defer c.Close()
	want := map[string]string{"ids": encode(r.model.ids())}
	for i, query := range r.queries {
		fresh := fmt.Sprint("fresh/", round, "/", i)
		c.Send("$db/query/"+fresh, query)
		want[strconv.Itoa(i)] = outcome(c.Next("$db/view/" + fresh).Payload)
		c.Publish("$db/query/"+fresh, "")
	}
	testbed.Eventually(r.t, func() error {
		latest := c.Latest()
		for view, result := range want {
			// A result that differs only in the order of its keys is not published again.
			if got := outcome(latest["$db/view/"+view]); got != result && (decode(got) == nil || !reflect.DeepEqual(decode(got), decode(result))) {
				return fmt.Errorf("view %s of %q is\n%s, want\n%s", view, r.queries, got, result)
			}
		}
		return nil
	})
}
