package archive

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/archive/spool"
	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/wildcard"
)

// maxScan is how many changes one read looks at, so that the cursor also moves past unwanted ones.
const maxScan = 100_000

// changeLog is the source of the own database: a snapshot, if one is due, and then the log.
//
// The database cannot show an old state again after a restart, so a snapshot is copied to a spool
// first. Its records are then the same however often they are read.
type changeLog struct {
	db       *db.DB
	name     string
	prefix   string   // of a document's topic
	filters  []string // of ids
	dir      string   // of the snapshot
	snapshot *spool.Spool
	log      *slog.Logger
}

// openChangeLog returns the source and the cursor to go on from, which must be saved before any write.
func (p *pipeline) openChangeLog(opts Options) (source, cursor, error) {
	name := database(opts.Name)
	l := &changeLog{db: opts.DB, name: p.Name, prefix: name.docPrefix(), dir: p.folder.path("snapshot"), log: p.log}
	for _, filter := range name.filters(p.Source) {
		l.filters = append(l.filters, strings.TrimPrefix(filter, l.prefix))
	}
	at, err := l.resume(p.state.Cursor, p.Source.Start)
	if err != nil {
		return nil, at, err
	}
	return l, at, l.release(at)
}

func (l *changeLog) resume(at cursor, start string) (_ cursor, err error) {
	switch {
	case !at.Following && start == StartNow:
		at.Following, at.Rev = true, l.db.Snapshot().Rev()
	case !at.Following:
		return l.copySnapshot(at)
	case at.Rev < l.db.LogStart() || at.Rev > l.db.Snapshot().Rev():
		return l.bridgeGap(at)
	case at.Document < at.SnapshotEnd:
		if l.snapshot, err = spool.Open(l.dir, at.Document, nil); err == nil && l.snapshot.End() != at.SnapshotEnd {
			l.log.Warn("the copy of the snapshot is incomplete; a new snapshot follows")
			return l.copySnapshot(at)
		}
	}
	return at, err
}

func (l *changeLog) bridgeGap(at cursor) (cursor, error) {
	l.log.Warn("gap: the change log does not hold the archiver's position; a snapshot follows",
		"archivedRev", at.Rev, "logStartRev", l.db.LogStart(), "databaseRev", l.db.Snapshot().Rev())
	return l.copySnapshot(at)
}

func (l *changeLog) wants(id string) bool {
	return slices.ContainsFunc(l.filters, func(filter string) bool { return wildcard.Match(filter, id) })
}

// copySnapshot spools the current documents, in the order of their last change.
func (l *changeLog) copySnapshot(at cursor) (_ cursor, err error) {
	if err := errors.Join(l.close(), os.RemoveAll(l.dir)); err != nil {
		return at, err
	}
	// Entries go on from the old count, so a crash before the new cursor is saved cannot mix the two up.
	first := at.SnapshotEnd + 1
	if l.snapshot, err = spool.Open(l.dir, first, nil); err != nil {
		return at, err
	}
	now, state := time.Now().UnixNano(), l.db.Snapshot()
	var documents []*db.Record
	for document := range state.Docs().All() {
		if l.wants(document.ID) {
			documents = append(documents, document)
		}
	}
	slices.SortStableFunc(documents, func(a, b *db.Record) int { return cmp.Compare(a.Written, b.Written) })
	var entries []spool.Entry
	for i, size := 0, 0; i < len(documents); i++ {
		document := documents[i]
		entries = append(entries, spool.Entry{Time: now, Seq: document.Written, Topic: document.ID, Payload: document.Value})
		if size += len(document.Value); size >= batchBytes || i == len(documents)-1 {
			if err := l.snapshot.Append(entries); err != nil {
				return at, errors.Join(err, l.close())
			}
			entries, size = entries[:0], 0
		}
	}
	at.Following, at.Rev, at.Document, at.SnapshotEnd = true, state.Rev(), first, l.snapshot.End()
	return at, nil
}

func (l *changeLog) backlog(after cursor) (uint64, <-chan struct{}) {
	state := l.db.Snapshot()
	return after.SnapshotEnd - after.Document + state.Rev() - after.Rev, state.Newer()
}

func (l *changeLog) full() bool { return false }

func (l *changeLog) read(from cursor, count int) (batch, error) {
	if from.Document < from.SnapshotEnd {
		return l.readSnapshot(from, count)
	}
	waiting, _ := l.backlog(from)
	b, size := batch{records: make([]sink.Record, 0, min(uint64(count), waiting)), end: from}, 0
	err := l.db.Changes(from.Rev, func(change db.Change) bool {
		b.end.Rev = change.Rev
		if l.wants(change.ID) {
			change.Doc = strings.Clone(change.Doc) // add copies the id
			l.add(&b, change)
			size += len(change.Doc)
		}
		return len(b.records) < count && size < batchBytes && change.Rev-from.Rev < maxScan
	})
	if err != nil && fault.CodeOf(err) == fault.Gone {
		next, err := l.bridgeGap(from)
		return batch{end: next}, err
	}
	b.after = func(i int) cursor {
		from.Rev, from.Time = b.records[i].Seq, b.records[i].Time.UnixNano()
		return from
	}
	return b, err
}

func (l *changeLog) readSnapshot(from cursor, count int) (batch, error) {
	entries, next, err := l.snapshot.Read(count, batchBytes)
	b := batch{end: from}
	for _, entry := range entries {
		l.add(&b, db.Change{Rev: entry.Seq, ID: entry.Topic, Time: time.Unix(0, entry.Time), Doc: entry.Payload})
	}
	b.end.Document = next
	b.after = func(i int) cursor {
		from.Document, from.Time = next-uint64(len(entries)-1-i), b.records[i].Time.UnixNano()
		return from
	}
	return b, err
}

// add keeps the times rising, also within a snapshot and where the log takes over from one.
func (l *changeLog) add(b *batch, change db.Change) {
	b.end.Time = max(change.Time.UnixNano(), b.end.Time+1)
	topic := l.prefix + change.ID
	b.records = append(b.records, sink.Record{
		Topic: topic, Payload: change.Doc, Time: time.Unix(0, b.end.Time),
		ID: topic[len(l.prefix):], Own: true, Seq: change.Rev,
	})
}

func (l *changeLog) release(saved cursor) error {
	l.db.Hold(l.name, saved.Rev)
	if l.snapshot == nil || saved.Document < l.snapshot.End() {
		return nil
	}
	return errors.Join(l.close(), os.RemoveAll(l.dir))
}

func (l *changeLog) stop() {}

func (l *changeLog) close() error {
	snapshot := l.snapshot
	if l.snapshot = nil; snapshot == nil {
		return nil
	}
	return snapshot.Close()
}
