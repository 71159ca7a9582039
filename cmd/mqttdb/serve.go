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
	"mqttdb/store"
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
	storage, err := store.Open(a.dir(), store.Options{MaxValue: db.MaxValue(int(c.MaxDocument)), Logger: a.log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, storage.Close()) }()
	logSize := min(int64(c.LogSize), store.MaxSize/2) // the rest is for checkpoints and garbage
	database, err := db.Open(storage, db.Options{MaxDocument: int(c.MaxDocument), LogAge: c.LogAge, LogSize: logSize, Logger: a.log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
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
	broker, err := c.transport(ctx, a, guard, topics, database)
	if err != nil {
		return err
	}
	archivers, err := c.startArchivers(a, database, broker)
	if err != nil {
		return err
	}
	engine := views.Start(database, views.Options{
		Workers: c.Workers, ScriptTimeout: time.Duration(c.ScriptTimeout) * time.Millisecond,
		ScriptMemory: int64(c.ScriptMemory), Logger: a.log,
	})
	vitals := vitals{a, broker, engine, archivers.Group, time.Now()}
	service := ops.New(database, engine, ops.Options{Status: vitals.status})
	api, err := mqttapi.Start(mqttapi.Options{
		DB: database, Ops: service, Views: engine, Topics: topics, Transport: broker,
		RetainDisable: c.RetainDisable, Logger: a.log,
	})
	if archivers.attach(api); err != nil {
		archivers.Stop()
		engine.Close()
		return err
	}
	greet(a, database, broker, guard.users != nil)
	web.start(a, database, service, vitals.ready)

	var background sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	background.Go(func() { database.Maintain(ctx) })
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

func (c *serveCmd) transport(ctx context.Context, a *app, guard *guard, topics transport.Topics, database *db.DB) (broker, error) {
	if c.Broker.URL == "" && len(c.Listen) == 0 {
		embed, err := brokerchoice.Embed(ctx, a.dir(), c.LocalBroker, a.log)
		switch {
		case err != nil:
			return nil, err
		case embed:
			c.Listen = []string{c.LocalBroker}
		default:
			c.Broker.URL = c.LocalBroker
		}
	}
	if c.Broker.URL != "" {
		if guard.users != nil {
			a.log.Warn("on an outside broker the users file does not apply to MQTT; the broker's own rules do")
		}
		options := c.Broker.options()
		options.ClientID = c.ClientID
		return external.New(external.Options{Broker: options, Topics: topics, DB: database, Logger: a.log})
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
