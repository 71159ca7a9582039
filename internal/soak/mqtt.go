package soak

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	paho "github.com/eclipse/paho.mqtt.golang"
)

const prefix = "$db/"

var errLost = errors.New("the connection is lost")

var connections atomic.Int64

// connection is one clean MQTT session. It does not reconnect, so nothing is ever sent again unasked.
type connection struct {
	paho.Client
	alive context.Context
	close func()
}

// connect subscribes to the filters at QoS 0. Topics leave out the prefix.
func connect(ctx context.Context, addr string, receive func(topic string, m paho.Message), filters ...string) (*connection, error) {
	alive, lose := context.WithCancel(context.Background())
	client := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + addr).
		SetClientID(fmt.Sprint("soak-", connections.Add(1))).SetProtocolVersion(4).SetAutoReconnect(false).SetKeepAlive(0).
		SetConnectionLostHandler(func(paho.Client, error) { lose() }).
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) { receive(m.Topic()[len(prefix):], m) }))
	c := &connection{client, alive, func() { lose(); client.Disconnect(0) }}
	err := c.await(context.WithoutCancel(ctx), client.Connect())
	for _, filter := range filters {
		if err == nil {
			err = c.await(ctx, client.Subscribe(prefix+filter, 0, nil))
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.alive.Done():
		return errLost
	case <-ctx.Done():
		return ctx.Err()
	}
}

// redialer connects when there is no connection.
type redialer struct {
	addr    string
	receive func(string, paho.Message)
	filters []string
	current *connection
}

func (r *redialer) get(ctx context.Context) (c *connection, err error) {
	if r.current == nil || r.current.alive.Err() != nil {
		r.current, err = connect(ctx, r.addr, r.receive, r.filters...)
	}
	return r.current, err
}

func (r *redialer) close() {
	if r.current != nil {
		r.current.close()
	}
}
