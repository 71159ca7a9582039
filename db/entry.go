package db

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/klauspost/compress/s2"

	"mqttdb/store"
)

// entry is a step as it is stored, in the log or in a checkpoint. Its bytes are the action,
// then table, id and value, each after its length, then five numbers; all numbers are varints.
type entry struct {
	action           action
	table, id, value []byte
	rev              int64
	written, order   uint64
	expires          int64
	previous         uint64 // the revision of the document's change before this one, or 0
}

type action byte

const (
	actionPut    action = iota // the record, whole
	actionDelete               // only id and written count
	actionRenew                // only id and expires count
)

// isChange reports whether the entry, if it is from the log, moved the revision.
func (e *entry) isChange() bool { return len(e.table) == 0 && e.action != actionRenew }

func appendEntry(dst []byte, a action, table string, r *Record, previous uint64) []byte {
	dst = append(dst, byte(a))
	for _, text := range [...]string{table, r.ID, r.Value} {
		dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	for _, n := range [...]uint64{uint64(r.Rev), r.Written, r.Order, uint64(r.Expires), previous} {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

// pack compresses entries into one block, in the memory of buffer if that will do. It writes the Snappy
// subset of S2, since the full encoder is deprecated and its successor, MinLZ, ends at 8 MiB.
func pack(buffer, entries []byte) []byte { return s2.EncodeSnappy(buffer[:cap(buffer)], entries) }

// block reads the entries of stored values, each of which is one S2 block.
// It reuses its memory, so an entry is valid until the next one is read.
type block struct {
	data []byte
	err  error
}

var errUnreadable = fmt.Errorf("%w: a stored record cannot be decoded", store.ErrDamaged)

// load unpacks a value and reports whether that worked.
func (b *block) load(value []byte) bool {
	var err error
	if b.data, err = s2.Decode(b.data[:cap(b.data)], value); err != nil {
		b.err = errUnreadable
	}
	return b.err == nil
}

// entries ends early, and sets b.err, at bytes that are no entry.
func (b *block) entries() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		rest := b.data
		number := func() uint64 {
			n, size := binary.Uvarint(rest)
			if size <= 0 {
				b.err = errUnreadable
				return 0
			}
			rest = rest[size:]
			return n
		}
		text := func() (text []byte) {
			if size := number(); size <= uint64(len(rest)) {
				text, rest = rest[:size], rest[size:]
			} else {
				b.err = errUnreadable
			}
			return text
		}
		var e entry
		for len(rest) > 0 {
			e = entry{
				action(number()), text(), text(), text(),
				int64(number()), number(), number(), int64(number()), number(),
			}
			if b.err != nil || !yield(&e) {
				return
			}
		}
	}
}

// replay takes a stored entry again.
func (d draft) replay(e *entry) step {
	s := step{table: string(e.table)}
	if table := d.Table(s.table); e.action == actionPut {
		s.before = table.records.Get(e.order) // a record keeps its place, which is found sooner than its id
	} else {
		s.before = table.Get(string(e.id))
	}
	switch {
	case e.action == actionPut:
		s.after = &Record{Value: string(e.value), Rev: e.rev, Written: e.written, Order: e.order, Expires: e.expires}
		if s.before != nil {
			s.after.ID = s.before.ID
		} else {
			s.after.ID = string(e.id)
		}
		if e.order >= firstCreated {
			d.created = max(d.created, e.order-firstCreated+1)
		}
	case s.before == nil:
		return s
	case e.action == actionRenew:
		s.after = new(*s.before)
		s.after.Expires = e.expires
	}
	d.take(s)
	return s
}
