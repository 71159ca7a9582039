// Package mqttapi turns topics into operations, and changes into topics.
package mqttapi

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"mqttdb/db"
	"mqttdb/mqttapi/transport"
	"mqttdb/ops"
	"mqttdb/views"
)

// Options are the parts that an API joins.
type Options struct {
	DB        *db.DB
	Ops       *ops.Service
	Views     *views.Engine
	Topics    transport.Topics
	Transport transport.Transport
	// RetainDisable publishes documents, views and groups without the retain flag.
	RetainDisable bool
	Logger        *slog.Logger
}

// API is a database served over MQTT.
type API struct {
	opts          Options
	ctx           context.Context // ends the waits for views
	cancel        context.CancelFunc
	stopObserving func()

	// What the commit under way has to say. Only its goroutine touches these.
	messages []transport.Message
	outcomes []transport.Outcome
	// replying is set while that commit holds a request, so that its replies leave together.
	replying atomic.Bool

	// mu is held during every Publish. What it guards is what subscribers have been told.
	mu        sync.Mutex
	snapshot  *db.Snapshot
	views     btree.Map[string, string] // payloads of views and groups, by topic
	status    btree.Map[string, string] // the same for connected and what Retain was given
	postponed []step
	closed    bool

	asking sync.Mutex
	asked  map[string]int // how many gets wait for each view
}

// Start serves the database on the transport.
func Start(opts Options) (*API, error) {
	a := &API{opts: opts, asked: map[string]int{}}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	start, stopCommits := opts.DB.Observe(observer{a})
	a.mu.Lock()
	if a.snapshot == nil {
		a.snapshot = start
	}
	a.mu.Unlock()
	a.Retain(transport.Connected, transport.NotReady)
	stopViews := opts.Views.Observe(a.publishViews)
	a.stopObserving = func() {
		a.cancel()
		stopViews()
		stopCommits()
	}
	if err := opts.Transport.Start(handler{a}); err != nil {
		a.stopObserving()
		return nil, err
	}
	go a.keepConnected()
	return a, nil
}

// keepConnected says 2 once the views are built, and 1 for as long as the node of a cluster has no quorum.
func (a *API) keepConnected() {
	changed, said := a.opts.Views.Ready(), transport.NotReady
	var again <-chan time.Time
	for first := true; ; first = false {
		select {
		case <-changed:
		case <-again:
		case <-a.ctx.Done():
			return
		}
		var ready bool
		if ready, changed = a.opts.DB.Reachable(); ready && !first {
			ready = a.opts.DB.Do(a.ctx, db.Request{}).Err == nil // takes in what it has missed
			a.opts.Views.CatchUp(a.ctx)
		}
		state := transport.NotReady
		if again = nil; ready {
			state = transport.Ready
		} else {
			again = time.After(time.Second) // nothing announces the end of a refusal by etcd
		}
		if state != said && a.ctx.Err() == nil {
			said = state
			a.Retain(transport.Connected, state)
		}
	}
}

// Retain keeps a payload retained on a topic under the instance name, such as "archiver/history".
// An empty payload clears it.
func (a *API) Retain(subtopic, payload string) {
	a.publish(func(out []transport.Message) []transport.Message {
		return append(out, a.keepStatus(subtopic, payload))
	})
}

// Drain takes no more commands, and returns once those accepted have been carried out.
func (a *API) Drain() {
	a.opts.Transport.StopIntake()
	a.opts.DB.Do(context.Background(), db.Request{})
}

// Close publishes connected 0 and closes the transport. It follows Drain, while the database is
// still open. ctx bounds the wait for slow subscribers and brokers.
func (a *API) Close(ctx context.Context) error {
	a.stopObserving()
	a.mu.Lock()
	a.closed = true
	last := append(a.runPostponed(nil), a.keepStatus(transport.Connected, transport.Gone))
	a.opts.Transport.Publish(last, nil)
	a.mu.Unlock()
	return a.opts.Transport.Close(ctx)
}

// handler keeps the methods for the transport out of the API's own.
type handler struct{ *API }
