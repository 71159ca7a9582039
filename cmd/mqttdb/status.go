package main

import (
	"context"

	"mqttdb/client"
	"mqttdb/internal/console"
	"mqttdb/internal/jsondoc"
)

type statusCmd struct {
	printFlags `embed:""`
}

func (c *statusCmd) Run(ctx context.Context, a *app) error {
	return c.talk(ctx, a, func(server *client.Client, out *console.Printer) error {
		status, err := server.Do(ctx, client.Op("status"))
		if err == nil {
			out.Report(jsondoc.Without(status.JSON, `"ok"`, `"token"`))
		}
		return err
	})
}
