package store

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"

	"mqttdb/internal/bytesize"
)

// badger writes through memory maps, where a full disk is a fatal signal and no error.
// So every write first makes sure that it fits.
const (
	// Reserve is the free space below which Room refuses. Deleting and collecting use it.
	Reserve = 64 << 20
	minFree = 16 << 20 // for badger's own flushes and compactions

	deleteBatch  = 2000
	collectEvery = 16 << 20
	releaseEvery = 16 << 20
)

// Room implements Store.
func (b *Badger) Room(bytes int64) error {
	return cmp.Or(b.need(bytes+Reserve), b.mappable(bytes))
}

func (b *Badger) need(bytes int64) error {
	free, err := Free(filepath.Dir(b.dir))
	if err == nil && free < bytes {
		err = fmt.Errorf("%w: %s free on the disk, %s needed", ErrNoRoom, bytesize.Size(free), bytesize.Size(bytes))
	}
	return err
}

// Free returns the bytes that are left on the disk of a folder.
func Free(dir string) (int64, error) { return freeSpace(dir) }

// Delete implements Store.
func (b *Badger) Delete(from, to string) error {
	b.deleting.Lock()
	defer b.deleting.Unlock()
	for {
		var keys [][]byte
		err := b.each(from, to, func(item *badger.Item) (bool, error) {
			keys = append(keys, item.KeyCopy(nil))
			b.garbage += item.EstimatedSize()
			return len(keys) < deleteBatch, nil
		})
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return b.collect()
		}
		if err := b.deleteKeys(keys); err != nil {
			return err
		}
		from = string(keys[len(keys)-1])
	}
}

func (b *Badger) deleteKeys(keys [][]byte) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	return b.update(0, func(txn *badger.Txn) (err error) {
		for _, key := range keys {
			err = errors.Join(err, txn.Delete(key))
		}
		return err
	})
}

// collect removes the value-log files that are mostly garbage, once enough has been deleted.
func (b *Badger) collect() error {
	if b.garbage < collectEvery {
		return nil
	}
	if err := b.flush(); err != nil {
		return err
	}
	b.garbage = 0
	const garbageShare = 0.7
	for {
		// What still lives in a file is copied before the file goes.
		if err := b.need(minFree + int64(b.maxValue)/3); err != nil {
			return err
		}
		if err := b.db.RunValueLogGC(garbageShare); errors.Is(err, badger.ErrNoRewrite) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// flush makes badger compact its newest keys, which is the only way it learns of garbage.
// With keys as few as ours it would not do so for gigabytes. Dropping a prefix that exists forces it.
func (b *Badger) flush() error {
	b.writing.Lock()
	defer b.writing.Unlock()
	dummy := []byte{0}
	if err := b.update(0, func(txn *badger.Txn) error { return txn.Set(dummy, dummy) }); err != nil {
		return err
	}
	return b.db.DropPrefix(dummy)
}

// touch counts traffic, and now and then lets go of the pages that it has mapped.
// They would otherwise show as a gigabyte of this process's memory.
func (b *Badger) touch(bytes int) {
	if b.touched.Add(int64(bytes)) >= releaseEvery {
		b.touched.Store(0)
		go releasePages(b.dir)
	}
}
