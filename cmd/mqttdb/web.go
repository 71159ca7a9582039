package main

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"mqttdb/archive"
	"mqttdb/db"
	"mqttdb/httpapi"
	"mqttdb/httpapi/page"
	"mqttdb/mqttapi/embedded"
	"mqttdb/mqttapi/external"
	"mqttdb/ops"
	"mqttdb/store"
	"mqttdb/views"
)

// web is the HTTP side of the server. It listens before anything is announced, so that a taken
// port stops the start, and serves once the database does.
type web struct {
	listener net.Listener // nil with --web-disable
	opts     httpapi.Options
	server   *httpapi.Server
}

func (c *serveCmd) listenWeb(ctx context.Context, a *app, g *guard) (*web, error) {
	if c.WebDisable {
		return &web{}, nil
	}
	host := strings.Trim(c.WebInterface, "[]")
	address := net.JoinHostPort(host, strconv.Itoa(int(c.WebPort)))
	if err := g.expose(ctx, address); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		// Moving to a free port by itself would send a script's writes to another database.
		return nil, fmt.Errorf("serving the web page: %w\n"+
			"Each database on a machine needs a port of its own: choose one with --web-port, or do without by --web-disable", err)
	}
	return &web{listener: listener, opts: httpapi.Options{
		Name: a.Name, Page: page.Files(), Users: g.users, Origins: g.origins, Host: host, TLS: g.tls, Logger: a.log,
	}}, nil
}

func (w *web) start(a *app, database *db.DB, service *ops.Service, ready func() bool) {
	if w.listener != nil {
		w.opts.DB, w.opts.Ops, w.opts.Ready = database, service, ready
		w.server = httpapi.Start(w.listener, w.opts)
		fmt.Fprintf(a.stdout, "The web page is at %s\n", w.server.URL())
	}
}

func (w *web) drain() {
	if w.server != nil {
		w.server.Drain()
	}
}

func (w *web) close() {
	if w.server != nil {
		goodbye, cancel := context.WithTimeout(context.Background(), goodbyeTime)
		defer cancel()
		w.server.Close(goodbye)
	} else if w.listener != nil {
		_ = w.listener.Close() // it was never served
	}
}

// vitals is what a status request tells of the parts around the database.
type vitals struct {
	app       *app
	database  *db.DB
	node      *node // nil outside a cluster
	broker    broker
	engine    *views.Engine
	archivers *archive.Group
	started   time.Time
}

// ready reports whether the connected topic is 2, or on a standby whether it could be.
func (v vitals) ready() bool {
	if reachable, _ := v.database.Reachable(); !reachable {
		return false
	}
	if outside, ok := v.broker.(*external.Client); ok && (v.node == nil || v.node.Epoch() != 0) {
		return outside.Ready()
	}
	select {
	case <-v.engine.Ready():
		return true
	default:
		return false
	}
}

func (v vitals) status() map[string]any {
	broker := map[string]any{"urls": v.broker.URLs()}
	if inside, ok := v.broker.(*embedded.Broker); ok {
		broker["embedded"], broker["clients"] = true, inside.Clients()
	}
	status := map[string]any{
		"version": buildVersion(), "uptime": int(time.Since(v.started).Seconds()), "ready": v.ready(),
		"broker": broker, "archivers": append([]archive.Status{}, v.archivers.Statuses()...),
	}
	if free, err := store.Free(v.app.dir()); err == nil {
		status["diskFree"] = free
	}
	if v.node != nil {
		status["cluster"] = v.node.Status()
	}
	return status
}
