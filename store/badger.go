package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/gofrs/flock"
)

// MinMaxValue is the least MaxValue of any store, and so bounds one batch of ordinary documents.
// It is also the size of a value-log file.
const MinMaxValue = 32 << 20

// Options are the settings of a Badger store. The zero value suits documents of up to 16 MiB.
type Options struct {
	MaxValue int // the largest value that Put must take
	Logger   *slog.Logger
}

// Badger is a Store in a local folder.
type Badger struct {
	db       *badger.DB
	dir      string
	maxValue int
	lock     *flock.Flock
	log      *badgerLog
	touched  atomic.Int64 // bytes read or written since pages were last released
	maxSize  int64
	mapped   atomic.Int64 // Size when it was last measured, and what has been put since

	writing sync.Mutex // guards the witness, and keeps writes out of a flush, which would refuse them
	witness *witness

	deleting sync.Mutex // taken before writing
	garbage  int64      // bytes deleted since the last collection
}

// Open opens or creates the database in dir. It fails with ErrInUse or ErrDamaged,
// and leaves a folder of a newer format untouched.
func Open(dir string, opts Options) (*Badger, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	lock, err := claim(dir)
	if err != nil {
		return nil, err
	}
	b := &Badger{
		dir:      filepath.Join(dir, "data"),
		maxValue: max(opts.MaxValue, MinMaxValue),
		maxSize:  MaxSize,
		lock:     lock,
		log:      &badgerLog{log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))},
	}
	if err := b.open(filepath.Join(dir, "witness")); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.mapped.Store(b.Size())
	return b, nil
}

func (b *Badger) open(witnessPath string) (err error) {
	if b.witness, err = openWitness(witnessPath); err != nil {
		return err
	}
	suspects := filesEnding(b.dir, ".mem", "MANIFEST")
	if err := removeEmptyLogs(b.dir); err != nil {
		return err
	}
	if err := b.need(minFree / 4); err != nil {
		return err
	}
	if err := checkTables(b.options()); err != nil {
		return err
	}
	if b.db, err = badger.Open(b.options()); err != nil {
		b.db = nil // it can come half built with the error, and would panic in Close
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("opening %s: %s", b.dir, cause)
	}
	whole := b.witness.key == ""
	if err := b.Keys(b.witness.key, "\xff", func(string) bool { whole = true; return false }); err != nil {
		return err
	}
	if !whole {
		return fmt.Errorf("%w: the newest writes are missing from %s; restore a backup, or delete %s to go on without them",
			ErrDamaged, cmp.Or(strings.Join(suspects, " or "), b.dir), witnessPath)
	}
	return nil
}

// options suit few keys with large values, and a small machine.
func (b *Badger) options() badger.Options {
	return badger.DefaultOptions(b.dir).
		WithSyncWrites(true).
		WithVerifyValueChecksum(true).
		WithDetectConflicts(false).
		WithMemTableSize(2 << 20).
		WithNumMemtables(2).
		WithNumCompactors(2).
		WithValueThreshold(1 << 10).
		WithValueLogFileSize(int64(b.maxValue)). // badger refuses a larger value
		WithCompression(options.None).           // the values are compressed already
		WithBlockCacheSize(0).
		WithMetricsEnabled(false).
		WithLogger(b.log)
}

// MaxValue implements Store.
func (b *Badger) MaxValue() int { return b.maxValue }

// Put implements Store.
func (b *Badger) Put(key string, value []byte) error {
	b.touch(len(value))
	b.mapped.Add(int64(len(key) + len(value) + entryOverhead))
	b.writing.Lock()
	defer b.writing.Unlock()
	err := b.update(len(value), func(txn *badger.Txn) error { return txn.Set([]byte(key), value) })
	if err == nil {
		b.witness.saw(key)
	}
	return err
}

// update commits a transaction of about that size. The caller holds b.writing.
func (b *Badger) update(size int, write func(*badger.Txn) error) error {
	if err := b.need(int64(size) + minFree); err != nil {
		return err
	}
	if err := b.db.Update(write); err != nil {
		return err
	}
	if failed := b.log.failedSync.Load(); failed != nil {
		return *failed
	}
	return nil
}

// Scan implements Store.
func (b *Badger) Scan(from, to string, visit func(key string, value []byte) bool) error {
	return b.each(from, to, func(item *badger.Item) (more bool, err error) {
		err = item.Value(func(value []byte) error {
			if len(value) == 0 { // which is how badger reports a value that it cannot read
				file := filepath.Join(b.dir, fmt.Sprintf("%06d.vlog", b.log.unreadable.Load()))
				return fmt.Errorf("%w: %s is missing, cut short or altered", ErrDamaged, file)
			}
			more = visit(string(item.Key()), value)
			b.touch(len(value))
			return nil
		})
		return more, err
	})
}

// Keys implements Store.
func (b *Badger) Keys(from, to string, visit func(key string) bool) error {
	return b.each(from, to, func(item *badger.Item) (bool, error) { return visit(string(item.Key())), nil })
}

func (b *Badger) each(from, to string, visit func(*badger.Item) (more bool, err error)) error {
	return b.db.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		for it.Seek([]byte(from)); it.Valid() && string(it.Item().Key()) < to; it.Next() {
			if more, err := visit(it.Item()); err != nil || !more {
				return err
			}
		}
		return nil
	})
}

// Close closes the store and lets another process open it.
func (b *Badger) Close() (err error) {
	if b.db != nil {
		err = b.db.Close()
	}
	if b.witness != nil {
		err = errors.Join(err, b.witness.file.Close())
	}
	return errors.Join(err, b.lock.Close())
}
