package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mqttdb/access"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
	"mqttdb/ops"
)

// keyPath owns the idempotency keys of HTTP requests. No topic can have it.
const keyPath = "#http"

// call is one HTTP request on its way.
type call struct {
	*Server
	w     http.ResponseWriter
	r     *http.Request
	user  *access.User
	id    string // from the path
	query url.Values

	arrived, promised int64 // taken from Server.bodies
}

var statuses = map[fault.Code]int{
	"":                http.StatusOK,
	fault.Forbidden:   http.StatusForbidden,
	fault.NotFound:    http.StatusNotFound,
	fault.Conflict:    http.StatusConflict,
	fault.Gone:        http.StatusGone,
	fault.TooLarge:    http.StatusRequestEntityTooLarge,
	fault.Schema:      http.StatusUnprocessableEntity,
	fault.Script:      http.StatusUnprocessableEntity,
	fault.Unavailable: http.StatusServiceUnavailable,
	fault.InDoubt:     http.StatusGatewayTimeout,
}

func statusOf(code fault.Code) int { return cmp.Or(statuses[code], http.StatusBadRequest) }

// statusError is a fault for which HTTP has a more exact status than that of its code.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func withStatus(status int, err error) error { return statusError{err, status} }

// header takes name in its canonical spelling.
func (c *call) header(name, value string) { c.w.Header()[name] = []string{value} }

// send answers with a JSON text, or with no body if that is empty.
func (c *call) send(status int, text string) error {
	if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		c.header("Retry-After", "1")
	}
	if text != "" {
		c.header("Content-Type", "application/json")
		c.header("Content-Length", strconv.Itoa(len(text)+1))
	}
	c.renewDeadline() // a script may have used up the time
	if c.w.WriteHeader(status); text != "" {
		// A client that has left cannot be told so.
		_, _ = io.WriteString(c.w, text)
		_, _ = io.WriteString(c.w, "\n")
	}
	return nil
}

func (c *call) renewDeadline() {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(transferTime)) // if it fails, so does the write
}

func (c *call) fail(err error) {
	status := statusOf(fault.CodeOf(err))
	if exact, ok := errors.AsType[statusError](err); ok {
		status = exact.status
	}
	_ = c.send(status, ops.Failure(err))
}

func (c *call) parseQuery(known []string) (err error) {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return fault.New(fault.BadRequest, "the query of the URL: %w", err)
	}
	for name, values := range c.query {
		if !slices.Contains(known, name) {
			return fault.New(fault.BadRequest, "unknown parameter %.80q; a ? in an id is written %%3F", name)
		}
		if len(values) > 1 || !utf8.ValidString(values[0]) {
			return fault.New(fault.BadRequest, "give the parameter %q once, in UTF-8", name)
		}
	}
	return nil
}

// run gives a request to ops as it is.
func (c *call) run(payload []byte) (ops.Reply, error) {
	return c.await(func(done func(ops.Reply)) {
		c.opts.Ops.Request(ops.Call{User: c.user, Path: keyPath, Payload: payload, Context: c.r.Context()}, func(error) {}, done)
	})
}

// fields are those of a request that is made on the caller's behalf.
type fields map[string]any

// ask makes a request, and returns its reply if it succeeds.
func (c *call) ask(request fields) (gjson.Result, error) {
	payload, err := json.Marshal(request)
	if err != nil {
		return gjson.Result{}, err
	}
	reply, err := c.run(payload)
	if reply.Code != "" {
		err = fault.New(reply.Code, "%s", gjson.Get(reply.JSON, "message").Str)
	}
	return gjson.Parse(reply.JSON), err
}

// numeric passes the text of a URL or header on as a number if it is one. ops refuses the rest by name.
func numeric(text string) any {
	if number, err := jsondoc.Normalize([]byte(text)); err == nil && gjson.Parse(number).Type == gjson.Number {
		return json.RawMessage(number)
	}
	return text
}

func (c *call) request() error {
	payload, err := c.body()
	if err != nil {
		return err
	}
	reply, err := c.run(payload)
	if err != nil {
		return err
	}
	return c.send(statusOf(reply.Code), reply.JSON)
}
