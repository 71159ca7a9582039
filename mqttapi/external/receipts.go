package external

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"mqttdb/db"
	"mqttdb/internal/mqttconn"
)

const (
	receiptTable = "receipts"
	retireEvery  = 100 * time.Millisecond
)

// receipts tell a command that the broker delivers again from one that has not run yet.
//
// A receipt is the packet id and a hash of the command, stored in the command's own commit. Packet
// ids come round again, and a device may well send the same bytes each time. So a receipt counts
// only for a delivery marked as a duplicate, only once, only at the start of a connection that
// resumes its session, and it is deleted as soon as the broker has had the acknowledgement.
type receipts struct {
	db    *db.DB
	epoch int64 // of the office
	due   chan struct{}

	// These belong to the reader, once load has returned.
	earlier map[string]string // keys of the receipts from before this connection, by their value
	serial  uint64            // the last key

	retiring sync.Mutex
	mu       sync.Mutex
	spent    []string // keys of the receipts whose commands have been acknowledged
}

// load reads the stored receipts, or deletes them if the broker has forgotten their session.
func (r *receipts) load(ctx context.Context, resumed bool) error {
	r.earlier = map[string]string{}
	var void []string
	for record := range r.db.Snapshot().Table(receiptTable).All() {
		serial, _ := strconv.ParseUint(record.ID, 36, 64)
		r.serial = max(r.serial, serial)
		if !resumed {
			void = append(void, record.ID)
			continue
		}
		if older, found := r.earlier[record.Value]; found {
			void = append(void, older)
		}
		r.earlier[record.Value] = record.ID
	}
	r.delete(ctx, void)
	return ctx.Err()
}

// issue gives c a receipt, and reports whether it has one already and so must not run again.
func (r *receipts) issue(c *command) (seen bool) {
	value := fmt.Appendf(nil, "%x %x %x", c.delivery.MessageID(), xxhash.Sum64String(c.Topic), xxhash.Sum64(c.Payload))
	if c.delivery.Duplicate() {
		if c.receipt, seen = r.earlier[string(value)]; seen {
			delete(r.earlier, string(value))
			return true
		}
	} else if len(r.earlier) > 0 {
		// A broker repeats what is unacknowledged before anything new, so the rest will not come.
		for _, key := range r.earlier {
			r.spend(key)
		}
		r.earlier = nil
	}
	r.serial++
	c.receipt = strconv.FormatUint(r.serial, 36)
	c.Extra = []db.Op{{Kind: db.Set, Table: receiptTable, ID: c.receipt, Payload: value, Epoch: r.epoch}}
	return false
}

func (r *receipts) acknowledged(commands []*command) {
	for _, c := range commands {
		if c.receipt != "" {
			r.spend(c.receipt)
		}
	}
}

func (r *receipts) spend(keys ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spent = append(r.spent, keys...)
	signal(r.due)
}

// retire deletes the spent receipts, after a round trip has shown that the broker knows.
func (r *receipts) retire(ctx context.Context, conn *mqttconn.Conn) error {
	r.retiring.Lock()
	defer r.retiring.Unlock()
	r.mu.Lock()
	keys := r.spent
	r.spent = nil
	r.mu.Unlock()
	if err := conn.RoundTrip(ctx); err != nil {
		return err
	}
	r.delete(ctx, keys)
	return nil
}

// delete leaves to the next round what a full disk keeps it from deleting.
func (r *receipts) delete(ctx context.Context, keys []string) {
	var deletions []db.Op
	stored := r.db.Snapshot().Table(receiptTable)
	for _, key := range keys {
		if stored.Get(key) != nil { // a read leaves none
			deletions = append(deletions, db.Op{Kind: db.Delete, Table: receiptTable, ID: key, Epoch: r.epoch})
		}
	}
	if len(deletions) > 0 && r.db.Do(ctx, db.Request{Ops: deletions}).Err != nil {
		for _, op := range deletions {
			r.spend(op.ID)
		}
	}
}

func (s *session) retireReceipts(ctx context.Context) {
	for {
		select {
		case <-s.receipts.due:
		case <-ctx.Done():
			return
		}
		if !pause(ctx, retireEvery) || s.receipts.retire(ctx, s.conn) != nil {
			return
		}
	}
}
