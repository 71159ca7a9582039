package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mqttdb/internal/console"
	"mqttdb/internal/durable"
	"mqttdb/transfer"
)

type fileFlags struct {
	Format string      `env:"-" enum:",jsonl,json,csv" default:"" placeholder:"NAME" help:"jsonl, json (one array) or csv. By default the ending of the file's name decides, or else it is jsonl."`
	ID     string      `env:"-" default:"_id" help:"The member or column that holds the id."`
	Prefix string      `env:"-" placeholder:"TEXT" help:"What the ids start with in the database, and not in the file."`
	Server clientFlags `embed:""`
}

func (f fileFlags) options(path string, progress *console.Progress) transfer.Options {
	return transfer.Options{Format: cmp.Or(transfer.Format(f.Format), transfer.FormatOf(path)), ID: f.ID, Prefix: f.Prefix, Progress: progress.Show}
}

type importCmd struct {
	File      string `arg:"" default:"-" help:"The file. By default standard input."`
	Decimal   string `env:"-" enum:",point,comma" default:"" placeholder:"MARK" help:"point or comma: the decimal mark of a CSV file whose numbers do not tell."`
	DryRun    bool   `env:"-" help:"Only check the file."`
	fileFlags `embed:""`
}

func (c *importCmd) Run(ctx context.Context, a *app) error {
	file, err := a.open(ctx, c.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	server, err := c.Server.dial(ctx, a)
	if err != nil {
		return err
	}
	defer server.Close()
	progress := console.NewProgress(a.stderr)
	opts := c.options(c.File, progress)
	opts.Decimal = map[string]byte{"point": '.', "comma": ','}[c.Decimal]
	count, err := transfer.Import(ctx, server, file, opts, c.DryRun)
	switch progress.Clear(); {
	case err != nil:
		return fmt.Errorf("%s: %w", describeInput(c.File), err)
	case c.DryRun:
		a.say("%s can be imported.", documents(count))
	default:
		a.say("Imported %s.", documents(count))
	}
	return nil
}

func documents(count int) string {
	if count == 1 {
		return "1 document"
	}
	return fmt.Sprint(count, " documents")
}

type exportCmd struct {
	File      string `arg:"" default:"-" help:"The file. By default standard output."`
	Filter    string `env:"-" help:"Only the documents whose id matches this MQTT wildcard."`
	fileFlags `embed:""`
}

func (c *exportCmd) Run(ctx context.Context, a *app) error {
	if c.Format == "" && strings.EqualFold(filepath.Ext(c.File), ".tsv") {
		return errors.New("an export has commas between its cells, not tabs; name the file .csv")
	}
	server, err := c.Server.dial(ctx, a)
	if err != nil {
		return err
	}
	progress := console.NewProgress(a.stderr)
	if c.File == "-" && console.IsTerminal(a.stdout) {
		progress = console.NewProgress(io.Discard)
	}
	export, err := transfer.Fetch(ctx, server, c.Filter, c.options(c.File, progress))
	if server.Close(); err == nil {
		defer export.Close()
		err = a.create(c.File, func(w io.Writer) error { return export.Write(ctx, w) })
	}
	switch progress.Clear(); {
	case err != nil:
		return err
	case export.FirstRev != export.Rev:
		a.say("Exported %s while the database went from rev %d to %d. Only an administrator gets one state.",
			documents(export.Count), export.FirstRev, export.Rev)
	case c.File != "-":
		a.say("Exported %s at rev %d to %s.", documents(export.Count), export.Rev, c.File)
	}
	return nil
}

// create writes a file whole or not at all, or to standard output for "-".
func (a *app) create(path string, fill func(io.Writer) error) error {
	if path == "-" && console.IsTerminal(a.stdout) {
		return fill(console.Guard(a.stdout))
	} else if path == "-" {
		return fill(a.stdout)
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular(): // a device or a pipe must not be replaced
		return fmt.Errorf("%s is no regular file; - stands for standard output", path)
	default:
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	// A name of its own keeps two runs that overlap from writing into one file.
	own := path + "." + rand.Text()[:8]
	if err := durable.Write(own, fill); err != nil {
		return err
	}
	if err := os.Rename(own, path); err != nil {
		return errors.Join(err, os.Remove(own))
	}
	return durable.SyncDir(filepath.Dir(path))
}
