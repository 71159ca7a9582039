package db

import (
	"maps"
	"math"
	"strconv"

	"github.com/tidwall/btree"
)

// draft is the next snapshot, while it may still change. It shares with the last one whatever
// it has not touched, so dropping a draft undoes it.
type draft struct {
	*Snapshot
	base *Snapshot
}

func emptySnapshot() *Snapshot {
	return &Snapshot{tables: map[string]*Table{}, newer: make(chan struct{})}
}

func newDraft(base *Snapshot) draft {
	return draft{&Snapshot{base.position, base.created, maps.Clone(base.tables), make(chan struct{})}, base}
}

// step replaces one record of a table. Either side may be nil.
type step struct {
	table         string
	before, after *Record
}

func (s step) reversed() step { return step{s.table, s.after, s.before} }

func (d draft) take(s step) {
	t := d.tables[s.table]
	base := d.base.tables[s.table]
	switch t {
	case nil:
		t = &Table{orders: new(btree.Map[string, uint64])}
		d.tables[s.table] = t
	case base:
		t = &Table{t.records.Fork(), t.orders, t.bytes}
		d.tables[s.table] = t
	}
	t.bytes += size(s.after) - size(s.before)
	if (s.before == nil || s.after == nil) && base != nil && t.orders == base.orders {
		t.orders = t.orders.Copy()
	}
	if s.after == nil {
		t.records.Delete(s.before.Order)
		t.orders.Delete(s.before.ID)
		return
	}
	t.records.Set(s.after.Order, s.after)
	if s.before == nil {
		t.orders.Set(s.after.ID, s.after.Order)
	}
}

func size(r *Record) int64 {
	if r == nil {
		return 0
	}
	return int64(len(r.ID) + len(r.Value))
}

// firstCreated is the Order of the first record that is not placed by its id.
const firstCreated = 1 << 32

// nextOrder places a new record. Documents come in the order that JavaScript gives the keys of
// an object, as in mqttDB: array indexes first, the others as they were added.
func (d draft) nextOrder(table, id string) uint64 {
	if table == Docs && (id == "0" || id[0] >= '1' && id[0] <= '9') {
		if n, err := strconv.ParseUint(id, 10, 32); err == nil && n < math.MaxUint32 {
			return n
		}
	}
	d.created++
	return firstCreated + d.created - 1
}
