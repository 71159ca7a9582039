package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"mqttdb/internal/testbed"
)

// Whatever lamp may not see holds secret in its content, and hidden in the names that it never asks for.
const secret, hidden = "s3cret", "h1dden"

// forbiddenCommands are topics under $db/, and their payloads.
var forbiddenCommands = [][2]string{
	{"set/door", "{}"},
	{"set/door", ""},
	{"set/settings", "{}"}, // which it may read
	{"extend/door", `{"a":1}`},
	{"prop/door", `{"method":"del","prop":"code"}`},
	{"query/lamp/v", `{"map":"emit(this)"}`},
	{"query/all", ""},
	{"get/doc/door", ""},
	{"get/doc/inbox", ""}, // which it may write
	{"get/view/all", ""},
}

var forbiddenRequests = []string{
	`{"op":"get","id":"door"}`,
	`{"op":"get","id":"missing"}`,
	`{"op":"set","id":"door","doc":{}}`,
	`{"op":"set","id":"door","doc":{},"ifRev":5,"key":"k"}`,
	`{"op":"extend","id":"door","doc":{"a":1}}`,
	`{"op":"prop","id":"door","method":"del","prop":"code"}`,
	`{"op":"delete","id":"door"}`,
	`{"op":"batch","ops":[{"op":"set","id":"lamp/half","doc":{}},{"op":"delete","id":"door"}]}`,
	`{"op":"batch","ops":[{"op":"get","id":"door"}]}`,
	`{"op":"batch","dryRun":true,"ops":[{"op":"extend","id":"door","doc":{}}]}`,
	`{"op":"history","id":"door"}`,
	`{"op":"query","map":"emit(this)"}`,
	`{"op":"define","id":"lamp/v","query":{"map":"emit(this)"}}`,
	`{"op":"define","id":"all","query":null}`,
	`{"op":"view","id":"all"}`,
	`{"op":"schema","id":"s","filter":"#","schema":false}`,
	`{"op":"schema","id":"s"}`,
	`{"op":"backup"}`,
	`{"op":"backup","filter":"#"}`,
}

// filteredRequests succeed, and tell only of what the user may read. The value is a part of that.
var filteredRequests = map[string]string{
	`{"op":"list"}`:                         "lamp/own",
	`{"op":"changes","since":0}`:            "lamp/own",
	`{"op":"status"}`:                       `"views":[]`,
	`{"op":"extend","id":"inbox","doc":{}}`: `"ok":true`,
}

var forbiddenRoutes = []string{
	"GET /api/docs/door", "GET /api/docs/inbox", "GET /api/docs/missing", "PUT /api/docs/door {}",
	"PUT /api/docs/settings {}", `PATCH /api/docs/door {"a":1}`, "DELETE /api/docs/door", "GET /api/views/all",
	`PUT /api/views/lamp/v {"map":"emit(this)"}`, "DELETE /api/views/all", "GET /metrics",
}

// home is a server on which boss has every right, and lamp few.
type home struct {
	*testbed.Server
	t                *testing.T
	bossWeb, lampWeb webClient
}

func (w webClient) login(o *mqtt.ClientOptions) { o.SetUsername(w.name).SetPassword(w.password) }

func startHome(t *testing.T) *home {
	h := &home{Server: testbed.NewServer(t, nil), t: t}
	web := openWeb(t, h.Server)
	add := func(name string, rights ...string) webClient {
		cmd := testbed.Command(t, append([]string{"user", "add", name, "--data-dir", h.Dir}, rights...)...)
		web.name, web.password = name, name+"'s password"
		cmd.Stdin = strings.NewReader(web.password + "\n")
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
		return web
	}
	h.bossWeb = add("boss", "--admin")
	h.lampWeb = add("lamp", "--read={user}/#", "--write={user}/#", "--read=settings", "--write=inbox", "--views={user}/#")
	h.Login = h.bossWeb.login
	h.Start()
	h.bossWeb.awaitHealth(http.StatusOK)
	return h
}

// hide makes boss write, fail and ask on every kind of topic. Its last write is one that lamp may see.
func (h *home) hide(round int) {
	boss := h.Connect("$db/res/#")
	doc := fmt.Sprintf(`{"code":"%s %d"}`, secret, round)
	for _, id := range []string{"door", "inbox", hidden} {
		boss.PublishRetained("$db/set/"+id, doc)
	}
	boss.Publish("$db/set/"+hidden+"/brief", doc)
	boss.Publish("$db/set/"+hidden+"/brief", "")
	boss.Publish("$db/set/"+hidden, secret) // for an error/ message
	boss.PublishRetained("elsewhere/"+hidden, secret)
	for _, id := range []string{"all", hidden} {
		boss.Publish("$db/req/lamp", fmt.Sprintf(`{"op":"define","id":%q,"query":{"map":"if (this.code) emit(this.code, 1)","reduce":"_count"}}`, id))
		mentions(h.t, boss.Next("$db/res/lamp").Payload, secret)
	}
	boss.Publish("$db/set/settings", "{}")
	boss.Publish("$db/set/lamp/own", fmt.Sprintf(`{"round":%d}`, round))
}

func (h *home) tellsNothing(way, got string) {
	h.t.Helper()
	if strings.Contains(got, secret) || strings.Contains(got, hidden) {
		h.t.Errorf("%s gives away: %s", way, got)
	}
}

func (h *home) refuses(way, got string) {
	h.t.Helper()
	if h.tellsNothing(way, got); !strings.Contains(got, `"forbidden"`) {
		h.t.Errorf("%s is not forbidden: %s", way, got)
	}
}

func TestEveryOperationOnEveryInterfaceNeedsItsRight(t *testing.T) {
	t.Parallel()
	h := startHome(t)
	h.hide(1)
	lamp := testbed.Connect(t, h.Addr, h.lampWeb.login).Subscribe("#", "$db/#")
	_, events := h.lampWeb.open("GET /api/events?since=0")
	_, ids := h.lampWeb.open("GET /api/ids")
	h.tellsNothing("the ids", readUntil(t, ids, "lamp/own"))
	h.hide(2)
	h.tellsNothing("the events", readUntil(t, events, `"round":2`))
	h.tellsNothing("the changes of ids", readUntil(t, ids, "lamp/own"))
	_, before := h.bossWeb.do(`POST /api/req {"op":"backup"}`)
	mentions(t, before, secret, hidden)

	for _, command := range forbiddenCommands {
		lamp.Publish("$db/"+command[0], command[1])
		h.refuses(command[0], lamp.Next("$db/error/"+command[0]).Payload)
		h.leaveWill("$db/"+command[0], command[1])
	}
	h.leaveWill("$db/doc/door", "{}")
	for way, ask := range map[string]func(string) string{
		"MQTT": func(request string) string {
			lamp.Publish("$db/req/lamp", request)
			return lamp.Next("$db/res/lamp").Payload
		},
		"HTTP": func(request string) string {
			_, reply := h.lampWeb.do("POST /api/req " + request)
			return reply
		},
	} {
		tried := ""
		for _, request := range forbiddenRequests {
			h.refuses(way+" "+request, ask(request))
			tried += request
		}
		for request, shown := range filteredRequests {
			reply := ask(request)
			h.tellsNothing(way+" "+request, reply)
			mentions(t, reply, shown)
			tried += request
		}
		_, ops, _ := strings.Cut(ask(`{"op":"?"}`), "the ops are ")
		for op := range strings.SplitSeq(strings.TrimRight(ops, "\"}\n"), ", ") {
			mentions(t, tried, `{"op":"`+op+`"`) // a new operation needs a row
		}
	}
	for _, route := range forbiddenRoutes {
		_, reply := h.lampWeb.do(route)
		h.refuses(route, reply)
	}
	for _, route := range []string{"GET /api/docs", "PATCH /api/docs/inbox {}", "GET /api/docs/lamp/../door"} {
		_, reply := h.lampWeb.do(route)
		h.tellsNothing(route, reply)
	}

	h.leaveWill("$db/req/will", `{"op":"delete","id":"door"}`)
	if _, after := h.bossWeb.do(`POST /api/req {"op":"backup"}`); withoutViewRevs(after) != withoutViewRevs(before) {
		t.Errorf("the database has changed from\n%s\nto\n%s", before, after)
	}
	mentions(t, testbed.Connect(t, h.Addr, h.bossWeb.login).Subscribe("$db/doc/door").Next("$db/doc/door").Payload, secret)

	h.leaveWill("$db/set/lamp/will", "{}") // one that is allowed works
	lamp.Next("$db/doc/lamp/will")
	heard := fmt.Sprint(lamp.Messages())
	h.tellsNothing("a subscription", heard)
	mentions(t, heard, `{"round":1,"_id":"lamp/own"`, `{"round":2,"_id":"lamp/own"`)
}

// withoutViewRevs cuts a backup off before the counters of the views, which they store in their own time.
func withoutViewRevs(backup string) string {
	_, records, _ := strings.Cut(backup, `"records"`)
	records, _, _ = strings.Cut(strings.TrimSuffix(records, "]}\n"), `,{"table":"views"`)
	return records
}

// leaveWill connects as lamp, and loses the connection.
func (h *home) leaveWill(topic, payload string) {
	link := testbed.StartLink(h.t, h.Addr)
	c := testbed.Connect(h.t, link.Addr, h.lampWeb.login, func(o *mqtt.ClientOptions) { o.SetWill(topic, payload, 1, true) })
	link.Cut()
	testbed.Eventually(h.t, func() error {
		if c.Paho.IsConnectionOpen() {
			return fmt.Errorf("the client with a will on %s is still connected", topic)
		}
		return nil
	})
}
