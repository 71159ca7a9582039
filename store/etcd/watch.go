package etcd

import (
	"context"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// watched is what the watch has told. It only saves waiting: the data is always read anew, and the
// heartbeat and time-outs make up for a lost event. So etcd may compact past the watch at any time.
type watched struct {
	moved  chan struct{} // the tail
	served chan struct{} // a ticket

	mu      sync.Mutex
	tail    string
	tickets map[string]int64 // the revision at which each was last removed
}

func (w *watched) init() {
	w.moved, w.served, w.tickets = make(chan struct{}, 1), make(chan struct{}, 1), map[string]int64{}
}

func (w *watched) hear(tail string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail = max(w.tail, tail)
	signal(w.moved)
}

func (w *watched) serve(ticket string, revision int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tickets[ticket] = revision
	signal(w.served)
}

func (w *watched) servedAt(ticket string) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tickets[ticket]
}

// Heard implements store.Shared.
func (s *Store) Heard() (tail string, moved <-chan struct{}) {
	s.watched.mu.Lock()
	defer s.watched.mu.Unlock()
	return s.watched.tail, s.watched.moved
}

func (s *Store) watch() {
	for open := true; open; open = s.pause(retryPause, nil) {
		ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(s.ctx))
		for response := range s.client.Watch(ctx, s.prefix+livePrefix, clientv3.WithPrefix()) {
			for _, e := range response.Events {
				switch key := string(e.Kv.Key); {
				case key == s.prefix+tailKey:
					s.watched.hear(string(e.Kv.Value))
				case key == s.prefix+leaderKey:
					signal(s.standing.due)
				case e.Type == clientv3.EventTypeDelete:
					s.watched.serve(key, e.Kv.ModRevision)
				}
			}
		}
		cancel()
	}
}
