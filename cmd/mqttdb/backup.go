package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"mqttdb/backup"
	"mqttdb/db"
	"mqttdb/internal/console"
	"mqttdb/store"
	"mqttdb/store/etcd"
)

type backupCmd struct {
	File   string      `arg:"" help:"The file to write, or - for standard output."`
	Server clientFlags `embed:""`
}

func (c *backupCmd) Run(ctx context.Context, a *app) error {
	server, err := c.Server.dial(ctx, a)
	if err != nil {
		return err
	}
	defer server.Close()
	progress := console.NewProgress(a.stderr)
	var header backup.Header
	err = a.create(c.File, func(w io.Writer) (err error) {
		header, err = backup.Write(ctx, server, a.Name, w, func(done, total int) { progress.Show("Copying", done, total) })
		return err
	})
	if progress.Clear(); err == nil && c.File != "-" {
		a.say("Backed up %s at rev %d to %s.", a.Name, header.Rev, c.File)
	}
	return err
}

type restoreCmd struct {
	File   string `arg:"" help:"The backup, or - for standard input."`
	DryRun bool   `env:"-" help:"Only verify the file."`

	Cluster etcdFlags `embed:"" group:"Cluster"`
}

func (c *restoreCmd) Run(ctx context.Context, a *app) error {
	file, err := a.open(ctx, c.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	saved, err := backup.Read(file)
	if err != nil {
		return fmt.Errorf("%s: %w", describeInput(c.File), err)
	}
	origin := fmt.Sprintf("%s at rev %d, of %s", saved.Name, saved.Rev, saved.Time.Format(time.RFC3339))
	if c.DryRun {
		a.say("This is a sound backup of %s.", origin)
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var storage storage
	place, advice := a.dir(), "move that folder away, or choose another --data-dir or --name"
	if c.Cluster.inCluster() {
		place, advice = "etcd", "choose another --name, or delete it as docs/cluster.md says"
		storage, err = etcd.Open(ctx, c.Cluster.options(a, "restore", saved.Largest))
	} else {
		storage, err = store.Open(a.dir(), store.Options{MaxValue: db.MaxValue(saved.Largest), Logger: a.log})
	}
	if err == nil {
		err = errors.Join(saved.Restore(storage), storage.Close())
	}
	if errors.Is(err, backup.ErrNotNew) || errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%s holds a database already; %s", place, advice)
	} else if err == nil {
		a.say("Restored %s, as %s: %s in %s.", origin, a.Name, documents(saved.Documents), place)
	}
	return err
}

type checkCmd struct {
	Style   styleFlags `embed:""`
	Cluster etcdFlags  `embed:"" group:"Cluster"`
}

func (c *checkCmd) open(ctx context.Context, a *app) (_ storage, place string, err error) {
	if c.Cluster.inCluster() {
		cluster, err := etcd.Visit(ctx, c.Cluster.options(a, "", 0))
		return cluster, "etcd", err
	}
	if !store.Exists(a.dir()) {
		return nil, "", fmt.Errorf("there is no database in %s; check --data-dir and --name, or give a cluster's --etcd", a.dir())
	}
	folder, err := store.Open(a.dir(), store.Options{Logger: a.log})
	return folder, a.dir(), err
}

func (c *checkCmd) Run(ctx context.Context, a *app) (err error) {
	storage, place, err := c.open(ctx, a)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, storage.Close()) }()
	report, err := backup.Check(storage)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	a.say("The database in %s is sound.", place)
	text, _ := json.Marshal(report) // plain data
	out := c.Style.printer(a)
	out.Report(string(text))
	return out.Flush()
}
