package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

// A step sends one edit or a few over one interface, and notes their outcome.
type step = func(*writer, context.Context)

var topics = map[verb]string{set: "set/", remove: "set/", extend: "extend/", inc: "prop/"}

// classic sends several commands before it waits. At QoS 0 it learns nothing.
func classic(dialer *redialer, qos byte) step {
	return func(w *writer, _ context.Context) {
		w.attempt(func(ctx context.Context) {
			c, err := dialer.get(ctx)
			if err != nil {
				return
			}
			sent := map[paho.Token]edit{}
			for range 1 + w.IntN(5) {
				e := w.anyEdit()
				sent[c.Publish(prefix+topics[e.writes[0].verb]+e.writes[0].id, qos, false, e.payload())] = e
			}
			for token, e := range sent {
				if c.await(ctx, token) == nil && qos > 0 {
					e.conclude(acknowledged)
				}
			}
		})
	}
}

type reply struct {
	Error, Message string
	Rev, Token     int
	Doc            json.RawMessage
}

// An asker sends a request. After an error nobody knows whether that arrived.
type asker func(ctx context.Context, request object) (reply, error)

func overMQTT(dialer *redialer, path string) asker {
	replies, token := make(chan reply, 1000), 0
	dialer.filters = []string{"res/" + path}
	dialer.receive = func(_ string, m paho.Message) {
		var r reply
		_ = json.Unmarshal(m.Payload(), &r) // without its token it is passed over
		select {
		case replies <- r:
		default:
		}
	}
	return func(ctx context.Context, request object) (reply, error) {
		c, err := dialer.get(ctx)
		if err != nil {
			return reply{}, err
		}
		token++
		request["token"] = token
		c.Publish(prefix+"req/"+path, 1, false, encode(request))
		for {
			select {
			case r := <-replies:
				if r.Token == token {
					return r, nil
				}
			case <-c.alive.Done():
				return reply{}, errLost
			case <-ctx.Done():
				return reply{}, ctx.Err()
			}
		}
	}
}

func overHTTP(web string) asker {
	return func(ctx context.Context, request object) (r reply, err error) {
		_, body, err := call(ctx, http.MethodPost, web+"/api/req", encode(request))
		if err == nil {
			err = json.Unmarshal(body, &r)
		}
		return r, err
	}
}

func call(ctx context.Context, method, url string, payload []byte) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(payload))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

// judge notes what a reply tells, and returns the outcome that it stands for.
func (t *traffic) judge(e edit, r reply) outcome {
	switch {
	case r.Error == "unavailable":
		return refused
	case r.Error == "", r.Error == "not_found" && e.writes[0].verb == inc:
		t.hearRev(r.Rev)
		t.fail(t.hear(e.writes[0].id, r.Doc))
	default:
		t.fail(fmt.Errorf("%v of %s got %s: %s", e.writes[0], e.writes[0].id, r.Error, r.Message))
	}
	return acknowledged
}

// requests sends each request once.
func requests(ask asker, next func(*writer) edit) step {
	return func(w *writer, _ context.Context) {
		w.attempt(func(ctx context.Context) {
			e := next(w)
			if r, err := ask(ctx, e.request); err == nil {
				e.conclude(w.judge(e, r))
			}
		})
	}
}

// keyed repeats a request until it has been accepted, and sometimes beyond that.
func keyed(ask asker) step {
	return func(w *writer, run context.Context) {
		var e edit
		for answers := 1 + w.IntN(2); answers > 0 && run.Err() == nil; time.Sleep(w.pause / 2) {
			w.attempt(func(ctx context.Context) {
				if e.writes == nil {
					e = w.anyEdit()
					e.request["key"] = fmt.Sprint(e.writes[0].serial)
				}
				if r, err := ask(ctx, e.request); err == nil && w.judge(e, r) == acknowledged {
					e.conclude(acknowledged)
					answers--
				}
			})
		}
	}
}

var methods = map[verb]string{set: http.MethodPut, extend: http.MethodPatch, remove: http.MethodDelete}

func rest(web string, next func(*writer) edit) step {
	return func(w *writer, _ context.Context) {
		w.attempt(func(ctx context.Context) {
			e := next(w)
			status, body, err := call(ctx, methods[e.writes[0].verb], web+"/api/docs/"+e.writes[0].id, e.payload())
			r := reply{Doc: body}
			if err == nil && status >= http.StatusMultipleChoices {
				r = reply{Error: http.StatusText(status)}
				err = json.Unmarshal(body, &r)
			}
			if err == nil {
				e.conclude(w.judge(e, r))
			}
		})
	}
}

// commandLine starts the client for each edit. It gives each a key of its own, and repeats it as needed.
func commandLine(binary, addr string) step {
	return func(w *writer, _ context.Context) {
		w.attempt(func(ctx context.Context) {
			e := w.anyEdit()
			first := e.writes[0]
			args := []string{string(first.verb), "--url", addr, first.id}
			switch first.verb {
			case inc:
				args = []string{"prop", "--url", addr, first.id, string(inc), "n", fmt.Sprint(first.number())}
			case set, extend:
				args = append(args, string(e.payload()))
			}
			if printed, err := exec.CommandContext(ctx, binary, args...).Output(); err == nil {
				e.conclude(w.judge(e, reply{Doc: printed}))
				w.commands.Add(1)
			}
		})
	}
}
