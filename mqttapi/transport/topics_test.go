package transport_test

import (
	"strings"
	"testing"

	"mqttdb/access"
	"mqttdb/mqttapi/transport"
)

func TestNames(t *testing.T) {
	for name, legal := range map[string]bool{
		"$db": true, "site/a b": true, "": false, "a/#": false, "+": false, "a\n": false, strings.Repeat("x", 201): false,
	} {
		if _, err := transport.NewTopics(name); (err == nil) != legal {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestKindsAndRights(t *testing.T) {
	topics, err := transport.NewTopics("site/db")
	if err != nil {
		t.Fatal(err)
	}
	user := &access.User{Name: "device", Read: []string{"read/#"}, Write: []string{"write/#"}, Views: []string{"v/1"}}
	for subtopic, want := range map[string]string{
		"connected": "own receive", "rev": "own receive", "archiver/a": "", "res/device": "own",
		"doc/read/a": "own receive", "doc/write/a": "own", "view/v/1": "own receive", "view/read/a": "own",
		"group/v/1/key": "own receive", "group/v/1": "own", "group/v/1/2/key": "own",
		"error/set/write/a": "own receive", "error/prop/read/a": "own receive", "error/set/a": "own",
		"error/get/view/v/1": "own receive", "error/get/doc/v/1": "own", "error/query/v/1": "own",
		"set/read/a": "command receive", "extend/write/a": "command send", "prop/a": "command", "set": "command",
		"get/doc/read/a": "command receive send", "get/view/v/1": "command receive send", "get/view/read/a": "command",
		"query/v/1": "command", "req/device": "command", "documents": "",
	} {
		topic := topics.Of(subtopic)
		var got []string
		for i, holds := range []bool{topics.IsOwn(topic), topics.IsCommand(topic), topics.MayReceive(user, topic), topics.MaySend(user, topic)} {
			if holds {
				got = append(got, []string{"own", "command", "receive", "send"}[i])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", subtopic, got, want)
		}
	}
	if topics.IsOwn("site/db2/rev") || topics.IsCommand("set/a") {
		t.Error("a topic under another name counts as ours")
	}
}
