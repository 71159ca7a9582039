package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/store"
)

var (
	// ErrDamaged says that a backup is cut short or altered.
	ErrDamaged = errors.New("the backup is damaged")
	// ErrNotNew says that a backup would replace a database.
	ErrNotNew = errors.New("there is a database already")
)

// Backup is a file that has been read whole and found sound. It holds the records in memory,
// where the database that takes them keeps them anyway.
type Backup struct {
	Header
	Documents int
	// Largest is the size of the largest record, for db.MaxValue.
	Largest int
	records []tableRecord
}

type tableRecord struct {
	table  string
	record *db.Record
}

// Read reads and verifies a backup.
func Read(r io.Reader) (*Backup, error) {
	in, b, sum := bufio.NewReaderSize(r, 256<<10), &Backup{}, sha256.New()
	first, err := in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	if json.Unmarshal(first, &b.Header) != nil || b.Format != format {
		return nil, errors.New("this is no backup of mqttdb, or its first line is damaged; unpack a compressed one first")
	}
	if b.Version != version {
		return nil, fmt.Errorf("the backup has version %d, and this mqttdb reads version %d", b.Version, version)
	}
	if bytes.HasSuffix(first, []byte("\r\n")) {
		return nil, fmt.Errorf("%w: its line ends were changed to CRLF, as a copy in text mode does; change them back", ErrDamaged)
	}
	sum.Write(first)
	for len(b.records) < b.Records {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return nil, b.cutShort(err)
		}
		sum.Write(line)
		if err := b.add(string(line)); err != nil {
			return nil, fmt.Errorf("%w: line %d: %w", ErrDamaged, len(b.records)+2, err)
		}
	}
	want := trailer(sum)
	switch rest, err := io.ReadAll(io.LimitReader(in, int64(len(want))+1)); {
	case err != nil:
		return nil, err
	case len(rest) < len(want):
		return nil, b.cutShort(io.EOF)
	case !bytes.Equal(rest, want):
		return nil, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	return b, nil
}

// cutShort words the end of a file that should go on, and passes any other error on.
func (b *Backup) cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it is cut short after %d of %d records", ErrDamaged, len(b.records), b.Records)
	}
	return err
}

func (b *Backup) add(line string) (err error) {
	var table string
	r := &db.Record{Written: b.Rev}
	for name, value := range gjson.Parse(line).ForEach {
		switch name.Str {
		case "table":
			table = value.Str
		case "id":
			r.ID = value.Str
		case "written":
			r.Written = value.Uint()
		case "expires":
			r.Expires = value.Int()
		case "doc", "value":
			r.Value = value.Raw
		}
	}
	if table == db.Docs {
		doc, err := document(r.Value)
		if err != nil {
			return err
		}
		r.ID, r.Rev, r.Value = doc.ID, doc.Rev, doc.Value
		b.Documents++
	}
	b.records, b.Largest = append(b.records, tableRecord{table, r}), max(b.Largest, len(r.Value))
	return nil
}

// document checks a document as it is published, and returns its record.
func document(published string) (*db.Record, error) {
	at := db.StampAt(published)
	if at < 1 {
		return nil, errors.New("it holds no whole document")
	}
	stamp := "{" + published[at:]
	r, err := db.Document(gjson.Get(stamp, "_id").Str, gjson.Get(stamp, "_rev").Int(), []byte(published[:max(at-1, 1)]+"}"))
	if err == nil && r.Value != published {
		err = errors.New("the document is not in the form in which it is stored")
	}
	return r, err
}

// Restore fills a store with all of the backup or none of it. If anything was ever written to a
// database there, it fails with ErrNotNew and changes nothing.
func (b *Backup) Restore(s store.Store) error {
	old, err := db.Open(frozen{s}, db.Options{})
	if err != nil {
		return err
	}
	if _ = old.Close(); !old.IsNew() {
		return ErrNotNew
	}
	d, err := db.Open(s, db.Options{})
	if err != nil {
		return err
	}
	err = d.Seed(b.Rev, func(yield func(string, *db.Record) bool) {
		for _, r := range b.records {
			if !yield(r.table, r.record) {
				return
			}
		}
	})
	return errors.Join(err, d.Close())
}
