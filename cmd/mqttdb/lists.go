package main

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/tidwall/gjson"

	"mqttdb/client"
	"mqttdb/internal/console"
	"mqttdb/internal/jsondoc"
)

type listFlags struct {
	Limit      uint64 `env:"-" placeholder:"N" help:"Stop after this many."`
	printFlags `embed:""`
}

func (f listFlags) paged(r client.Request) client.Request {
	if f.Limit == 0 {
		return r.Number("limit", client.PageLimit)
	}
	return r.Number("limit", min(f.Limit, client.PageLimit))
}

// print writes a line for each item of the pages, up to the limit.
func (f listFlags) print(out *console.Printer, pages iter.Seq2[client.Reply, error], list string, line func(item string) string) error {
	var count uint64
	for page, err := range pages {
		if err != nil {
			return err
		}
		for item := range page.Items(list) {
			out.Line(line(item))
			if count++; count == f.Limit {
				return nil
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (f listFlags) printChanges(out *console.Printer, pages iter.Seq2[client.Reply, error]) error {
	return f.print(out, pages, "changes", func(item string) string {
		if !out.Readable {
			return item
		}
		change, body := gjson.Parse(item).Map(), "deleted"
		if doc := change["doc"]; doc.IsObject() {
			body = jsondoc.Without(doc.Raw, `"_id"`)
		}
		return fmt.Sprintf("%s  rev %s  %s  %s", change["time"].Time().Local().Format(time.DateTime), change["rev"].Raw, change["id"].Str, body)
	})
}

type listCmd struct {
	Filter    string `arg:"" default:"#" help:"An MQTT wildcard over ids, such as 'hall/#'."`
	IDs       bool   `name:"ids" env:"-" help:"Print only the ids, one a line."`
	listFlags `embed:""`
}

func (c *listCmd) Run(ctx context.Context, a *app) error {
	return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error {
		pages := server.Pages(ctx, c.paged(client.Op("list").Text("filter", c.Filter)), "after")
		return c.print(out, pages, "docs", func(doc string) string {
			switch {
			case c.IDs:
				return gjson.Get(doc, "_id").Str
			case out.Readable:
				return fmt.Sprintf("%-24s  %s", gjson.Get(doc, "_id").Str, jsondoc.Without(doc, `"_id"`))
			}
			return doc
		})
	})
}

type historyCmd struct {
	ID        string `arg:"" help:"The document."`
	listFlags `embed:""`
}

func (c *historyCmd) Run(ctx context.Context, a *app) error {
	return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error {
		return c.printChanges(out, server.Pages(ctx, c.paged(client.Op("history").Text("id", c.ID)), "from"))
	})
}

type watchCmd struct {
	Filter    string  `arg:"" default:"#" help:"An MQTT wildcard over ids, such as 'hall/#'."`
	Since     *uint64 `env:"-" placeholder:"REV" help:"Start after this rev of the database. By default now."`
	listFlags `embed:""`
}

func (c *watchCmd) Run(ctx context.Context, a *app) error {
	return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error {
		if c.Since == nil {
			now, err := server.Do(ctx, client.Batch())
			if err != nil {
				return err
			}
			c.Since = new(now.Rev())
			a.say("Watching %s after rev %d.", c.Filter, *c.Since)
		}
		return c.printChanges(out, server.Watch(ctx, c.Filter, *c.Since))
	})
}
