package etcd

import (
	"context"
	"errors"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/store"
)

// A scan often wants only its first value, so its pages start small.
const (
	firstPage = 8
	lastPage  = 256
	keysPage  = 2048

	upkeepAttempt = 10 * time.Second
)

var errNotLeader = errors.New("this node does not lead the cluster")

func (s *Store) page(from, to string, limit int64, opts ...clientv3.OpOption) clientv3.Op {
	prefix := s.prefix + valuePrefix
	return clientv3.OpGet(prefix+from, append(opts, clientv3.WithRange(prefix+to), clientv3.WithLimit(limit))...)
}

func (s *Store) keyOf(stored []byte) string {
	return strings.TrimPrefix(string(stored), s.prefix+valuePrefix)
}

// Scan implements store.Store.
func (s *Store) Scan(from, to string, visit func(key string, value []byte) bool) error {
	r, err := s.read(s.page(from, to, firstPage))
	if err != nil {
		return err
	}
	return s.scanOn(r[0], to, visit)
}

// scanOn is Scan from a page that has been read.
func (s *Store) scanOn(page *pb.RangeResponse, to string, visit func(key string, value []byte) bool) error {
	for key := ""; ; {
		for _, kv := range page.Kvs {
			key = s.keyOf(kv.Key)
			if value, err := s.unpack(key, kv.Value); err != nil || value != nil && !visit(key, value) {
				return err
			}
		}
		if !page.More {
			return nil
		}
		r, err := s.read(s.page(key+"\x00", to, min(8*int64(len(page.Kvs)), lastPage)))
		if err != nil {
			return err
		}
		page = r[0]
	}
}

// Keys implements store.Store.
func (s *Store) Keys(from, to string, visit func(key string) bool) error {
	for limit := int64(firstPage); ; limit = min(8*limit, keysPage) {
		r, err := s.read(s.page(from, to, limit, clientv3.WithKeysOnly()))
		if err != nil {
			return err
		}
		for _, kv := range r[0].Kvs {
			key := s.keyOf(kv.Key)
			if from = key + "\x00"; !visit(key) {
				return nil
			}
		}
		if !r[0].More {
			return nil
		}
	}
}

// Put implements store.Store, on the leader.
func (s *Store) Put(key string, value []byte) error { return s.During(s.Epoch()).Put(key, value) }

// Delete implements store.Store, on the leader.
func (s *Store) Delete(from, to string) error { return s.During(s.Epoch()).Delete(from, to) }

// During implements store.Shared.
func (s *Store) During(epoch int64) store.Store { return fenced{s, epoch} }

// fenced is the store for the leader of one epoch.
type fenced struct {
	*Store
	epoch int64
}

func (f fenced) Put(key string, value []byte) error {
	p := f.pack(key, value)
	if err := f.sendEarly(p); err != nil {
		return err
	}
	return f.write(p.last...)
}

// Delete goes in steps, from the front, since etcd serves nobody else during one.
func (f fenced) Delete(from, to string) (err error) {
	remove := func(end string) error {
		err := f.write(
			clientv3.OpDelete(f.prefix+valuePrefix+from, clientv3.WithRange(f.prefix+valuePrefix+end)),
			clientv3.OpDelete(f.prefix+partPrefix+from, clientv3.WithRange(f.prefix+partPrefix+end)))
		from = end
		return err
	}
	count := 0
	listErr := f.Keys(from, to, func(key string) bool {
		if count++; count%keysPage == 0 {
			err = remove(key)
		}
		return err == nil
	})
	if err := errors.Join(listErr, err); err != nil {
		return err
	}
	return remove(to)
}

// write never repeats an attempt that may have arrived: it could land after a later write.
// It ends the epoch instead, which fences that attempt off.
func (f fenced) write(ops ...clientv3.Op) error {
	if f.epoch == 0 || f.epoch != f.Epoch() {
		return errNotLeader
	}
	var r *clientv3.TxnResponse
	err := f.once(upkeepAttempt, func(ctx context.Context) (err error) {
		r, err = f.client.Txn(ctx).If(createdAt(f.prefix+leaderKey, f.epoch)...).Then(ops...).Commit()
		return err
	})
	switch {
	case mayHaveWritten(err):
		f.Resign(f.epoch)
	case err == nil && !r.Succeeded:
		return errNotLeader
	}
	return explain(err)
}
