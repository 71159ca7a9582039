package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"mqttdb/db"
	"mqttdb/internal/brokerchoice"
	"mqttdb/migrate"
	"mqttdb/mqttapi"
	"mqttdb/mqttapi/embedded"
	"mqttdb/mqttapi/external"
	"mqttdb/mqttapi/transport"
	"mqttdb/ops"
	"mqttdb/views"
)

// goodbyeTime is how long a stop waits for slow subscribers or a slow broker.
const goodbyeTime = 3 * time.Second

// Run opens the database, serves it until ctx ends, and closes it.
func (c *serveCmd) Run(ctx context.Context, a *app) (err error) {
	topics, err := transport.NewTopics(a.Name)
	if err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	if err := c.Archive.load(a); err != nil {
		return err
	}
	storage, err := c.openStorage(ctx, a)
	if errors.Is(err, context.Canceled) { // stopped while it waited for etcd
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, storage.Close()) }()
	database, err := db.Open(storage, db.Options{MaxDocument: int(c.MaxDocument), LogAge: c.LogAge, LogSize: c.logSize(), Logger: a.log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	if c.node != nil {
		c.node.Report(func() (rev, lag uint64) { return database.Snapshot().Rev(), database.Lag() })
	}
	if err := migrate.Import(database, a.DataDir, a.Name, a.log); err != nil {
		return err
	}
	return c.serve(ctx, a, topics, database)
}

func (c *serveCmd) serve(ctx context.Context, a *app, topics transport.Topics, database *db.DB) error {
	guard, err := c.Guard.open(ctx, a)
	if err != nil {
		return err
	}
	web, err := c.listenWeb(ctx, a, guard)
	if err != nil {
		return err
	}
	defer web.close()
	engine := views.Start(database, views.Options{
		Workers: c.Workers, ScriptTimeout: time.Duration(c.ScriptTimeout) * time.Millisecond,
		ScriptMemory: int64(c.ScriptMemory), Node: c.Node, Logger: a.log,
	})
	defer engine.Close()
	broker, err := c.transport(ctx, a, guard, topics, database, engine)
	if err != nil {
		return err
	}
	archivers, err := c.startArchivers(a, database, broker)
	if err != nil {
		return err
	}
	vitals := vitals{a, database, c.node, broker, engine, archivers.Group, time.Now()}
	service := ops.New(database, engine, ops.Options{Status: vitals.status})
	api, err := mqttapi.Start(mqttapi.Options{
		DB: database, Ops: service, Views: engine, Topics: topics, Transport: broker,
		RetainDisable: c.RetainDisable, Logger: a.log,
	})
	if archivers.attach(api); err != nil {
		archivers.Stop()
		return err
	}
	greet(a, database, c.Node, broker, guard.users != nil)
	web.start(a, database, service, vitals.ready)

	var background sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	background.Go(func() { database.Maintain(ctx) })
	background.Go(func() { saveMemory(ctx, database) })
	if c.node != nil && c.Broker.URL == "" {
		background.Go(func() { recap(ctx, a, database, api) })
	}
	select {
	case <-ctx.Done():
		a.log.Info("stopping")
	case err = <-database.Failed():
	}

	web.drain()
	api.Drain()
	cancel()
	background.Wait()
	archivers.Stop()
	service.Close()
	engine.Close()
	goodbye, cancel := context.WithTimeout(context.Background(), goodbyeTime)
	defer cancel()
	return errors.Join(err, api.Close(goodbye))
}

// broker is either transport.
type broker interface {
	transport.Transport
	URLs() []string
}

// chooseBroker sets --url or --listen if neither is given.
func (c *serveCmd) chooseBroker(ctx context.Context, a *app) error {
	if c.Broker.URL != "" || len(c.Listen) > 0 {
		return nil
	}
	embed, err := brokerchoice.Embed(ctx, a.dir(), c.LocalBroker, a.log)
	if embed {
		c.Listen = []string{c.LocalBroker}
	} else {
		c.Broker.URL = c.LocalBroker
	}
	return err
}

func (c *serveCmd) transport(ctx context.Context, a *app, guard *guard, topics transport.Topics, database *db.DB, engine *views.Engine) (broker, error) {
	if err := c.chooseBroker(ctx, a); err != nil {
		return nil, err
	}
	if c.Broker.URL != "" {
		if guard.users != nil {
			a.log.Warn("on an outside broker the users file does not apply to MQTT; the broker's own rules do")
		}
		options := c.Broker.options()
		options.ClientID = c.ClientID
		return external.New(external.Options{Broker: options, Topics: topics, DB: database, Cluster: c.leadership(engine), Logger: a.log})
	}
	if err := guard.exposeBroker(ctx, c.Listen); err != nil {
		return nil, err
	}
	return embedded.New(embedded.Options{
		Users: guard.users, TLS: guard.tls, Origins: guard.origins,
		Listen: c.Listen, Dir: filepath.Join(a.dir(), "broker"), MaxPayload: int(c.MaxDocument), Logger: a.log,
		IsCommand: topics.IsCommand, IsOwn: topics.IsOwn, MayReceive: topics.MayReceive, MaySend: topics.MaySend,
	}), nil
}
