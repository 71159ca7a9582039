package archive

import (
	"context"
	"time"

	"mqttdb/internal/mqttconn"
)

const statusInterval = 500 * time.Millisecond

// announce tells of each status at once and after it has changed, up to the one when ctx ends.
func (g *Group) announce(ctx context.Context, tell func(Status)) {
	last := make([]Status, len(g.pipelines))
	tellChanges := func() {
		for i, status := range g.Statuses() {
			if status != last[i] {
				last[i] = status
				tell(status)
			}
		}
	}
	tellChanges()
	every(ctx, statusInterval, tellChanges)
	tellChanges()
}

// announceOn keeps the statuses retained on a broker, for archivers that run without a server.
func (g *Group) announceOn(ctx context.Context, broker *mqttconn.Broker, opts Options) {
	broker.Stay(ctx, mqttconn.Hooks{
		Lost: func(err error) { opts.Logger.Warn("the status cannot be published", "error", err) },
		Serve: func(conn *mqttconn.Conn) error {
			connected, cancel := context.WithCancel(ctx)
			defer cancel()
			go func() {
				select {
				case <-conn.Done():
					cancel()
				case <-connected.Done():
				}
			}()
			g.announce(connected, func(status Status) {
				topic := database(opts.Name).statusPrefix() + status.Name
				// The last status goes out after ctx has ended. If this fails, so has the connection,
				// and the next one starts with every status.
				_ = conn.Publish(context.WithoutCancel(ctx), mqttconn.Message{Topic: topic, Payload: status.JSON(), Retain: true})
			})
			return nil
		},
	})
}
