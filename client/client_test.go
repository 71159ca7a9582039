package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/tidwall/gjson"

	"mqttdb/internal/fault"
	"mqttdb/internal/mqttconn"
	"mqttdb/internal/testbed"
)

func dial(t *testing.T, addr string, timeout time.Duration) *Client {
	t.Helper()
	c, err := Dial(t.Context(), Options{Broker: mqttconn.Options{URL: addr}, Name: "$db", Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func do(t *testing.T, c *Client, r Request) Reply {
	t.Helper()
	reply, err := c.Do(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func set(id string) Request { return Op("set").Text("id", id).JSON("doc", "{}") }

func TestDialNamesTheCause(t *testing.T) {
	t.Parallel()
	stopped := testbed.StartServer(t, testbed.StartMosquitto(t))
	stopped.Stop()
	stale := testbed.StartMosquitto(t)
	testbed.Connect(t, stale.Addr).PublishRetained("$db/connected", "2")
	for want, opts := range map[string]Options{
		"connecting to":            {Broker: mqttconn.Options{URL: testbed.FreeAddr(t)}, Name: "$db"},
		"no database named other":  {Broker: mqttconn.Options{URL: stopped.Addr}, Name: "other"},
		"the database has stopped": {Broker: mqttconn.Options{URL: stopped.Addr}, Name: "$db"},
		"it does not reply":        {Broker: mqttconn.Options{URL: stale.Addr}, Name: "$db"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if _, err := Dial(t.Context(), opts); !errors.Is(err, ErrNoAnswer) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAWriteWhoseReplyIsLostCountsOnce(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := testbed.StartServer(t, broker)
		link, docs := testbed.StartLink(t, s.Addr), s.Connect("$db/doc/n")
		c := dial(t, link.Addr, 0)
		do(t, c, set("n"))
		link.Down.Paused.Store(true)
		call := c.Send(t.Context(), Op("prop").Text("id", "n").Text("method", "inc").Text("prop", "n").JSON("val", "1").Once())
		docs.Expect("$db/doc/n", `{"n":1,"_id":"n","_rev":1}`)
		link.Cut()
		if reply, err := call.Wait(t.Context()); err != nil || reply.Rev() != 2 || do(t, c, Batch()).Rev() != 2 {
			t.Errorf("got %s, %v", reply.JSON, err)
		}
	})
}

// dialMock connects to a server that fails the first requests with these codes, and the later ones with the last.
func dialMock(t *testing.T, codes ...fault.Code) *Client {
	t.Helper()
	addr := testbed.StartMosquitto(t).Addr
	server := testbed.Connect(t, addr)
	server.PublishRetained("$db/connected", "2")
	server.Paho.Subscribe("$db/req/#", 0, func(paho mqtt.Client, m mqtt.Message) {
		request, code := gjson.ParseBytes(m.Payload()), fault.Code("")
		if request.Get("key").Exists() {
			code, codes = codes[0], codes[min(1, len(codes)-1):]
		}
		reply := fmt.Sprintf(`{"ok":%t,"token":%s,"error":%q,"message":"no quorum"}`, code == "", request.Get("token").Raw, code)
		paho.Publish(strings.Replace(m.Topic(), "req", "res", 1), 0, false, reply)
	}).Wait()
	return dial(t, addr, 0)
}

func TestAWriteInDoubtIsSentAgain(t *testing.T) {
	t.Parallel()
	do(t, dialMock(t, fault.InDoubt, fault.Unavailable, ""), set("a").Once())
	_, err := dialMock(t, fault.InDoubt, fault.Unavailable).Do(t.Context(), set("a").Once())
	if fault.CodeOf(err) != fault.InDoubt || !strings.Contains(err.Error(), "may have been made") {
		t.Errorf("without a quorum to the end: %v", err)
	}
}

func TestUnansweredWrites(t *testing.T) {
	t.Parallel()
	s := testbed.StartServer(t, nil, "--max-document", "1KiB")
	c := dial(t, s.Addr, 0)
	huge := Op("set").Text("id", "a").JSON("doc", `{"a":"`+strings.Repeat("x", 2<<20)+`"}`)
	if _, err := c.Do(t.Context(), huge); err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("past the broker's limit: %v", err)
	}
	c = dial(t, s.Addr, 2*time.Second)
	s.Kill()
	if _, err := c.Do(t.Context(), set("a").Once()); !errors.Is(err, ErrNoAnswer) || !strings.Contains(err.Error(), "may have been made") {
		t.Errorf("without a server: %v", err)
	}
}

func TestWatchMissesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := testbed.StartServer(t, broker)
		link := testbed.StartLink(t, s.Addr)
		watcher, writer := dial(t, link.Addr, 0), dial(t, s.Addr, 0)
		written := 0
		write := func(count int) {
			batch := []Request{set(fmt.Sprint("other/", written))}
			for range count {
				batch, written = append(batch, set(fmt.Sprint("w/", written))), written+1
			}
			do(t, writer, Batch(batch...).Once())
		}
		troubles := []func(){
			func() { link.Down.Paused.Store(true); write(600); link.Cut() },
			func() { write(5); s.Kill(); s.Start(); write(5) },
			func() { s.Restart(); write(5) },
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*testbed.Patience)
		defer cancel()
		write(3)
		seen := 0
		for page, err := range watcher.Watch(ctx, "w/#", 0) {
			if err != nil {
				t.Fatal(err)
			}
			for change := range page.Items("changes") {
				if id := gjson.Get(change, "id").Str; id != fmt.Sprint("w/", seen) {
					t.Fatalf("change %d is of %s", seen, id)
				}
				seen++
			}
			if seen == written && len(troubles) == 0 {
				return
			} else if seen == written {
				troubles[0]()
				troubles = troubles[1:]
			}
		}
		t.Errorf("saw %d of %d changes", seen, written)
	})
}

func TestWatchSaysWhenTheLogHasMovedOn(t *testing.T) {
	t.Parallel()
	c := dial(t, testbed.StartServer(t, nil, "--log-age", "1ms").Addr, 0)
	do(t, c, set("a"))
	do(t, c, set("b"))
	testbed.Eventually(t, func() error {
		for _, err := range c.Watch(t.Context(), "#", 0) {
			if fault.CodeOf(err) != fault.Gone || !strings.Contains(err.Error(), "after rev 0 cannot be shown") {
				return fmt.Errorf("got %w", err)
			}
			break
		}
		return nil
	})
}
