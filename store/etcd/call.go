package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"mqttdb/store"
)

// A call that etcd drops, as in its elections, gets no answer. So the first attempts are short,
// and each goes to another member.
const (
	shortAttempt  = time.Second
	shortAttempts = 3
	longAttempt   = 3 * time.Second
	retryPause    = 50 * time.Millisecond
	patience      = 5 * time.Second // outlasts an election
)

// try repeats call until it succeeds or is refused, or until this node has to count as cut off.
func (s *Store) try(call func(context.Context) error) error {
	began := time.Now()
	for attempt := 0; ; attempt++ {
		if reachable, _ := s.Reachable(); !reachable {
			return store.ErrUnreachable
		}
		limit := shortAttempt
		if attempt >= shortAttempts {
			limit = longAttempt
		}
		err := s.once(limit, call)
		switch {
		case err == nil || !isPassing(err):
			return err
		case !s.pause(retryPause, nil):
			return store.ErrUnreachable
		case attempt >= shortAttempts && time.Since(began) > patience && s.standing.setReachable(false):
			s.log.Error("no quorum: requests are refused until etcd answers", "reason", reasonOf(err))
		}
	}
}

// once is refused by a member that is cut off from the others, which would otherwise let it wait.
func (s *Store) once(limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(s.ctx), limit)
	defer cancel()
	return call(ctx)
}

func (s *Store) probe() error {
	return s.once(longAttempt, func(ctx context.Context) error {
		_, err := s.client.Get(ctx, s.prefix+formatKey)
		return err
	})
}

// isPassing tells a failure of the moment, after which a write may have happened, from a refusal.
func isPassing(err error) bool {
	code := status.Code(err)
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	switch code {
	case codes.ResourceExhausted:
		return errors.Is(err, rpctypes.ErrTooManyRequests)
	case codes.InvalidArgument, codes.NotFound, codes.PermissionDenied, codes.Unauthenticated, codes.FailedPrecondition, codes.OutOfRange:
		return false
	}
	return true
}

// mayHaveWritten reports whether a call that has failed with err can have taken effect, or still can.
func mayHaveWritten(err error) bool {
	if _, unsent := errors.AsType[unsentError](err); unsent || err == nil || errors.Is(err, rpctypes.ErrNoLeader) {
		return false
	}
	return isPassing(err)
}

func reasonOf(err error) string {
	if unsent, ok := errors.AsType[unsentError](err); ok {
		err = unsent.error
	}
	return status.Convert(err).Message()
}

// explain names the setting of etcd that a refusal comes from.
func explain(err error) error {
	switch {
	case err == nil || errors.Is(err, store.ErrUnreachable):
		return err
	case errors.Is(err, rpctypes.ErrNoSpace):
		return errAlarm
	case errors.Is(err, rpctypes.ErrRequestTooLarge), status.Code(err) == codes.ResourceExhausted:
		return fmt.Errorf("etcd's --max-request-bytes must be at least its default of 1.5 MiB: %w", err)
	}
	return fmt.Errorf("etcd: %w", err)
}

// txn runs operations that may well run twice.
func (s *Store) txn(conditions []clientv3.Cmp, ops ...clientv3.Op) (r *clientv3.TxnResponse, err error) {
	err = s.try(func(ctx context.Context) error {
		r, err = s.client.Txn(ctx).If(conditions...).Then(ops...).Commit()
		return err
	})
	return r, explain(err)
}

// read runs gets at one revision, which is no older than the call.
func (s *Store) read(gets ...clientv3.Op) ([]*pb.RangeResponse, error) {
	r, err := s.txn(nil, gets...)
	if errors.Is(err, errAlarm) {
		return s.readSingly(gets)
	} else if err != nil {
		return nil, err
	}
	ranges := make([]*pb.RangeResponse, len(gets))
	for i := range ranges {
		ranges[i] = r.Responses[i].GetResponseRange()
	}
	return ranges, nil
}

// readSingly is read for an etcd that has outgrown its quota, and refuses even a transaction of gets.
func (s *Store) readSingly(gets []clientv3.Op) (ranges []*pb.RangeResponse, err error) {
	for _, get := range gets {
		if len(ranges) > 0 {
			clientv3.WithRev(ranges[0].Header.Revision)(&get)
		}
		err := s.try(func(ctx context.Context) error {
			r, err := s.client.Do(ctx, get)
			if err == nil {
				ranges = append(ranges, (*pb.RangeResponse)(r.Get()))
			}
			return err
		})
		if err != nil {
			return nil, explain(err)
		}
	}
	return ranges, nil
}

func createdAt(key string, revision int64) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(key), "=", revision)}
}

func absent(key string) []clientv3.Cmp { return createdAt(key, 0) }

// valueOf returns the value of a single key, which is empty if there is none.
func valueOf(r *pb.RangeResponse) string {
	if len(r.Kvs) == 0 {
		return ""
	}
	return string(r.Kvs[0].Value)
}
