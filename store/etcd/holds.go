package etcd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/store"
)

// Hold says that the log after Rev is kept for an archiver, the one on its node that is furthest behind.
type Hold struct {
	Node     string `json:"node"`
	Archiver string `json:"archiver"`
	Rev      uint64 `json:"rev"`
	Running  bool   `json:"running"` // whether the node is
}

func (s *Store) getHolds() clientv3.Op {
	return clientv3.OpGet(s.prefix+holdPrefix, clientv3.WithPrefix())
}

func (s *Store) getNodes() clientv3.Op {
	return clientv3.OpGet(s.prefix+nodePrefix, clientv3.WithPrefix())
}

// holdsOf takes the answers to getHolds and getNodes. After an error it returns the holds that it could read.
func (s *Store) holdsOf(stored, nodes *pb.RangeResponse) (holds []Hold, err error) {
	for _, kv := range stored.Kvs {
		var h store.Hold
		if cause := json.Unmarshal(kv.Value, &h); cause != nil {
			err = fmt.Errorf("reading %s in etcd: %w", kv.Key, cause)
			continue
		}
		node := strings.TrimPrefix(string(kv.Key), s.prefix+holdPrefix)
		running := slices.ContainsFunc(nodes.Kvs, func(n *mvccpb.KeyValue) bool { return string(n.Key) == s.prefix+nodePrefix+node })
		holds = append(holds, Hold{node, h.Name, h.Rev, running})
	}
	return holds, err
}

func (s *Store) readHolds() ([]Hold, error) {
	r, err := s.read(s.getHolds(), s.getNodes())
	if err != nil {
		return nil, err
	}
	return s.holdsOf(r[0], r[1])
}

// SetHold implements store.Shared. It compares with what etcd had at the last heartbeat,
// so a node that was released while it was cut off gets its hold back.
func (s *Store) SetHold(h store.Hold) error {
	var stored store.Hold
	for _, known := range s.Status().Holds {
		if known.Node == s.opts.Node {
			stored = store.Hold{Name: known.Archiver, Rev: known.Rev}
		}
	}
	if stored == h {
		return nil
	}
	key := s.prefix + holdPrefix + s.opts.Node
	op := clientv3.OpDelete(key)
	if h.Name != "" {
		value, _ := json.Marshal(h) // plain data
		op = clientv3.OpPut(key, string(value))
	}
	_, err := s.txn(nil, op)
	return err
}

// Holds implements store.Shared.
func (s *Store) Holds() (others []store.Hold, err error) {
	holds, err := s.readHolds()
	for _, h := range holds {
		if h.Node != s.opts.Node {
			others = append(others, store.Hold{Name: h.Archiver + " on the node " + h.Node, Rev: h.Rev})
		}
	}
	return others, err
}

// Release ends the hold of a node that is not running, and returns it.
func (s *Store) Release(node string) (Hold, error) {
	holds, err := s.readHolds()
	if err != nil {
		return Hold{}, err
	}
	var others []string
	for _, h := range holds {
		if h.Node != node {
			others = append(others, h.Node)
			continue
		}
		r, err := s.txn(absent(s.prefix+nodePrefix+node), clientv3.OpDelete(s.prefix+holdPrefix+node))
		if err == nil && !r.Succeeded {
			err = fmt.Errorf("the node %s is running; repair its archiver %s, or start the node without it", node, h.Archiver)
		}
		return h, err
	}
	return Hold{}, fmt.Errorf("the log is not kept for a node %s; it is kept for: %s", node, cmp.Or(strings.Join(others, ", "), "none"))
}

// abandoned tells what to do about the oldest hold, if its node is down. Otherwise it is empty.
func (s *Store) abandoned() string {
	holds := s.Status().Holds
	if len(holds) == 0 {
		return ""
	}
	h := slices.MinFunc(holds, func(a, b Hold) int { return cmp.Compare(a.Rev, b.Rev) })
	if h.Running {
		return ""
	}
	return fmt.Sprintf("; the node %s is down, and holds the log after rev %d: start it, or if it is gone for good run mqttdb release %[1]s", h.Node, h.Rev)
}
