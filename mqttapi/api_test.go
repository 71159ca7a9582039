package mqttapi_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/testbed"
)

// exchange is a command as "subtopic payload", and all that the database publishes for it,
// in order. A line that ends in … gives only the start.
type exchange struct {
	send string
	see  []string
}

var conversations = map[string][]exchange{
	"documents": {
		{`set/a/b {"n":1}`, []string{`doc/a/b {"n":1,"_id":"a/b","_rev":0}`, `rev 1`}},
		{`set/a/b {"n":1.0}`, nil},
		{`extend/a/b {"m":2}`, []string{`doc/a/b {"n":1,"m":2,"_id":"a/b","_rev":1}`, `rev 2`}},
		{`prop/a/b {"method":"del","prop":"n"}`, []string{`doc/a/b {"m":2,"_id":"a/b","_rev":2}`, `rev 3`}},
		{`get/doc/a/b anything`, []string{`doc/a/b {"m":2,"_id":"a/b","_rev":2}`}},
		{`set/a/b`, []string{`doc/a/b`, `rev 4`}},
		{`set/a/b`, []string{`doc/a/b`}},
		{`get/doc/a/b`, []string{`doc/a/b`}},
		{`set// {}`, []string{`doc// {"_id":"/","_rev":0}`, `rev 5`}},
	},
	"ignored": {
		{`set {}`, nil},
		{`set/ {}`, nil},
		{`get`, nil},
		{`get/doc`, nil},
		{`get/doc/`, nil},
		{`get/other/a`, nil},
		{`query {}`, nil},
		{`req {}`, nil},
		{`other/a {}`, nil},
	},
	"rejected": {
		{`set/a {`, []string{`error/set/a {"error":"invalid_json","message":"…`}},
		{`extend/a []`, []string{`error/extend/a {"error":"not_an_object",…`}},
		{`prop/"a" {"method":"del","prop":"n"}`, []string{`error/prop/"a" {"error":"not_found","message":"there is no document \"a\""}`}},
		{`query/v {}`, []string{`error/query/v {"error":"invalid_query",…`}},
		{`set/` + strings.Repeat("x", 40_000) + ` {}`, []string{`error/set/` + strings.Repeat("x", 40_000) + ` {"error":"too_large",…`}},
		// The topic of their error is more than MQTT can carry, or mosquitto.
		{`set/` + strings.Repeat("x", 65535-len("$db/set/")) + ` {}`, nil},
		{`set/a {}`, []string{`doc/a {"_id":"a","_rev":0}`, `rev 1`}},
	},
	"requests": {
		{`req/me/1 {"op":"set","id":"a","doc":{},"token":7}`, []string{`doc/a {"_id":"a","_rev":0}`, `rev 1`, `res/me/1 {"ok":true,…`}},
		{`req/me {"op":"list"}`, []string{`res/me {"ok":true,…`}},
		{`req/me {"op":"get","id":"b"}`, []string{`res/me {"ok":false,…`}},
	},
	"views": {
		{`get/view/v`, []string{`view/v`}},
		{`query/v`, []string{`view/v`}},
		{`query/v {"map":"emit(this.n)"}`, []string{`view/v {"_id":"v","_rev":0,"result":[],"length":0}`}},
		{`set/a {"n":5}`, []string{`doc/a …`, `rev 1`, `view/v {"_id":"v","_rev":1,"result":[5],"length":1}`}},
		{`get/view/v`, []string{`view/v {"_id":"v","_rev":1,"result":[5],"length":1}`}},
		{`query/v`, []string{`view/v`}},
	},
}

var ownTopics = []string{"doc/#", "rev", "view/#", "group/#", "error/#", "res/#"}

func TestConversations(t *testing.T) {
	for name, conversation := range conversations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
				c := newServer(t, broker).start().connect(ownTopics...)
				var want []string
				// The last answer shows that nothing else was on its way.
				for _, e := range append(conversation, exchange{`get/doc/end`, []string{`doc/end`}}) {
					subtopic, payload, _ := strings.Cut(e.send, " ")
					c.Publish("$db/"+subtopic, payload)
					for _, line := range e.see {
						subtopic, _, _ := strings.Cut(line, " ")
						c.Await("$db/"+subtopic, func(m testbed.Message) bool { return !m.Retained })
					}
					want = append(want, e.see...)
				}
				expectLines(t, live(c), want)
			}, testbed.Tuned)
		})
	}
}

func expectLines(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(got, want string) bool {
		start, open := strings.CutSuffix(want, "…")
		return got == want || open && strings.HasPrefix(got, start)
	}) {
		t.Errorf("\n got %.200q\nwant %.200q", got, want)
	}
}

func TestBurstKeepsTheOrderOfArrival(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		c := newServer(t, broker).start().connect("doc/#", "rev", "res/#")
		const rounds = 150
		var want []string
		for i := range rounds {
			doc := fmt.Sprintf(`doc/a {"n":%d,"_id":"a","_rev":0}`, i)
			c.Send("$db/req/me", fmt.Sprintf(`{"op":"set","id":"a","doc":{"n":%d}}`, i))
			c.Send("$db/get/doc/a", "")
			c.Send("$db/set/a", "")
			c.Send("$db/set/a", "")
			want = append(want, doc, doc, "doc/a", "doc/a")
		}
		c.Send("$db/get/doc/end", "")
		c.Next("$db/doc/end")
		c.Expect("$db/rev", strconv.Itoa(2*rounds))

		var docs []string
		rev := int64(0)
		for _, line := range live(c) {
			switch subtopic, payload, _ := strings.Cut(line, " "); subtopic {
			case "doc/a":
				docs = append(docs, line)
			case "rev":
				// Of the four messages of a round, the first and the third are changes.
				if rev = gjson.Parse(payload).Int(); rev > int64(len(docs)+1)/2 {
					t.Fatalf("rev %d came after only %d messages on doc/", rev, len(docs))
				}
			case "res/me":
				if gjson.Get(payload, "rev").Int() > rev {
					t.Fatalf("%s came while rev was %d", line, rev)
				}
			}
		}
		expectLines(t, docs, want)
	}, testbed.Tuned)
}

func TestGetViewWaitsAlone(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := newServer(t, broker).start()
		s.store(`{}`, "a")
		c := s.connect("view/#", "doc/later")
		c.Send("$db/query/v", `{"map":"while (!api.getDocument('later'));"}`)
		c.Send("$db/get/view/v", "")
		c.Send("$db/get/view/v", "")
		c.Send("$db/get/doc/later", "")
		c.Next("$db/doc/later")
		expectLines(t, live(c), []string{"doc/later"})

		c.Send("$db/query/v", `{"map":"emit(1)"}`)
		for range 3 { // the view itself, and two answers
			if got := c.Next("$db/view/v").Payload; !strings.Contains(got, `"result":[1]`) {
				t.Errorf("got %s", got)
			}
		}
	})
}

func TestRetained(t *testing.T) {
	t.Parallel()
	all := map[string]string{
		"connected": "2", "rev": "4", "archiver/x": "{}",
		"doc/a":         `{"k":"x/y","_id":"a","_rev":0}`,
		"doc/a/b":       `{"k":"x/y","_id":"a/b","_rev":0}`,
		"doc/ab":        `{"k":"x/y","_id":"ab","_rev":0}`,
		"doc/c/b":       `{"k":"x/y","_id":"c/b","_rev":0}`,
		"view/v":        `{"_id":"v","_rev":0,"result":[{"key":"x/y","value":4}],"length":1}`,
		"group/v/x%2Fy": "4",
	}
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := newServer(t, broker)
		s.store(`{"k":"x/y"}`, "c/b", "ab", "a/b", "a")
		s.define("v", `{"map":"emit(this.k, 1)","reduce":"_sum"}`)
		s.start()
		c := s.connect("archiver/#", "doc/none")
		s.api.Retain("archiver/gone", "{}")
		s.api.Retain("archiver/gone", "")
		s.api.Retain("archiver/x", "{}")
		c.Next("$db/archiver/x")

		for filter, subtopics := range map[string]string{
			"$db/#":          "connected rev archiver/x doc/a doc/a/b doc/ab doc/c/b view/v group/v/x%2Fy",
			"$db/+":          "connected rev",
			"$db/doc/#":      "doc/a doc/a/b doc/ab doc/c/b",
			"$db/doc/a":      "doc/a",
			"$db/doc/a/#":    "doc/a doc/a/b",
			"$db/doc/+/b":    "doc/a/b doc/c/b",
			"$db/+/v/#":      "view/v group/v/x%2Fy",
			"$db/group/v/+":  "group/v/x%2Fy",
			"$db/doc/absent": "",
			"$db/doc":        "",
			"+/rev":          "",
		} {
			want := map[string]string{}
			for subtopic := range strings.FieldsSeq(subtopics) {
				want["$db/"+subtopic] = all[subtopic]
			}
			s.expectRetained(filter, want)
		}
	}, testbed.Tuned)
}

func TestRetainDisable(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := newServer(t, broker)
		s.retainDisable = true
		s.store(`{}`, "old")
		c := s.start().connect(ownTopics...)
		c.Publish("$db/set/new", `{}`)
		c.Publish("$db/query/v", `{"map":"emit('k', 1)","reduce":"_count"}`)
		c.Next("$db/doc/new")
		c.Expect("$db/group/v/k", "2")
		view := c.Next("$db/view/v").Payload
		c.Publish("$db/get/view/v", "")
		c.Expect("$db/view/v", view)
		s.expectRetained("$db/#", map[string]string{"$db/connected": "2", "$db/rev": "2"})
	})
}

func TestStopSaysGoodbyeLast(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := newServer(t, broker).start()
		watcher, writer := s.connect("doc/#", "connected"), s.connect()
		for _, id := range numbered("", 500) {
			writer.Send("$db/set/"+id, `{}`)
		}
		watcher.Next("$db/doc/0")
		s.stop()
		watcher.Expect("$db/connected", "0")
		lines := live(watcher)
		if stored := s.db.Snapshot().Docs().Len(); len(lines) != stored+1 || lines[stored] != "connected 0" {
			t.Errorf("%d documents are stored, and %d messages came, ending in %q", stored, len(lines), lines[len(lines)-1])
		}
	}, testbed.Tuned)
}

// A client may take a reply as the sign that all its earlier commands have been answered.
func TestReplyFollowsEarlierAnswers(t *testing.T) {
	t.Parallel()
	s := newServer(t, nil).start()
	c := s.connect("#")
	c.Expect("$db/connected", "2")
	earlier := len(live(c))
	paused, resume := make(chan struct{}), make(chan struct{})
	s.db.Submit(db.Request{}, func(db.Result) { close(paused); <-resume })
	<-paused
	c.Paho.Publish("$db/get/doc/a", 0, false, "")
	c.Paho.Publish("$db/req/me", 0, false, `{"op":"get","id":"a"}`)
	c.Sync()
	close(resume)
	c.Next("$db/doc/a")
	c.Next("$db/res/me")
	expectLines(t, live(c)[earlier+2:], []string{"doc/a", "res/me {…"})
}
