package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/store"
)

const (
	leaseSeconds = 3 // how long a node that has died still counts
	beatEvery    = 500 * time.Millisecond
	nameWait     = 3 * leaseSeconds * time.Second // for the lease of an earlier run to end
)

// Status describes the cluster as of this node's last heartbeat.
type Status struct {
	Node   string `json:"node"`
	Leader string `json:"leader"`
	Quorum bool   `json:"quorum"`
	Nodes  []Node `json:"nodes"`
	Holds  []Hold `json:"holds,omitempty"`
	// Bytes is how much of its Quota etcd uses.
	Bytes int64 `json:"bytes"`
	Quota int64 `json:"quota"`
}

// Node is a running node, as it describes itself.
type Node struct {
	Name   string `json:"name"`
	Rev    uint64 `json:"rev"`
	Lag    uint64 `json:"lag"` // changes that it has yet to take in
	Leader bool   `json:"leader"`
	Broker string `json:"broker,omitempty"`
	// ClientID names its session on an outside broker, unless that is the default.
	ClientID string `json:"clientId,omitempty"`
}

// Status returns the state of the cluster, without asking etcd.
func (s *Store) Status() Status {
	s.standing.mu.Lock()
	defer s.standing.mu.Unlock()
	status := s.standing.status
	status.Node, status.Quorum = s.opts.Node, s.standing.reachable
	status.Bytes, status.Quota = s.usage.used.Load(), s.Quota()
	return status
}

// Report names the source of this node's Rev and Lag.
func (s *Store) Report(progress func() (rev, lag uint64)) { s.progress.Store(&progress) }

func (s *Store) join() error {
	if err := s.checkFormat(); err != nil {
		return err
	}
	for began := time.Now(); ; {
		err := s.beat()
		if err == nil || errors.Is(err, store.ErrNoRoom) { // a full etcd still serves reads
			break
		} else if time.Since(began) > nameWait || !s.pause(beatEvery/2, nil) {
			return err
		}
	}
	for _, n := range s.Status().Nodes {
		switch {
		case n.Broker == "" || s.opts.Broker == "":
		case n.Broker != s.opts.Broker:
			return fmt.Errorf("the node %s serves an %s broker; give all nodes --listen, or all the same --url", n.Name, n.Broker)
		case n.ClientID != s.opts.ClientID: // a standby's own session would collect the commands that the leader runs
			return fmt.Errorf("the node %s has another --client-id; give all nodes the same one or none, as they take turns on one session", n.Name)
		}
	}
	return nil
}

func (s *Store) heartbeat() {
	for lastFailure := ""; s.pause(beatEvery, s.standing.due); {
		if reachable, _ := s.Reachable(); !reachable {
			if s.probe() != nil {
				continue
			}
			s.standing.setReachable(true)
			s.log.Info("the quorum is back")
		}
		if err := s.beat(); err == nil {
			lastFailure = ""
		} else if !errors.Is(err, store.ErrUnreachable) && err.Error() != lastFailure {
			lastFailure = err.Error()
			s.log.Error("this node cannot take its place in the cluster", "reason", err)
		}
	}
}

// beat keeps this node's lease and record, learns of the others, and takes the lead if it is free.
func (s *Store) beat() error {
	leaseErr := s.renewLease()
	leaderless, err := s.survey()
	if err = errors.Join(leaseErr, err); err != nil || !leaderless || time.Since(s.resignedAt) < 2*beatEvery {
		return err
	}
	key := s.prefix + leaderKey
	if _, err := s.txn(absent(key), clientv3.OpPut(key, s.opts.Node, clientv3.WithLease(s.lease))); err != nil {
		return err
	}
	_, err = s.survey()
	return err
}

func (s *Store) renewLease() error {
	return explain(s.try(func(ctx context.Context) (err error) {
		if _, _, resigned := s.standing.current(); s.lease != 0 && resigned {
			if _, err = s.client.Revoke(ctx, s.lease); err == nil {
				s.lease, s.resignedAt = 0, time.Now()
			}
		} else if s.lease != 0 {
			_, err = s.client.KeepAliveOnce(ctx, s.lease)
		}
		if s.lease != 0 && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		s.lease = 0
		granted, err := s.client.Grant(ctx, leaseSeconds)
		if err == nil {
			s.lease = granted.ID
		}
		return err
	}))
}

// survey reads the state of the cluster, and corrects this node's record in it.
func (s *Store) survey() (leaderless bool, err error) {
	epoch, _, _ := s.standing.current()
	r, err := s.read(clientv3.OpGet(s.prefix+leaderKey), clientv3.OpGet(s.prefix+tailKey), s.getNodes(), s.getHolds())
	if err != nil {
		return false, err
	}
	leader := r[0]
	s.standing.check(epoch, leader)
	if len(leader.Kvs) > 0 && leader.Kvs[0].Lease == int64(s.lease) && s.standing.lead(leader.Kvs[0].CreateRevision) {
		s.log.Info("this node leads the cluster", "node", s.opts.Node)
	}
	s.watched.hear(valueOf(r[1]))
	holds, _ := s.holdsOf(r[3], r[2]) // the leader's upkeep reports one that cannot be read
	return len(leader.Kvs) == 0, s.register(valueOf(leader), r[2], holds)
}

// register notes the nodes and their holds, and stores this one's record unless it is among them as it is.
func (s *Store) register(leader string, records *pb.RangeResponse, holds []Hold) error {
	self := Node{Name: s.opts.Node, Broker: s.opts.Broker, ClientID: s.opts.ClientID, Leader: leader == s.opts.Node}
	if progress := s.progress.Load(); progress != nil {
		self.Rev, self.Lag = (*progress)()
	}
	record, _ := json.Marshal(self) // plain data
	key := s.prefix + nodePrefix + self.Name
	nodes, condition, stored := []Node{self}, absent(key), false
	for _, kv := range records.Kvs {
		var node Node
		if string(kv.Key) == key {
			stored = kv.Lease == int64(s.lease) && string(kv.Value) == string(record)
			condition[0] = clientv3.Compare(clientv3.LeaseValue(key), "=", s.lease)
		} else if json.Unmarshal(kv.Value, &node) == nil {
			node.Leader = node.Name == leader
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	s.standing.mu.Lock()
	s.standing.status = Status{Leader: leader, Nodes: nodes, Holds: holds}
	s.standing.mu.Unlock()
	if stored || s.lease == 0 {
		return nil
	}
	r, err := s.txn(condition, clientv3.OpPut(key, string(record), clientv3.WithLease(s.lease)))
	if err == nil && !r.Succeeded {
		return fmt.Errorf("%w: a running node has the name %s; give each its own --node", store.ErrInUse, self.Name)
	}
	return err
}
