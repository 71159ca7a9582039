package etcd

import (
	"encoding/json"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/store"
)

// SetHold implements store.Shared. Calls do not overlap.
func (s *Store) SetHold(h store.Hold) error {
	if s.hold != nil && *s.hold == h {
		return nil
	}
	key := s.prefix + holdPrefix + s.opts.Node
	op := clientv3.OpDelete(key)
	if h.Name != "" {
		value, _ := json.Marshal(h) // plain data
		op = clientv3.OpPut(key, string(value))
	}
	_, err := s.txn(nil, op)
	if err == nil {
		s.hold = &h
	}
	return err
}

// Holds implements store.Shared.
func (s *Store) Holds() (holds []store.Hold, err error) {
	r, err := s.read(clientv3.OpGet(s.prefix+holdPrefix, clientv3.WithPrefix()))
	if err != nil {
		return nil, err
	}
	for _, kv := range r[0].Kvs {
		var h store.Hold
		if err := json.Unmarshal(kv.Value, &h); err != nil {
			return nil, fmt.Errorf("reading %s in etcd: %w", kv.Key, err)
		}
		if node := strings.TrimPrefix(string(kv.Key), s.prefix+holdPrefix); node != s.opts.Node {
			holds = append(holds, store.Hold{Name: h.Name + " on the node " + node, Rev: h.Rev})
		}
	}
	return holds, nil
}
