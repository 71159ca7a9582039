// Package etcd keeps a database in etcd, and makes the nodes that share it a cluster.
//
// The keys of a database start with mqttdb/<name>/, and go on with one of the constants below.
package etcd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/internal/tlsconfig"
	"mqttdb/store"
)

const (
	formatKey   = "format"
	nudgeKey    = "nudge"   // empty; written to make etcd count its free space anew
	valuePrefix = "values/" // the store's key: an envelope
	partPrefix  = "parts/"  // that key, the envelope's stamp and a number: a piece of a large value
	nodePrefix  = "nodes/"  // a node's name: its member record, under its lease
	holdPrefix  = "holds/"  // a node's name: its store.Hold

	livePrefix = "live/"               // what every node watches
	tailKey    = livePrefix + "tail"   // the end of the log
	leaderKey  = livePrefix + "leader" // a node's name, under its lease; the revision of its creation is the epoch
	turnPrefix = livePrefix + "turn/"  // a node's name: the size of the commit that it waits to make
)

const defaultQuota = 2 << 30 // etcd's own

// Options are the settings of a Store. Endpoints, Name and Node are required.
type Options struct {
	Endpoints          []string // http:// or https:// URLs, which may hold a login
	Username, Password string
	TLS                tlsconfig.Options
	Quota              int64 // etcd's --quota-backend-bytes, for a version that does not tell

	Name     string // of the database
	Node     string // this node's name, which no other running one may have
	Broker   string // the kind that this node serves, if any; all nodes must agree
	ClientID string // on an outside broker, if one was chosen; the same holds
	MaxValue int    // the largest value that Put and Append must take
	Logger   *slog.Logger
}

// Store is a store.Shared, and this node's membership of its cluster.
type Store struct {
	opts   Options
	log    *slog.Logger
	client *clientv3.Client
	prefix string

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	standing standing
	watched  watched
	usage    usage
	progress atomic.Pointer[func() (rev, lag uint64)]

	// These belong to the heartbeat.
	lease      clientv3.LeaseID
	resignedAt time.Time // after which the others get a head start

	ticket int64 // this node's place in the queue for a turn, or 0; belongs to Append
}

var _ store.Shared = (*Store)(nil)

// Open joins the cluster. It waits for etcd until ctx ends, and fails with store.ErrInUse if
// a running node has the same name.
func Open(ctx context.Context, opts Options) (*Store, error) {
	s, err := open(ctx, opts, (*Store).join)
	if err != nil {
		return nil, err
	}
	s.measure()
	s.running.Go(s.heartbeat)
	s.running.Go(s.watch)
	s.running.Go(s.housekeep)
	return s, nil
}

// Visit opens a database that exists, without joining its cluster: the store never leads, and no node
// knows of it. It needs no Node, and its calls fail once ctx has ended.
func Visit(ctx context.Context, opts Options) (*Store, error) {
	s, err := open(ctx, opts, (*Store).find)
	if err == nil {
		context.AfterFunc(ctx, s.cancel)
	}
	return s, err
}

func open(ctx context.Context, opts Options, enter func(*Store) error) (*Store, error) {
	opts.Quota, opts.MaxValue = cmp.Or(opts.Quota, defaultQuota), max(opts.MaxValue, store.MinMaxValue)
	s := &Store{opts: opts, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), prefix: "mqttdb/" + url.PathEscape(opts.Name) + "/"}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.standing.init()
	s.watched.init()
	stopWaiting := context.AfterFunc(ctx, s.cancel)
	defer stopWaiting()
	err := s.connect()
	if err == nil {
		err = enter(s)
	}
	if err != nil {
		_ = s.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

func (s *Store) find() error {
	r, err := s.read(clientv3.OpGet(s.prefix+formatKey), clientv3.OpGet(s.prefix+tailKey))
	if err != nil {
		return err
	} else if len(r[0].Kvs) == 0 {
		return fmt.Errorf("there is no database %s in etcd; check --etcd and --name", s.opts.Name)
	}
	s.watched.hear(valueOf(r[1]))
	return store.CheckFormat(s.prefix+formatKey+" in etcd", r[0].Kvs[0].Value)
}

// checkFormat records the format of a new database, and refuses a newer one.
func (s *Store) checkFormat() error {
	key := s.prefix + formatKey
	r, err := s.read(clientv3.OpGet(key))
	if err != nil {
		return err
	}
	if len(r[0].Kvs) == 0 {
		if _, err := s.txn(absent(key), clientv3.OpPut(key, strconv.Itoa(store.Format))); err != nil {
			return err
		}
		return s.checkFormat()
	}
	return store.CheckFormat(key+" in etcd", r[0].Kvs[0].Value)
}

// Close leaves the cluster, so that another node can lead at once.
func (s *Store) Close() error {
	s.cancel()
	s.running.Wait()
	if s.lease != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = s.client.Revoke(ctx, s.lease) // otherwise it runs out
	}
	s.standing.endTerm()
	if s.client == nil {
		return nil
	}
	return s.client.Close()
}

// MaxValue implements store.Store.
func (s *Store) MaxValue() int { return s.opts.MaxValue }

// pause reports whether the store has stayed open for that long, or until wake.
func (s *Store) pause(d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-s.ctx.Done():
	}
	return s.ctx.Err() == nil
}

// signal wakes the reader of a channel with room for one, unless that is due already.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
