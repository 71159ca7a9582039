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
	measured atomic.Int64
	used     atomic.Int64 // that, and what this node has sent since it last asked
	quota    atomic.Int64 // 0 unless etcd tells
	alarm    atomic.Bool
}

// Quota returns how many bytes etcd may hold.
func (s *Store) Quota() int64 { return cmp.Or(s.usage.quota.Load(), s.opts.Quota) }

// Room implements store.Store.
func (s *Store) Room(bytes int64) error { return s.room(bytes, reserveShare) }

// Room lets a checkpoint use half of the reserve, as the log cannot be trimmed without one.
func (f fenced) Room(bytes int64) error { return f.room(bytes, 2*reserveShare) }

// room keeps one such share of the quota free.
func (s *Store) room(bytes, share int64) error {
	used, quota := s.usage.used.Load(), s.Quota()
	switch {
	case s.usage.alarm.Load():
		return errAlarm
	case bytes > quota-quota/share-used:
		return fmt.Errorf("%w: etcd uses %s of its quota of %s (--etcd-quota)%s", store.ErrNoRoom, bytesize.Size(used), bytesize.Size(quota), s.abandoned())
	}
	return nil
}

// measure keeps what it knows if etcd does not answer, or lets only root ask.
func (s *Store) measure() {
	_ = s.once(shortAttempt, func(ctx context.Context) error {
		status, err := pb.NewMaintenanceClient(s.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
		if err == nil {
			s.usage.measured.Store(status.DbSizeInUse)
			s.usage.quota.Store(max(status.DbSizeQuota, 0))
			s.usage.alarm.Store(slices.ContainsFunc(status.Errors, func(e string) bool { return strings.Contains(e, "NOSPACE") }))
		}
		return err
	})
	s.usage.used.Store(s.usage.measured.Load()) // all that was ever sent would come to any quota
}

func (s *Store) housekeep() {
	var revision int64
	warned, advised := false, ""
	for last := time.Now(); s.pause(measureEvery, nil); {
		s.measure()
		if advice := s.abandoned(); advice != advised && s.usage.used.Load() > s.Quota()/2 {
			if advised = advice; advice != "" {
				s.log.Warn("etcd is more than half full" + advice)
			}
		}
		if s.Epoch() == 0 || time.Since(last) < compactEvery {
			continue
		}
		var err error
		last = time.Now()
		if revision, err = s.compact(revision); err != nil && !isPassing(err) && !warned {
			warned = true
			s.log.Warn("this node may not compact etcd; run etcd with --auto-compaction-retention=1m", "reason", err)
		}
	}
}

// compact frees what was overwritten or deleted up to a revision, which etcd keeps until somebody asks.
// It returns the revision for the next time.
func (s *Store) compact(revision int64) (next int64, err error) {
	err = s.once(upkeepAttempt, func(ctx context.Context) error {
		now, err := s.client.Get(ctx, s.prefix+formatKey)
		if err != nil {
			return err
		}
		if next = now.Header.Revision; revision > 0 {
			_, err = s.client.Compact(ctx, revision)
		}
		// etcd counts pages as free only after later writes, and there are none while it seems full.
		if s.usage.used.Load() > s.Quota()/2 {
			_, _ = s.client.Put(ctx, s.prefix+nudgeKey, "") // or else the next time
		}
		return err
	})
	if errors.Is(err, rpctypes.ErrCompacted) {
		err = nil
	}
	return next, err
}
