package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"mqttdb/client"
	"mqttdb/internal/console"
	"mqttdb/internal/fault"
)

// scripts are a map and a reduce, each as the command line gives it.
type scripts struct{ mapper, reducer, filter string }

// isScriptFile tells map.js, or a misspelt name, from a script that happens to end so.
func isScriptFile(arg string) bool {
	_, err := os.Stat(arg)
	return arg == "-" || strings.HasSuffix(strings.ToLower(arg), ".js") && (err == nil || !strings.ContainsAny(arg, "(;=\n"))
}

// addTo adds the members of a query to r.
func (s scripts) addTo(ctx context.Context, a *app, r client.Request) (client.Request, error) {
	for _, member := range [][2]string{{"map", s.mapper}, {"reduce", s.reducer}} {
		name, script := member[0], member[1]
		if isScriptFile(script) {
			text, err := a.readText(ctx, script)
			if err != nil {
				return r, err
			}
			script = string(text)
		}
		if script != "" || name == "map" {
			r = r.Text(name, script)
		}
	}
	if s.filter != "" {
		r = r.Text("filter", s.filter)
	}
	return r, nil
}

// locate words a script's failure with its place, if at describes it, and returns err otherwise.
func (s scripts) locate(err error, at gjson.Result) error {
	var place []string
	name := at.Get("script").Str
	if arg := map[string]string{"map": s.mapper, "reduce": s.reducer}[name]; isScriptFile(arg) {
		place = append(place, describeInput(arg))
	} else if name != "" {
		place = append(place, name)
	}
	for _, part := range []string{"line", "column", "document"} {
		if value := at.Get(part); value.Exists() {
			place = append(place, part+" "+value.String())
		}
	}
	if place == nil {
		return err
	}
	return fault.New(fault.Script, "%s: %s", strings.Join(place, ", "), at.Get("message").Str)
}

type queryCmd struct {
	Map        string `arg:"" help:"A script such as 'emit(this._id)', or a .js file."`
	Reduce     string `arg:"" optional:"" help:"A script, a .js file, _count, _sum or _stats."`
	Filter     string `env:"-" help:"Only the documents whose id matches this MQTT wildcard."`
	printFlags `embed:""`
}

func (c *queryCmd) Run(ctx context.Context, a *app) error {
	s := scripts{c.Map, c.Reduce, c.Filter}
	r, err := s.addTo(ctx, a, client.Op("query").JSON("locate", "true"))
	if err != nil {
		return err
	}
	return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error {
		reply, err := server.Do(ctx, r)
		if err != nil {
			return s.locate(err, reply.Get("at"))
		}
		if result := reply.Get("result"); !result.IsArray() || out.Readable {
			out.Value(result.Raw)
			return nil
		}
		for row := range reply.Items("result") {
			out.Value(row)
		}
		return nil
	})
}

type viewCmd struct {
	ID         *string `arg:"" optional:"" help:"The view to show. Without one, all are listed."`
	Map        *string `arg:"" optional:"" help:"Define it, with a script such as 'emit(this._id)' or a .js file,"`
	Reduce     string  `arg:"" optional:"" help:"and a script, a .js file, _count, _sum or _stats."`
	Filter     string  `env:"-" help:"Define it over the documents whose id matches this MQTT wildcard."`
	Query      bool    `env:"-" xor:"action" help:"Show its scripts and filter."`
	Delete     bool    `env:"-" xor:"action" help:"Delete it."`
	printFlags `embed:""`
}

// Validate is called by kong.
func (c *viewCmd) Validate() error {
	switch {
	case (c.Query || c.Delete) && (c.ID == nil || c.Map != nil):
		return errors.New("--query and --delete take the id of a view, and no script")
	case c.Filter != "" && c.Map == nil:
		return errors.New("--filter belongs to a definition, which needs an id and a script")
	}
	return nil
}

func (c *viewCmd) Run(ctx context.Context, a *app) error {
	if c.ID == nil || c.Query {
		return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error { return c.describe(ctx, server, out) })
	}
	var s scripts
	r := client.Op("view")
	if c.Delete {
		r = client.Op("define").JSON("query", "null")
	} else if c.Map != nil {
		s = scripts{*c.Map, c.Reduce, c.Filter}
		query, err := s.addTo(ctx, a, client.Request{})
		if err != nil {
			return err
		}
		r = client.Op("define").Object("query", query)
	}
	return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error {
		reply, err := server.Do(ctx, r.Text("id", *c.ID))
		if err != nil || c.Delete {
			return err
		}
		view := reply.Get("view")
		failure := view.Get("error")
		if !failure.Exists() {
			out.Value(view.Raw)
			return nil
		}
		status, _ := viewStatus(ctx, server, *c.ID) // it only adds the place
		return fmt.Errorf("the view %s is stored, but fails: %w", *c.ID, s.locate(fault.New(fault.Script, "%s", failure.String()), status.Get("error")))
	})
}

// describe lists the views, or prints the query of one.
func (c *viewCmd) describe(ctx context.Context, server *client.Client, out *console.Printer) error {
	if c.ID == nil {
		status, err := server.Do(ctx, client.Op("status"))
		out.Table(status.Get("views").Array())
		return err
	}
	status, err := viewStatus(ctx, server, *c.ID)
	if err != nil {
		return err
	}
	if !status.Get("query").Exists() {
		return fault.New(fault.Forbidden, "only an administrator may read the scripts of a view")
	}
	out.Value(status.Get("query").Raw)
	return nil
}

func viewStatus(ctx context.Context, server *client.Client, id string) (gjson.Result, error) {
	status, err := server.Do(ctx, client.Op("status"))
	if err != nil {
		return gjson.Result{}, err
	}
	for _, view := range status.Get("views").Array() {
		if view.Get("id").Str == id {
			return view, nil
		}
	}
	return gjson.Result{}, fault.New(fault.NotFound, "there is no view %s", id)
}
