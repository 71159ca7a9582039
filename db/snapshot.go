package db

import (
	"iter"

	"github.com/tidwall/btree"

	"mqttdb/internal/trie"
)

// The tables that db knows. Any other name is a side table: its values are opaque, are stored in
// the same commits as the documents, and do not move the revision.
const (
	Docs    = ""
	Queries = "queries"
	// Marks has a few bytes for each view, without which it could not show the last writes.
	// So they may use the reserve of a disk that is too full for other writes.
	Marks = "views"
)

// tombstonesOf names the table that remembers what was deleted from table, if there is one.
func tombstonesOf(table string) (string, bool) {
	switch table {
	case Docs:
		return "deleted", true
	case Queries:
		return "deleted queries", true
	}
	return "", false
}

// Record is one entry of a table. It never changes: a write makes a new one.
type Record struct {
	ID      string
	Value   string // for a document, normal JSON that ends in _id and _rev
	Rev     int64  // how often it has changed since it was created
	Written uint64 // the database's revision after its last change
	Order   uint64 // its place in id order
	Expires int64  // Unix time in milliseconds, or 0 for never
}

// Snapshot is the state of the database after one commit. It never changes.
type Snapshot struct {
	position
	created uint64 // how many places in id order have been given out
	tables  map[string]*Table
	newer   chan struct{}
}

// Rev is the number of document changes so far.
func (s *Snapshot) Rev() uint64 { return s.rev }

// Newer is closed once there is a later snapshot.
func (s *Snapshot) Newer() <-chan struct{} { return s.newer }

// Docs returns the documents.
func (s *Snapshot) Docs() Table { return s.Table(Docs) }

// Table returns the table of that name, which is empty if it was never written.
func (s *Snapshot) Table(name string) Table {
	if t := s.tables[name]; t != nil {
		return *t
	}
	return Table{}
}

// Deleted reports whether the last thing that happened to a document or query was its deletion.
// That is remembered as long as the change log reaches back, or DB.KeepDeletions asks.
func (s *Snapshot) Deleted(table, id string) bool { return s.tombstone(table, id) != nil }

// Deletions has a record, with only ID and Written, for each document or query that counts as Deleted.
func (s *Snapshot) Deletions(table string) Table {
	if name, kept := tombstonesOf(table); kept {
		return s.Table(name)
	}
	return Table{}
}

func (s *Snapshot) tombstone(table, id string) *Record { return s.Deletions(table).Get(id) }

// lastChange returns the revision at which a document was last written or deleted, or 0.
func (s *Snapshot) lastChange(id string) uint64 {
	if r := s.Docs().Get(id); r != nil {
		return r.Written
	}
	if r := s.tombstone(Docs, id); r != nil {
		return r.Written
	}
	return 0
}

func (s *Snapshot) bytes() (total int64) {
	for _, t := range s.tables {
		total += t.bytes
	}
	return total
}

// Table is a set of records with distinct ids.
type Table struct {
	records trie.Trie[Record]          // by Order
	orders  *btree.Map[string, uint64] // by ID; it only changes when a record comes or goes
	bytes   int64
}

// Len returns the number of records.
func (t Table) Len() int {
	if t.orders == nil {
		return 0
	}
	return t.orders.Len()
}

// Bytes returns the size of all ids and values.
func (t Table) Bytes() int64 { return t.bytes }

// Get returns the record with that id, or nil.
func (t Table) Get(id string) *Record {
	if t.orders == nil {
		return nil
	}
	order, found := t.orders.Get(id)
	if !found {
		return nil
	}
	return t.records.Get(order)
}

// All yields the records in id order: in order of creation, except that documents whose id is
// an integer come first, ascending.
func (t Table) All() iter.Seq[*Record] { return t.records.From(0) }

// FromOrder is All for the records with at least that Order.
func (t Table) FromOrder(order uint64) iter.Seq[*Record] { return t.records.From(order) }

// From yields the records in the byte order of their ids, from id on.
func (t Table) From(id string) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		if t.orders != nil {
			t.orders.Ascend(id, func(_ string, order uint64) bool { return yield(t.records.Get(order)) })
		}
	}
}

// Diff yields, in id order, each place where t differs from old. Either record may be nil, and
// a record that was deleted and created again may have moved. It costs by the size of the
// difference, so a reader needs no queue of changes: it keeps the last table that it saw.
func (t Table) Diff(old Table) iter.Seq2[*Record, *Record] { return t.records.Diff(old.records) }
