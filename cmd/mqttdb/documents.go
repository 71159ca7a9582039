package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"mqttdb/archive/sink"
	"mqttdb/client"
	"mqttdb/internal/console"
	"mqttdb/internal/jsondoc"
)

// documentFlags is the flags of a command whose reply holds a document.
type documentFlags struct {
	printFlags `embed:""`
	Reply      bool `env:"-" help:"Print the whole reply, with the rev that --if-unchanged-since takes."`
}

func (f documentFlags) send(ctx context.Context, a *app, requests ...client.Request) error {
	return f.talk(ctx, a, func(c *client.Client, out *console.Printer) error {
		for _, r := range requests {
			switch reply, err := c.Do(ctx, r); {
			case err != nil:
				return err
			case f.Reply:
				out.Value(jsondoc.Without(reply.JSON, `"token"`))
			case reply.Get("doc").Exists():
				out.Value(reply.Get("doc").Raw)
			}
		}
		return nil
	})
}

type getCmd struct {
	IDs           []string `arg:"" name:"id" help:"The documents. Put -- before an id that starts with a dash."`
	documentFlags `embed:""`
}

func (c *getCmd) Run(ctx context.Context, a *app) error {
	var requests []client.Request
	for _, id := range c.IDs {
		requests = append(requests, client.Op("get").Text("id", id))
	}
	return c.send(ctx, a, requests...)
}

type conditionFlags struct {
	IfRev            *revision `env:"-" placeholder:"N" help:"Only if the document has this _rev; -1 if it must not exist."`
	IfUnchangedSince *uint64   `env:"-" placeholder:"REV" help:"Only if it was last written at or before this rev of the database."`
}

func (f conditionFlags) request(op, id string) client.Request {
	r := client.Op(op).Text("id", id)
	if f.IfRev != nil {
		r = r.JSON("ifRev", strconv.FormatInt(int64(*f.IfRev), 10))
	}
	if f.IfUnchangedSince != nil {
		r = r.Number("ifUnchangedSince", *f.IfUnchangedSince)
	}
	return r
}

// revision is a number that may be -1, which kong would take for a flag.
type revision int64

func (r *revision) Decode(ctx *kong.DecodeContext) error {
	n, err := strconv.ParseInt(ctx.Scan.Pop().String(), 10, 64)
	if *r = revision(n); err != nil {
		return errors.New("expected a whole number")
	}
	return nil
}

type writeFlags struct {
	conditionFlags `embed:""`
	TTL            string `env:"-" placeholder:"TIME" help:"Delete the document after this long: seconds, or a time such as 5m or 30d."`
	documentFlags  `embed:""`
}

func (f writeFlags) write(ctx context.Context, a *app, r client.Request) error {
	if f.TTL != "" {
		if strings.Trim(f.TTL, "0123456789.") == "" {
			f.TTL += "s"
		}
		ttl, err := sink.ParseDuration(f.TTL)
		if err != nil {
			return fmt.Errorf("--ttl: %w", err)
		}
		r = r.JSON("ttl", strconv.FormatFloat(ttl.Seconds(), 'f', -1, 64))
	}
	return f.send(ctx, a, r.Once())
}

// writeCmd is set and extend.
type writeCmd struct {
	ID         string `arg:"" help:"The document. Put -- before an id that starts with a dash."`
	Object     string `arg:"" name:"json" default:"-" help:"A JSON object or the name of a file. By default standard input."`
	writeFlags `embed:""`
}

func (c *writeCmd) Run(ctx context.Context, a *app, line *kong.Context) error {
	doc, err := a.object(ctx, c.Object)
	if err != nil {
		return err
	}
	return c.write(ctx, a, c.request(line.Selected().Name, c.ID).JSON("doc", doc))
}

type propCmd struct {
	ID         string   `arg:"" help:"The document."`
	Method     string   `arg:"" enum:"set,create,del,inc,push" help:"set, create, del, inc or push."`
	Path       propPath `arg:"" help:"The property, such as state.level."`
	Value      *string  `arg:"" optional:"" help:"JSON, such as -5, true or '\"12\"'. Any other word is a string."`
	File       string   `env:"-" placeholder:"FILE" help:"Read the value, as JSON, from this file; - is standard input."`
	writeFlags `embed:""`
}

// propPath keeps kong from taking a negative number after it for a flag.
type propPath string

func (p *propPath) Decode(ctx *kong.DecodeContext) error {
	path, err := ctx.Scan.PopValue("path")
	*p = propPath(path.String())
	if next := ctx.Scan.Peek(); regexp.MustCompile(`^-[0-9.]`).MatchString(next.String()) {
		ctx.Scan.PushTyped(ctx.Scan.Pop().Value, kong.PositionalArgumentToken)
	}
	return err
}

func (c *propCmd) Run(ctx context.Context, a *app) (err error) {
	r := c.request("prop", c.ID).Text("method", c.Method).Text("prop", string(c.Path))
	var value string
	switch {
	case c.Method == "del" && (c.Value != nil || c.File != ""):
		return errors.New("del takes no value")
	case c.Method == "del":
		return c.write(ctx, a, r)
	case (c.Value != nil) == (c.File != ""):
		return fmt.Errorf("%s needs either a value or --file", c.Method)
	case c.File != "":
		value, err = a.readJSON(ctx, c.File)
	default:
		// What starts like JSON and is none is likelier a slip than a string.
		if value, err = jsondoc.Normalize([]byte(*c.Value)); err != nil && strings.IndexAny(*c.Value, `{["`) != 0 {
			return c.write(ctx, a, r.Text("val", *c.Value))
		}
	}
	if err != nil {
		return err
	}
	return c.write(ctx, a, r.JSON("val", value))
}

type delCmd struct {
	IDs            []string `arg:"" name:"id" help:"The documents; all or none are deleted. Put -- before an id that starts with a dash."`
	conditionFlags `embed:""`
	documentFlags  `embed:""`
}

func (c *delCmd) Run(ctx context.Context, a *app) error {
	var deletions []client.Request
	for _, id := range c.IDs {
		deletions = append(deletions, c.request("delete", id))
	}
	if len(deletions) == 1 {
		return c.send(ctx, a, deletions[0].Once())
	}
	return c.send(ctx, a, client.Batch(deletions...).Once())
}
