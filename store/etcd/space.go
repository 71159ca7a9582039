package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/internal/bytesize"
	"mqttdb/store"
)

const (
	measureEvery = time.Second
	compactEvery = 10 * time.Second
	// An etcd that reaches its quota takes no write until an operator steps in, not even those
	// that trim the log. So writes stop while this share of it is still free.
	reserveShare = 8
)

var errAlarm = fmt.Errorf("%w: etcd has reached its quota and raised the NOSPACE alarm; make room, then run etcdctl defrag and etcdctl alarm disarm", store.ErrNoRoom)

// usage is how full etcd is.
type usage struct {
	used  atomic.Int64 // as last measured, and what this node has sent since
	quota atomic.Int64 // 0 unless etcd tells
	alarm atomic.Bool
}

// Quota returns how many bytes etcd may hold.
func (s *Store) Quota() int64 { return cmp.Or(s.usage.quota.Load(), s.opts.Quota) }

// Room implements store.Store.
func (s *Store) Room(bytes int64) error {
	used, quota := s.usage.used.Load(), s.Quota()
	switch {
	case s.usage.alarm.Load():
		return errAlarm
	case bytes > quota-quota/reserveShare-used:
		return fmt.Errorf("%w: etcd uses %s of its quota of %s (--etcd-quota)", store.ErrNoRoom, bytesize.Size(used), bytesize.Size(quota))
	}
	return nil
}

// measure keeps what it knows if etcd does not answer, or lets only root ask.
func (s *Store) measure() {
	_ = s.once(shortAttempt, func(ctx context.Context) error {
		status, err := pb.NewMaintenanceClient(s.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
		if err == nil {
			s.usage.used.Store(status.DbSizeInUse)
			s.usage.quota.Store(max(status.DbSizeQuota, 0))
			s.usage.alarm.Store(slices.ContainsFunc(status.Errors, func(e string) bool { return strings.Contains(e, "NOSPACE") }))
		}
		return err
	})
}

// housekeep measures etcd. On the leader it also compacts: etcd keeps all that was ever overwritten or
// deleted until somebody does.
func (s *Store) housekeep() {
	var compacted, noted int64 // revisions
	warned := false
	for last := time.Now(); s.pause(measureEvery, nil); {
		if s.measure(); s.Epoch() == 0 || time.Since(last) < compactEvery {
			continue
		}
		last = time.Now()
		now, err := s.txn(nil, clientv3.OpGet(s.prefix+formatKey))
		if err != nil {
			continue
		}
		if noted > compacted {
			err = s.once(upkeepAttempt, func(ctx context.Context) error { _, err := s.client.Compact(ctx, noted); return err })
		}
		if err == nil || errors.Is(err, rpctypes.ErrCompacted) {
			compacted = noted
		} else if !isPassing(err) && !warned {
			warned = true
			s.log.Warn("this node may not compact etcd; run etcd with --auto-compaction-retention=1m", "reason", err)
		}
		noted = now.Header.Revision
	}
}
