package store

import (
	"fmt"
	"math/bits"

	"mqttdb/internal/bytesize"
)

// MaxSize is the size up to which a Badger store has Room: 1 GiB in a 32-bit program, and in effect
// no limit in a 64-bit one. badger maps all its files, and a write fails for good once they
// no longer fit beside the heap, in an address space of as little as 2 GiB.
const MaxSize int64 = 1 << (bits.UintSize - 2)

// entryOverhead is more than badger adds to a key and its value.
const entryOverhead = 128

// mappable returns an ErrNoRoom unless the store can grow by that many bytes.
func (b *Badger) mappable(bytes int64) error {
	if b.mapped.Load()+bytes > b.maxSize {
		b.mapped.Store(b.Size()) // deletions are not counted
	}
	if b.mapped.Load()+bytes > b.maxSize {
		return unmappableError(b.maxSize)
	}
	return nil
}

type unmappableError bytesize.Size

func (e unmappableError) Error() string {
	return fmt.Sprintf("the data files have reached %s, which is all that a 32-bit system can map", bytesize.Size(e))
}

func (unmappableError) Is(target error) bool { return target == ErrNoRoom }
