package client

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"mqttdb/internal/bytesize"
	"mqttdb/internal/fault"
	"mqttdb/internal/mqttconn"
	"mqttdb/mqttapi/transport"
)

const (
	// A request that is answered with unavailable or in_doubt is tried this often, which outlasts
	// the choice of a new leader and does not hide a full disk for long.
	maxRefusals  = 12
	refusalPause = 500 * time.Millisecond
	// maxCuts is how often a request may be followed by the end of the connection.
	// That is all that a broker says to a message that is too large for it.
	maxCuts = 5
	// maxWriteTime ends the repeats of a write before the server forgets its key, after ten minutes.
	maxWriteTime = 9 * time.Minute
)

// Call is a request that is under way.
type Call struct {
	client  *Client
	writes  bool
	err     error
	token   uint64
	payload string
	replies chan Reply
	link    *link // on which it was last sent, or waits to be
	inDoubt bool  // an earlier try may have been carried out
}

// Do sends a request and waits for its reply. A failure that the server reports is a *fault.Error,
// and its reply is returned too.
func (c *Client) Do(ctx context.Context, r Request) (Reply, error) { return c.Send(ctx, r).Wait(ctx) }

// Send is Do without waiting, so that several requests can be under way.
func (c *Client) Send(ctx context.Context, r Request) *Call {
	call := c.newCall(r)
	if call.err == nil {
		call.send(ctx, 1)
	}
	return call
}

func (c *Client) newCall(r Request) *Call {
	token := c.tokens.Add(1)
	return &Call{
		client: c, writes: r.writes, err: r.err, token: token, replies: make(chan Reply, 1),
		payload: `{"token":` + strconv.FormatUint(token, 10) + "," + r.members + "}",
	}
}

func (call *Call) send(ctx context.Context, qos byte) {
	c := call.client
	c.waiting.Store(call.token, call.replies)
	if call.link = c.link.Load(); call.link.conn != nil {
		ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
		defer cancel()
		// A failure shows as the end of the link, or as a reply that does not come.
		_ = call.link.conn.Publish(ctx, mqttconn.Message{Topic: c.topics.Join(transport.Req, c.path), Payload: call.payload, QoS: qos})
	}
}

// Wait returns the reply, as Do does.
func (call *Call) Wait(ctx context.Context) (Reply, error) {
	if call.err != nil {
		return Reply{}, call.err
	}
	c := call.client
	defer c.waiting.Delete(call.token)
	patience := c.opts.Timeout
	if call.writes {
		patience = min(patience, maxWriteTime)
	}
	timeout := time.After(patience)
	var again <-chan time.Time
	for refusals, cuts := 0, 0; cuts < maxCuts; {
		if call.link.cause != nil {
			c.notify(call.link.cause)
		}
		select {
		case reply := <-call.replies:
			c.notify(nil)
			err := reply.err()
			code := fault.CodeOf(err)
			if code != fault.Unavailable && code != fault.InDoubt {
				return reply, err
			}
			call.inDoubt = call.inDoubt || code == fault.InDoubt
			if refusals++; refusals == maxRefusals {
				return reply, call.refused(err)
			}
			again = time.After(refusalPause)
		case <-again:
			call.send(ctx, 1)
		case <-call.link.ended:
			conn := call.link.conn
			if call.inDoubt = call.inDoubt || conn != nil; conn != nil && conn.Err() != nil {
				cuts++
			}
			call.send(ctx, 1)
		case <-timeout:
			return Reply{}, call.unanswered(cmp.Or(call.link.cause, fmt.Errorf("no reply within %v (--timeout)", patience)))
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
	return Reply{}, call.unanswered(fmt.Errorf("the connection ended each time that this request of %s was sent, "+
		"which may be too large for the broker or for --max-document", bytesize.Size(len(call.payload))))
}

const mayBeMade = "the write may have been made, or may yet be"

// refused keeps the last refusal from promising that nothing has changed.
func (call *Call) refused(last error) error {
	if call.writes && call.inDoubt {
		return fault.New(fault.InDoubt, "%w; %s", last, mayBeMade)
	}
	return last
}

func (call *Call) unanswered(cause error) error {
	if call.writes {
		cause = fmt.Errorf("%w; %s", cause, mayBeMade)
	}
	return call.client.failure(cause)
}

// notify tells of each loss once.
func (c *Client) notify(cause error) {
	if lost := cause != nil; c.lost.Swap(lost) != lost && c.opts.Notify != nil {
		c.opts.Notify(cause)
	}
}
