package mqttapi

import (
	"strings"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
	"mqttdb/mqttapi/transport"
	"mqttdb/ops"
)

// Handle sends every command through the database's queue, which gives all of them one order.
func (a handler) Handle(c *transport.Command) {
	kind, id := a.opts.Topics.Split(c.Topic)
	asked := ""
	if kind == transport.Get {
		asked, id, _ = strings.Cut(id, "/")
	}
	switch {
	case id == "":
		a.ignore(c)
	case kind == transport.Set && len(c.Payload) == 0:
		a.deleteDocument(c, id)
	case kind == transport.Set:
		a.write(c, db.Set, id)
	case kind == transport.Extend:
		a.write(c, db.Extend, id)
	case kind == transport.Prop:
		a.write(c, db.Prop, id)
	case asked == transport.Doc:
		a.getDocument(c, id)
	case asked == transport.View:
		a.getView(c, id)
	case kind == transport.Query:
		a.define(c, id)
	case kind == transport.Req:
		a.request(c, id)
	default:
		a.ignore(c)
	}
}

func (a *API) ignore(c *transport.Command) {
	a.opts.DB.Submit(db.Request{}, func(db.Result) { a.settle(c, nil) })
}

func (a *API) write(c *transport.Command, kind db.Kind, id string) {
	a.opts.Ops.Submit(c.User, db.Op{Kind: kind, ID: id, Payload: c.Payload}, c.Extra, func(r db.Result) { a.settle(c, r.Err) })
}

func (a *API) deleteDocument(c *transport.Command, id string) {
	a.opts.Ops.Submit(c.User, db.Op{Kind: db.Delete, ID: id}, c.Extra, func(r db.Result) {
		if a.settle(c, r.Err) && !r.Changed {
			a.say(a.state(transport.Doc, id, ""))
		}
	})
}

func (a *API) getDocument(c *transport.Command, id string) {
	a.opts.Ops.Submit(c.User, db.Op{Kind: db.Get, ID: id}, nil, func(r db.Result) {
		if !a.settle(c, r.Err) {
			return
		}
		answer := transport.Message{Topic: a.opts.Topics.Join(transport.Doc, id)}
		if doc := r.Records[0]; doc != nil {
			answer.Payload = doc.Value
		}
		a.say(answer)
	})
}

// request acknowledges even one that failed as unavailable. The reply tells its sender that nothing
// has changed and to send it again, so a broker must not do so as well.
func (a *API) request(c *transport.Command, path string) {
	settled := func(err error) {
		a.replying.Store(true)
		a.outcomes = append(a.outcomes, transport.Outcome{Command: c, Returned: maySucceedLater(err)})
	}
	a.opts.Ops.Request(ops.Call{User: c.User, Path: path, Payload: c.Payload, Extra: c.Extra}, settled, func(r ops.Reply) {
		a.publish(func(out []transport.Message) []transport.Message {
			return append(out, transport.Message{Topic: a.opts.Topics.Join(transport.Res, path), Payload: r.JSON, To: c})
		})
	})
}

// settle ends a command, on the commit goroutine, and reports whether it succeeded.
func (a *API) settle(c *transport.Command, err error) bool {
	refused := maySucceedLater(err)
	a.outcomes = append(a.outcomes, transport.Outcome{Command: c, Refused: refused})
	if err != nil && (!refused || !c.Again) {
		a.report(c, fault.CodeOf(err), err)
	}
	return err == nil
}

func maySucceedLater(err error) bool {
	code := fault.CodeOf(err)
	return code == fault.Unavailable || code == fault.InDoubt
}

// report is the one place where an error becomes a message.
func (a *API) report(c *transport.Command, code fault.Code, err error) {
	a.opts.Logger.Debug("a command was rejected", "topic", c.Topic, "error", code, "message", err)
	payload := jsondoc.AppendString([]byte(`{"error":"`+code+`","message":`), err.Error())
	kind, id := a.opts.Topics.Split(c.Topic)
	m := transport.Message{Topic: a.opts.Topics.Join(transport.Error, kind+"/"+id), Payload: string(append(payload, '}'))}
	if code == fault.Forbidden { // the sender has no right to that id's topics
		m.To = c
	}
	if len(m.Topic) <= transport.MaxTopic {
		a.say(m)
	}
}
