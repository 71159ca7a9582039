package db

import (
	"cmp"
	"strings"
	"time"

	"mqttdb/internal/bytesize"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// Tx is the database as a transaction sees it. It is valid during the call that it is passed to.
type Tx struct {
	draft   draft
	db      *DB
	now     time.Time
	epoch   int64 // 0 unless this node leads
	refusal error // why nothing may be written, if so

	// What the transactions of this group have done so far.
	steps   []step
	entries []byte
	changes []Change
	read    int64 // bytes of the records that they have found

	scratch []byte // for the bodies of one edit, which would otherwise be most of a write's garbage
}

// full reports whether the group should end. What it has read counts, as its answers hold copies of that.
func (tx *Tx) full() bool { return len(tx.entries) >= groupBytes || tx.read >= 8*groupBytes }

// Rev is the revision after the changes so far.
func (tx *Tx) Rev() uint64 { return tx.draft.rev }

// Table returns a table with the changes so far. It is valid until the next Apply.
func (tx *Tx) Table(name string) Table { return tx.draft.Table(name) }

// Try calls work, and undoes what it did if it fails.
func (tx *Tx) Try(work func(*Tx) error) error {
	rev, steps, entries, changes := tx.draft.rev, len(tx.steps), len(tx.entries), len(tx.changes)
	err := work(tx)
	if err != nil {
		for i := len(tx.steps) - 1; i >= steps; i-- {
			tx.draft.take(tx.steps[i].reversed())
		}
		tx.draft.rev, tx.steps, tx.entries, tx.changes = rev, tx.steps[:steps], tx.entries[:entries], tx.changes[:changes]
	}
	return err
}

// Apply carries out an edit, and returns the record as it is afterwards, or nil if there is none.
// A write that would leave the record equal to what it was only renews its expiry.
func (tx *Tx) Apply(e *Edit) (*Record, error) {
	old := tx.find(e)
	tx.read += size(old)
	if e.conditions != nil {
		if err := e.conditions.check(old, tx.epoch); err != nil {
			return nil, err
		}
	}
	switch {
	case e.Kind == Get || e.Kind == Delete && old == nil:
		return old, nil
	case e.Kind == Delete:
		return nil, tx.delete(e.Table, old)
	}
	value, changed, err := tx.edit(e, old)
	if err != nil {
		return nil, err
	}
	expires := tx.expiry(e, old)
	switch {
	case changed:
		return tx.put(e, old, value, expires)
	case expires != old.Expires:
		renewed := *old
		renewed.Expires = expires
		return &renewed, tx.write(step{e.Table, old, &renewed}, actionRenew, &Record{ID: old.ID, Expires: expires}, 0)
	}
	return old, nil
}

func (tx *Tx) find(e *Edit) *Record {
	if e.Table == Docs {
		return tx.db.finder.find(tx.Table(Docs), e)
	}
	return tx.Table(e.Table).Get(e.ID)
}

// edit returns the new value of a record, or body of a document, and whether that is a change.
// A body is only valid until the next edit.
func (tx *Tx) edit(e *Edit, old *Record) (value string, changed bool, err error) {
	switch {
	case old == nil && e.Kind == Prop:
		return "", false, fault.New(fault.NotFound, "there is no document %s", e.ID)
	case old == nil:
		return e.value, true, nil
	case e.Table != Docs:
		return e.value, e.value != old.Value, nil
	}
	tx.scratch = append(append(tx.scratch[:0], old.unclosedBody()...), '}')
	before := jsondoc.Borrow(tx.scratch)
	switch e.Kind {
	case Extend:
		tx.scratch = jsondoc.AppendMerged(tx.scratch, before, e.value)
		value = jsondoc.Borrow(tx.scratch[len(before):])
	case Prop:
		if value, err = e.prop.apply(before, e.value); err != nil {
			return "", false, err
		}
	default:
		value = e.value
	}
	if len(value) > tx.db.opts.MaxDocument && len(value) > len(before) {
		return "", false, tx.db.tooLarge("the resulting document", len(value))
	}
	return value, !jsondoc.Equal(before, value), nil
}

func (tx *Tx) expiry(e *Edit, old *Record) int64 {
	switch {
	case e.ttl != 0:
		return tx.now.Add(e.ttl).UnixMilli()
	case e.Kind == Set && !e.keepTTL || old == nil:
		return 0
	}
	return old.Expires
}

func (tx *Tx) put(e *Edit, old *Record, value string, expires int64) (*Record, error) {
	r := &Record{Value: value, Expires: expires}
	replaced := old
	if old != nil {
		r.ID, r.Rev, r.Order = old.ID, old.Rev+1, old.Order
	} else {
		// The id may be part of a much longer text.
		r.ID, r.Order = strings.Clone(e.ID), tx.draft.nextOrder(e.Table, e.ID)
		if replaced = tx.draft.tombstone(e.Table, e.ID); replaced != nil {
			tombstones, _ := tombstonesOf(e.Table)
			if err := tx.delete(tombstones, replaced); err != nil {
				return nil, err
			}
		}
	}
	if e.Table == Docs {
		r.Value = stamp(value, r.ID, r.Rev)
		if old == nil {
			tx.db.finder.learn(tx.Table(Docs), e, r)
		}
	}
	r.Written = tx.count(e.Table, r)
	return r, tx.write(step{e.Table, old, r}, actionPut, r, cmp.Or(replaced, &Record{}).Written)
}

func (tx *Tx) delete(table string, old *Record) error {
	gone := &Record{ID: old.ID}
	gone.Written = tx.count(table, gone)
	if err := tx.write(step{table, old, nil}, actionDelete, gone, old.Written); err != nil {
		return err
	}
	tombstones, kept := tombstonesOf(table)
	if !kept {
		return nil
	}
	gone.Order = tx.draft.nextOrder(tombstones, old.ID)
	return tx.write(step{tombstones, nil, gone}, actionPut, gone, 0)
}

// count makes the write of a document a change, and returns the revision after it.
func (tx *Tx) count(table string, r *Record) uint64 {
	if table == Docs {
		tx.draft.rev++
		tx.changes = append(tx.changes, Change{Rev: tx.draft.rev, ID: r.ID, Doc: r.Value})
	}
	return tx.draft.rev
}

// write takes a step and adds its entry to the commit. After an error the transaction must fail.
func (tx *Tx) write(s step, a action, stored *Record, previous uint64) error {
	if tx.refusal != nil && (s.table != Marks || !onlyReserveLeft(tx.refusal)) {
		return tx.refusal
	}
	// Compression can add a little, and the group may hold groupBytes already.
	if limit := tx.db.store.MaxValue() - groupBytes; len(tx.entries)+int(size(stored)) > limit {
		return fault.New(fault.TooLarge, "the records of one request may come to %s", bytesize.Size(limit-groupBytes))
	}
	tx.draft.take(s)
	tx.steps = append(tx.steps, s)
	tx.entries = appendEntry(tx.entries, a, s.table, stored, previous)
	return nil
}
