package mqttapi

import (
	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/mqttapi/transport"
)

func (a *API) define(c *transport.Command, id string) {
	a.opts.Ops.Define(c.User, id, c.Payload, c.Extra, func(r db.Result) {
		if !a.settle(c, r.Err) || len(c.Payload) > 0 {
			return
		}
		// The engine clears only a view that it has published, but every deletion gets an answer.
		cleared := a.state(transport.View, id, "")
		a.mu.Lock()
		defer a.mu.Unlock()
		if _, published := a.views.Get(cleared.Topic); !published {
			a.say(cleared)
		}
	})
}

// getView answers once the view has caught up with the commands before it. Those after it go on.
func (a *API) getView(c *transport.Command, id string) {
	done := func(r db.Result) {
		switch {
		case !a.settle(c, r.Err):
		case r.Records[0] == nil:
			a.say(transport.Message{Topic: a.opts.Topics.Join(transport.View, id)})
		case a.ask(id, 1) == 1:
			go a.answer(id)
		}
	}
	if !c.User.ReadsView(id) {
		a.opts.DB.Reject(fault.New(fault.Forbidden, "%s may not read the view %s", c.User.Name, id), done)
		return
	}
	a.opts.DB.Submit(db.Request{Ops: []db.Op{{Kind: db.Get, Table: db.Queries, ID: id}}}, done)
}

// ask changes the number of gets that wait for a view, and returns it.
func (a *API) ask(id string, change int) int {
	a.asking.Lock()
	defer a.asking.Unlock()
	count := a.asked[id] + change
	if a.asked[id] = count; count == 0 {
		delete(a.asked, id)
	}
	return count
}

// answer serves all gets of one view, so a slow view costs one goroutine however many wait.
func (a *API) answer(id string) {
	topic := a.opts.Topics.Join(transport.View, id)
	for waiting := 1; waiting > 0; waiting = a.ask(id, -waiting) {
		if _, err := a.opts.Views.Await(a.ctx, id); fault.CodeOf(err) == fault.Unavailable {
			return // shutting down
		}
		// The answer is what was last published, since Await's own may be overtaken on its way.
		count := waiting
		a.publish(func(out []transport.Message) []transport.Message {
			payload, _ := a.views.Get(topic)
			for range count {
				out = append(out, transport.Message{Topic: topic, Payload: payload})
			}
			return out
		})
	}
}
