package external

import (
	"context"
	"errors"
	"time"

	"mqttdb/db"
)

// resignAfter is how long a leader tries to reach the broker before it lets another node try.
const resignAfter = 10 * time.Second

var errDeposed = errors.New("this node no longer leads the cluster")

// Cluster is what a Client needs on a node of a cluster. All nodes use one session on the broker,
// and only the leader connects. So a standby has no will, and a new leader gets what the old one
// has not acknowledged.
type Cluster interface {
	// Lead waits until this node is known to lead. The term ends when it no longer does.
	Lead(ctx context.Context) (epoch int64, term context.Context, err error)
	Resign(epoch int64)
	// Overtake makes the views go on from the old leader's numbers.
	Overtake(ctx context.Context) error
}

// office is the leadership under which a connection is made. Outside a cluster its epoch is 0.
type office struct {
	epoch int64
	term  context.Context
	// fence makes a write of this connection fail once the epoch is over: by then the broker may have
	// given its command to the next leader, or newer ones.
	fence []db.Op
}

func (c *Client) awaitOffice(ctx context.Context) {
	if c.cluster == nil {
		return
	}
	if time.Since(c.lastServed) > resignAfter {
		c.cluster.Resign(c.office.epoch)
	}
	if epoch, term, err := c.cluster.Lead(ctx); err == nil && epoch != c.office.epoch {
		c.office = office{epoch, term, []db.Op{{Kind: db.Get, Table: receiptTable, Epoch: epoch}}}
		c.lastServed = time.Now()
	}
}

// takeOver returns once the database has all that earlier connections have written, on any node.
func (s *session) takeOver(ctx context.Context) error {
	if err := s.db.Do(ctx, db.Request{Ops: s.office.fence}).Err; err != nil || s.cluster == nil {
		return err
	}
	if err := s.cluster.Overtake(ctx); err != nil {
		return err
	}
	return s.db.Do(ctx, db.Request{}).Err // what the views have published may be waiting for a commit to end
}
