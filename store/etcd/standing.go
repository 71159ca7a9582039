package etcd

import (
	"context"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// standing is what this node believes of its place in the cluster. No clock decides it,
// and no write relies on it: etcd checks the epoch.
type standing struct {
	due chan struct{} // asks for a heartbeat now

	mu        sync.Mutex
	changed   chan struct{} // closed when reachable or the term changes
	reachable bool
	epoch     int64           // the last in which this node has led
	term      context.Context // ends when that epoch is known to be over
	endTerm   context.CancelFunc
	resigned  bool // the epoch is to be ended, and nothing more done in it
	status    Status
}

func (st *standing) init() {
	st.due, st.changed, st.reachable = make(chan struct{}, 1), make(chan struct{}), true
	st.term, st.endTerm = context.WithCancel(context.Background())
	st.endTerm()
}

// announce needs st.mu.
func (st *standing) announce() {
	close(st.changed)
	st.changed = make(chan struct{})
}

// setReachable reports whether that is news.
func (st *standing) setReachable(reachable bool) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.reachable == reachable {
		return false
	}
	st.reachable = reachable
	st.announce()
	return true
}

// lead reports whether the epoch is a new one.
func (st *standing) lead(epoch int64) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if epoch <= st.epoch {
		return false
	}
	st.endTerm()
	st.epoch, st.resigned = epoch, false
	st.term, st.endTerm = context.WithCancel(context.Background())
	st.announce()
	return true
}

// check ends the term of epoch, unless the leader's key, which was read after its start, still shows it.
func (st *standing) check(epoch int64, leader *pb.RangeResponse) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if epoch == st.epoch && (len(leader.Kvs) == 0 || leader.Kvs[0].CreateRevision != epoch) {
		st.endTerm()
	}
}

// current returns the epoch whose term still runs, or 0.
func (st *standing) current() (epoch int64, term context.Context, resigned bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.term.Err() != nil {
		return 0, st.term, false
	}
	return st.epoch, st.term, st.resigned
}

// Epoch implements store.Shared.
func (s *Store) Epoch() int64 {
	if epoch, _, resigned := s.standing.current(); !resigned {
		return epoch
	}
	return 0
}

// Resign lets another node lead, unless that epoch is over already.
func (s *Store) Resign(epoch int64) {
	s.standing.mu.Lock()
	defer s.standing.mu.Unlock()
	if epoch == s.standing.epoch {
		s.standing.resigned = true
		signal(s.standing.due)
	}
}

// Reachable implements store.Shared.
func (s *Store) Reachable() (reachable bool, changed <-chan struct{}) {
	s.standing.mu.Lock()
	defer s.standing.mu.Unlock()
	return s.standing.reachable, s.standing.changed
}

// Lead waits until etcd confirms that this node leads. The term ends when it learns that it no longer does.
func (s *Store) Lead(ctx context.Context) (epoch int64, term context.Context, err error) {
	for {
		_, changed := s.Reachable()
		var again <-chan time.Time
		if epoch, term, _ = s.standing.current(); epoch != 0 {
			again = time.After(beatEvery) // nothing announces the end of a refusal
			if r, err := s.read(clientv3.OpGet(s.prefix + leaderKey)); err == nil {
				if s.standing.check(epoch, r[0]); s.Epoch() == epoch {
					return epoch, term, nil
				}
			}
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return 0, nil, ctx.Err()
		}
	}
}
