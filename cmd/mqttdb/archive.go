package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"mqttdb/archive"
	"mqttdb/archive/config"
)

type archiveCmd struct {
	Config string `required:"" placeholder:"FILE" help:"The archivers (YAML)."`
	Check  bool   `xor:"mode" env:"-" help:"Only validate the file."`
	DryRun bool   `xor:"mode" env:"-" help:"Print what each archiver would store for the payload on standard input."`
	Topic  string `env:"-" placeholder:"TOPIC" help:"The topic of that payload. By default one that each archiver reads."`

	Broker brokerFlags `embed:"" group:"Broker for the status, and for archivers that name none"`
}

// Run runs archivers without a database until ctx ends.
func (c *archiveCmd) Run(ctx context.Context, a *app) error {
	archivers, err := loadArchivers(a, c.Config)
	if err != nil {
		return err
	}
	opts := archive.Options{Logger: a.log, Name: a.Name, Home: c.Broker.options()}
	switch {
	case c.DryRun:
		return c.dryRun(a, archivers, opts)
	case c.Topic != "":
		return errors.New("--topic belongs to --dry-run")
	case c.Check:
		var names []string
		for _, archiver := range archivers.Archivers {
			names = append(names, archiver.Name)
		}
		fmt.Fprintf(a.stdout, "%s is valid. Its archivers: %s\n", c.Config, strings.Join(names, ", "))
		return nil
	}
	return archive.Run(ctx, archivers, opts)
}

func (c *archiveCmd) dryRun(a *app, archivers archive.Config, opts archive.Options) error {
	payload, err := io.ReadAll(a.stdin)
	if err != nil {
		return err
	}
	for _, archiver := range archivers.Archivers {
		text, err := archiver.Preview(opts, c.Topic, payload)
		if err != nil {
			text = "nothing is stored: " + err.Error()
		}
		fmt.Fprintf(a.stdout, "# %s\n%s\n", archiver.Name, strings.TrimSuffix(text, "\n"))
	}
	return nil
}

// loadArchivers reads the file at path, if one is given.
func loadArchivers(a *app, path string) (archivers archive.Config, err error) {
	var warnings []string
	if path != "" {
		archivers, warnings, err = config.Load(path)
	}
	for _, warning := range warnings {
		a.log.Warn(warning)
	}
	archivers.StateDir = cmp.Or(archivers.StateDir, filepath.Join(a.dir(), "archive"))
	return archivers, err
}
