// Package migrate takes over the files of mqttDB 1.4 into a new database.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/bytesize"
	"mqttdb/store"
	"mqttdb/views"
)

// The record that tells a database which has imported from one that was merely used first.
const markTable, markID = "migration", "mqttDB"

var errTooLarge = errors.New("raise --max-document to import it")

// Import fills d from <name>.docs, .queries and .views in dataDir, if any exists and nothing was
// ever stored in d. It stores all or nothing, and only reads the files. An entry that cannot be
// carried over is logged; a file that cannot be read is an error. Call it before d is used.
func Import(d *db.DB, dataDir, name string, log *slog.Logger) error {
	stem := filepath.Join(dataDir, name)
	im := &importer{log: log, maxDocument: d.MaxDocument(), defined: map[string]bool{}}
	files := []file{
		{path: stem + ".docs", list: "db", take: im.document, rev: &im.rev},
		{path: stem + ".queries", list: "queries", take: im.query},
		{path: stem + ".views", list: "views", take: im.view},
	}
	if !d.IsNew() {
		imported := d.Snapshot().Table(markTable).Get(markID) != nil
		if !imported && slices.ContainsFunc(files, func(f file) bool { return exists(f.path) }) {
			log.Warn("mqttDB's files are not imported, as this database was used before they came; "+
				"to import them in its place, stop mqttdb and move the database's folder away",
				"files", stem+".*", "folder", store.Dir(dataDir, name))
		}
		return nil
	}
	if found, err := im.read(files); err != nil {
		return fmt.Errorf("importing from mqttDB: %w", err)
	} else if !found {
		return nil
	}
	im.add(markTable, &db.Record{ID: markID, Value: stem})
	if err := d.Seed(im.rev, im.all); err != nil {
		return fmt.Errorf("storing the data of mqttDB: %w", err)
	}
	log.Info("imported mqttDB's files, which are unchanged and not read again", "files", stem+".*",
		"documents", d.Snapshot().Docs().Len(), "views", len(im.defined), "rev", im.rev, "skipped", im.skipped)
	return nil
}

// importer gathers all records before any is stored, as the last byte of a file can still fail it.
// That costs little: the database keeps the same strings in memory.
type importer struct {
	log         *slog.Logger
	maxDocument int

	rev     uint64
	records []tableRecord
	defined map[string]bool // the ids of the imported queries
	skipped int
}

type tableRecord struct {
	table  string
	record *db.Record
}

func (im *importer) read(files []file) (foundAny bool, err error) {
	for _, f := range files {
		found, err := f.read()
		if err != nil {
			return false, err
		}
		if unfinished := f.path + ".new"; exists(unfinished) {
			im.log.Warn("mqttDB was stopped while it saved; this file is not imported, and may hold later writes", "file", unfinished)
		}
		foundAny = foundAny || found
	}
	return foundAny, nil
}

func (im *importer) add(table string, r *db.Record) {
	im.records = append(im.records, tableRecord{table, r})
}

func (im *importer) all(yield func(string, *db.Record) bool) {
	for _, r := range im.records {
		r.record.Written = im.rev // the files do not say when; this is the latest it can be
		if !yield(r.table, r.record) {
			return
		}
	}
}

func (im *importer) skip(kind, id string, reason error) {
	im.skipped++
	im.log.Warn("an entry of mqttDB cannot be imported", kind, id, "reason", reason)
}

func (im *importer) document(id string, entry []byte) error {
	rev := gjson.GetBytes(entry, "_rev")
	r, err := db.Document(id, max(rev.Int(), 0), entry)
	if err != nil {
		im.skip("document", id, err)
		return nil
	}
	if len(r.Value) > im.maxDocument && len(r.Body()) > im.maxDocument {
		return fmt.Errorf("the document has %d bytes, and the limit is %s; %w", len(r.Body()), bytesize.Size(im.maxDocument), errTooLarge)
	}
	if rev.Type != gjson.Number || rev.Int() < 0 {
		im.log.Warn("a document of mqttDB has no valid _rev", "document", id, "given", r.Rev)
	}
	im.add(db.Docs, r)
	return nil
}

func (im *importer) query(id string, entry []byte) error {
	ops, err := views.Define(id, entry)
	if err = cmp.Or(db.CheckID(id), err); err != nil {
		im.skip("query", id, err)
		return nil
	}
	for _, op := range ops {
		im.add(op.Table, &db.Record{ID: op.ID, Value: string(op.Payload)})
	}
	im.defined[id] = true
	return nil
}

func (im *importer) view(id string, entry []byte) error {
	if !im.defined[id] {
		im.skip("view", id, errors.New("it has no query"))
	} else if table, r, err := views.Adopt(id, string(entry)); err != nil {
		im.skip("view", id, fmt.Errorf("its _rev starts again: %w", err))
	} else {
		im.add(table, r)
	}
	return nil
}
