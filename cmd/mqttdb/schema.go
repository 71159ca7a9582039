package main

import (
	"context"
	"errors"

	"github.com/tidwall/gjson"

	"mqttdb/client"
	"mqttdb/internal/console"
	"mqttdb/internal/fault"
)

type schemaCmd struct {
	ID         *string `arg:"" optional:"" help:"The schema to show. Without one, all are listed."`
	Schema     *string `arg:"" optional:"" help:"Store it: a JSON Schema, the name of a file, or - for standard input."`
	Filter     string  `env:"-" help:"The ids that it applies to, as an MQTT wildcard."`
	Delete     bool    `env:"-" help:"Delete it."`
	printFlags `embed:""`
}

// Validate is called by kong.
func (c *schemaCmd) Validate() error {
	switch {
	case c.Delete && (c.ID == nil || c.Schema != nil):
		return errors.New("--delete takes the id of a schema, and nothing else")
	case (c.Filter != "") != (c.Schema != nil):
		return errors.New("storing a schema needs its id, the schema and --filter ('#' for every document)")
	}
	return nil
}

func (c *schemaCmd) Run(ctx context.Context, a *app) error {
	change := client.Op("schema").JSON("schema", "null")
	if c.Schema != nil {
		schema, err := a.object(ctx, *c.Schema)
		if err != nil {
			return err
		} else if schema == "null" { // which would delete
			return errors.New("null is no schema")
		}
		change = client.Op("schema").Text("filter", c.Filter).JSON("schema", schema)
	}
	return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error {
		switch {
		case c.ID == nil:
			return listSchemas(ctx, server, out)
		case c.Delete || c.Schema != nil:
			_, err := server.Do(ctx, change.Text("id", *c.ID))
			return err
		}
		schema, err := readSchema(ctx, server, *c.ID)
		if err == nil {
			out.Value(schema)
		}
		return err
	})
}

func readSchema(ctx context.Context, server *client.Client, id string) (string, error) {
	reply, err := server.Do(ctx, client.Op("schema").Text("id", id))
	return client.Request{}.Text("id", id).JSON("filter", reply.Get("filter").Raw).JSON("schema", reply.Get("schema").Raw).String(), err
}

func listSchemas(ctx context.Context, server *client.Client, out *console.Printer) error {
	status, err := server.Do(ctx, client.Op("status"))
	if err != nil {
		return err
	} else if !status.Get("schemas").Exists() {
		return fault.New(fault.Forbidden, "only an administrator may read schemas")
	}
	var schemas []gjson.Result
	for _, id := range status.Get("schemas").Array() {
		schema, err := readSchema(ctx, server, id.Str)
		if err != nil {
			return err
		}
		schemas = append(schemas, gjson.Parse(schema))
	}
	out.Table(schemas)
	return nil
}
