package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"mqttdb/internal/child"
)

const (
	clusterSize = 3
	txnOps      = 128 // the most that etcd takes by default
)

// withEtcd runs job with a target that keeps its database in a new etcd of t.etcd members.
func (t target) withEtcd(job func(target, *child.Etcd) error) error {
	dir, err := os.MkdirTemp("", "dbcheck")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	etcd, err := child.StartEtcd(dir, t.etcd)
	if err != nil {
		return err
	}
	defer etcd.Close()
	t.etcd, t.args = 0, t.args+" --etcd "+strings.Join(etcd.URLs(), ",")
	return job(t, etcd)
}

// withNodes is with for several servers. The first has started first.
func (t target) withNodes(count int, started []*server, job func([]*server) error) error {
	if len(started) == count {
		return job(started)
	}
	return t.with(func(s *server) error { return t.withNodes(count, append(started, s), job) })
}

// clusterBench is the figures of three nodes on three members of etcd. Its own server is the leader.
type clusterBench struct {
	*benchmark
	etcd  *clientv3.Client
	nodes []*server
}

func benchCluster(out io.Writer, t target, f *fleet) error {
	t.etcd, t.external = clusterSize, false
	return t.withEtcd(func(t target, etcd *child.Etcd) error {
		bare, err := clientv3.New(clientv3.Config{Endpoints: etcd.URLs(), Logger: zap.NewNop()})
		if err != nil {
			return err
		}
		defer func() { _ = bare.Close() }()
		err = t.withNodes(clusterSize, nil, func(nodes []*server) error {
			b := clusterBench{&benchmark{server: nodes[0], fleet: f, out: out}, bare, nodes}
			for _, phase := range []func() error{b.loadAndSize, b.writes, b.everywhere, b.rejoin, b.bare} {
				if err := phase(); err != nil {
					return err
				}
			}
			for _, node := range nodes {
				node.shutDown()
			}
			return nil
		})
		if t.external = true; err != nil {
			return err
		}
		return t.with(func(s *server) error { return (&benchmark{server: s, fleet: f, out: out}).takeovers() })
	})
}

func (b clusterBench) etcdBytes() (int64, error) {
	time.Sleep(200 * time.Millisecond) // etcd counts what it has flushed
	status, err := b.etcd.Status(context.Background(), b.etcd.Endpoints()[0])
	if err != nil {
		return 0, err
	}
	return status.DbSizeInUse, nil
}

func (b clusterBench) loadAndSize() error {
	before, errBefore := b.etcdBytes()
	errLoad := b.load()
	after, errAfter := b.etcdBytes()
	b.report("etcd_bytes_per_doc", float64(after-before)/float64(len(b.devices)))
	b.report("node_mb", b.nodes[1].proc.MemoryMB())
	return errors.Join(errBefore, errLoad, errAfter)
}

// bare writes the same documents with no database around them, and reports the better of one writer and four.
func (b clusterBench) bare() error {
	puts := make([]clientv3.Op, min(len(b.devices), 100*txnOps))
	for i := range puts {
		puts[i] = clientv3.OpPut("bare/"+deviceID(i), string(b.document(i)))
	}
	batches, best := slices.Collect(slices.Chunk(puts, txnOps)), 0.0
	for _, writers := range []int{1, 4} {
		rates, err := together(writers, func(writer int) (done int, err error) {
			for n, stop := writer, time.Now().Add(b.phase()); err == nil && time.Now().Before(stop); n += writers {
				batch := batches[n%len(batches)]
				_, err = b.etcd.Txn(context.Background()).Then(batch...).Commit()
				done += len(batch)
			}
			return done, err
		})
		if err != nil {
			return err
		}
		best = max(best, sum(rates))
	}
	b.report("etcd_bare_per_s", best)
	return nil
}

// together runs jobs at once, and returns how much each has done in a second.
func together(count int, job func(i int) (done int, err error)) ([]float64, error) {
	rates, errs := make([]float64, count), make([]error, count)
	var jobs sync.WaitGroup
	start := time.Now()
	for i := range count {
		jobs.Go(func() {
			done, err := job(i)
			rates[i], errs[i] = float64(done)/time.Since(start).Seconds(), err
		})
	}
	jobs.Wait()
	return rates, errors.Join(errs...)
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func (b clusterBench) writes() error {
	if err := b.updates(); err != nil {
		return err
	}
	rates, err := b.request(b.nodes[:1])
	if err != nil {
		return err
	}
	b.report("request_per_s", rates[0])
	return b.followerLag(rates[0] / 2)
}

func (b clusterBench) everywhere() error {
	rates, err := b.request(b.nodes)
	if err == nil {
		b.report("all_nodes_per_s", sum(rates))
		b.report("slowest_node_per_s", slices.Min(rates))
	}
	return err
}

// request updates documents through all of nodes at once.
func (b clusterBench) request(nodes []*server) ([]float64, error) {
	var generating sync.Mutex
	return together(len(nodes), func(i int) (int, error) {
		c, err := dial(nodes[i].addr, "res/bench")
		if err != nil {
			return 0, err
		}
		defer c.close()
		return b.pipeline(c, endless, b.phase(), func(n int) (string, []byte) {
			generating.Lock()
			defer generating.Unlock()
			return requester{benchmark: b.benchmark}.write(n)
		})
	})
}

// followerLag reports how much later a follower than the leader publishes each change, at a steady rate.
func (b clusterBench) followerLag(perSecond float64) error {
	count := int(perSecond * b.phase().Seconds())
	var clients [3]*client // on the leader, on a follower, and the writer
	for i, filters := range [][]string{{"doc/#"}, {"doc/#"}, nil} {
		c, err := dial(b.nodes[i%2].addr, filters...)
		if err != nil {
			return err
		}
		defer c.close()
		for retained := 0; filters != nil && retained < len(b.devices) && err == nil; retained++ {
			_, err = c.next(time.Now().Add(stallTime))
		}
		if clients[i] = c; err != nil {
			return err
		}
	}
	var seen [2][]time.Time
	_, err := together(len(clients), func(i int) (n int, err error) {
		for start, c := time.Now(), clients[i]; n < count && err == nil; n++ {
			if i < len(seen) {
				_, err = c.next(time.Now().Add(stallTime))
				seen[i] = append(seen[i], time.Now())
				continue
			}
			topic, payload := b.change(n)
			c.publish(topic, payload, false)
			if early := time.Duration(float64(n)/perSecond*float64(time.Second)) - time.Since(start); early > time.Millisecond || n == count-1 {
				err = c.out.Flush()
				time.Sleep(early)
			}
		}
		return n, err
	})
	if err != nil {
		return err
	}
	lags := make([]time.Duration, count)
	for n := range lags {
		lags[n] = seen[1][n].Sub(seen[0][n])
	}
	b.reportTimes("follower_lag", lags)
	return nil
}

func (b clusterBench) rejoin() error {
	follower := b.nodes[1]
	follower.shutDown()
	start := time.Now()
	err := follower.start()
	b.report("rejoin_ms", millis(time.Since(start)))
	return err
}
