package etcd

import (
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A node that commits without a pause would win every race against one that first has to catch up.
// So the loser of a race takes a ticket, and nobody commits before the older tickets are served.
// Only fairness depends on this, so the ticket of a node that takes too long is simply removed.
const (
	turnTime    = 250 * time.Millisecond
	timePerByte = 500 * time.Nanosecond
)

func (s *Store) ticketKey() string { return s.prefix + turnPrefix + s.opts.Node }

func (s *Store) hasTurn() clientv3.Cmp {
	tickets := clientv3.CreateRevision(s.prefix + turnPrefix).WithPrefix()
	if s.ticket == 0 {
		return clientv3.Compare(tickets, "=", 0)
	}
	return clientv3.Compare(tickets, ">", s.ticket-1)
}

// awaitTurn takes the queue, oldest first, and returns when those before this node have left it.
func (s *Store) awaitTurn(queue []*mvccpb.KeyValue) {
	for _, ticket := range queue {
		key := string(ticket.Key)
		if key == s.ticketKey() {
			s.ticket = ticket.CreateRevision
			return
		}
		size, _ := strconv.Atoi(string(ticket.Value))
		deadline := time.Now().Add(turnTime + time.Duration(size)*timePerByte)
		for s.watched.servedAt(key) < ticket.CreateRevision {
			if left := time.Until(deadline); left <= 0 || !s.pause(left, s.watched.served) {
				s.removeTicket(key, ticket.CreateRevision)
				break
			}
		}
	}
}

// Yield implements store.Shared.
func (s *Store) Yield() {
	if s.ticket != 0 {
		s.removeTicket(s.ticketKey(), s.ticket)
		s.ticket = 0
	}
}

func (s *Store) removeTicket(key string, revision int64) {
	_, _ = s.txn(createdAt(key, revision), clientv3.OpDelete(key)) // or else the next node to wait for it does
}
