package etcd

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/store"
)

// Append implements store.Shared.
func (s *Store) Append(c store.Commit) error {
	p := s.pack(c.Key, c.Value)
	err := s.sendEarly(p)
	if err == nil {
		err = s.commit(c, p)
	}
	switch {
	case err == nil:
		s.watched.hear(c.To)
	case errors.Is(err, store.ErrInDoubt):
		s.Resign(c.Epoch) // so that it cannot land under the next leader
	default:
		s.discard(c.Key, p)
	}
	return err
}

// commit sends one transaction until etcd answers. Of all its copies only one can pass the fence.
func (s *Store) commit(c store.Commit, p parcel) error {
	fence := absent(s.prefix + tailKey)
	if c.From != "" {
		fence[0] = clientv3.Compare(clientv3.Value(s.prefix+tailKey), "=", c.From)
	}
	if c.Epoch != 0 {
		fence = append(fence, createdAt(s.prefix+leaderKey, c.Epoch)...)
	}
	write := append([]clientv3.Op{clientv3.OpPut(s.prefix+tailKey, c.To)}, p.last...)
	if s.ticket != 0 {
		write = append(write, clientv3.OpDelete(s.ticketKey()))
	}
	var r *clientv3.TxnResponse
	astray := false // a copy may have landed, or may yet
	err := s.try(func(ctx context.Context) (err error) {
		txn := s.client.Txn(ctx)
		if astray { // this one must fail only for what stops the others too
			txn = txn.If(fence...).Then(write...)
		} else {
			txn = txn.If(append(fence, s.hasTurn())...).Then(write...).Else(
				clientv3.OpGet(s.prefix+leaderKey),
				clientv3.OpPut(s.ticketKey(), strconv.Itoa(len(c.Value))),
				clientv3.OpGet(s.prefix+turnPrefix, clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend)))
		}
		r, err = txn.Commit()
		astray = astray || mayHaveWritten(err)
		return err
	})
	switch {
	case err == nil && r.Succeeded:
		s.ticket = 0
		return nil
	case astray && err == nil:
		return s.settle(c, p.stamp, store.ErrBehind)
	case astray:
		return s.settle(c, p.stamp, store.ErrInDoubt)
	case errors.Is(err, rpctypes.ErrNoSpace): // etcd says so also of the write that has filled it
		return s.settle(c, p.stamp, errAlarm)
	case err != nil:
		return explain(err)
	}
	s.standing.check(c.Epoch, r.Responses[0].GetResponseRange())
	s.awaitTurn(r.Responses[2].GetResponseRange().Kvs)
	return store.ErrBehind
}

// settle finds out from the log whether c has been stored. If not, it returns otherwise.
func (s *Store) settle(c store.Commit, stamp string, otherwise error) error {
	values := s.prefix + valuePrefix
	r, err := s.read(clientv3.OpGet(values+c.Key), clientv3.OpGet(s.prefix+tailKey), clientv3.OpGet(values+c.From, clientv3.WithKeysOnly()))
	switch {
	case err != nil:
		return store.ErrInDoubt
	case strings.HasPrefix(valueOf(r[0]), stamp):
		return nil
	case valueOf(r[1]) != c.From && len(r[2].Kvs) == 0:
		// The commit before it has left the log, so it may have been stored and have left too.
		return store.ErrInDoubt
	}
	return otherwise
}

// Follow implements store.Shared.
func (s *Store) Follow(from, to string, visit func(key string, value []byte) bool) (tail string, err error) {
	epoch := s.Epoch()
	r, err := s.read(clientv3.OpGet(s.prefix+leaderKey), clientv3.OpGet(s.prefix+tailKey), s.page(from, to, lastPage))
	if err != nil {
		return "", err
	}
	s.standing.check(epoch, r[0])
	tail = valueOf(r[1])
	s.watched.hear(tail)
	return tail, s.scanOn(r[2], tail+"\x00", visit)
}
