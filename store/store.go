// Package store keeps values under ordered keys, durably. It knows nothing of what they mean.
package store

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
)

var (
	// ErrNoRoom says that nothing was written because the disk, or etcd, is nearly full.
	ErrNoRoom = errors.New("the storage is nearly full")
	// ErrInUse says that another process has the database open.
	ErrInUse = errors.New("the database is in use by another process")
	// ErrDamaged says that stored data is missing or altered.
	ErrDamaged = errors.New("the database is damaged")
)

// Store is what a database needs of its storage. All methods may be called at once.
// A range runs from its first key up to, but not including, its second.
type Store interface {
	// Put stores a value that is not empty, whole or not at all, and returns once it is synced.
	// After any error but ErrNoRoom, nobody knows which of the two it was.
	Put(key string, value []byte) error
	// Scan visits a range in order, until visit returns false. A value is valid during its visit.
	Scan(from, to string, visit func(key string, value []byte) bool) error
	// Keys is Scan without reading the values.
	Keys(from, to string, visit func(key string) bool) error
	// Delete removes a range, not atomically, and gives its space back.
	// The greatest key of the store must stay: it proves that the newest writes are there.
	Delete(from, to string) error
	// Room returns ErrNoRoom unless that many bytes fit and leave enough for housekeeping.
	Room(bytes int64) error
	// MaxValue is the size of the largest value.
	MaxValue() int
}

// Dir returns the folder of the database with that name. Several share one data directory.
func Dir(dataDir, name string) string {
	return filepath.Join(dataDir, strings.ReplaceAll(url.PathEscape(name), ":", "%3A")+".db")
}
