// Package storage keeps a table's local copy: an ordered map of bytes, on disk
// or in memory. It knows nothing of Kafka. A store is only a cache of the
// changelog, so losing it loses no data.
package storage

import (
	"errors"
	"log/slog"
)

// A Store is an ordered map that all partitions of a table share. It is safe
// for concurrent use, and keeps no slice that it is given.
//
// A crash may lose the latest writes, but only whole calls of Write and
// DeleteRange, and never one without all those after it.
type Store interface {
	// Get returns a copy of the key's value, or nil if there is none. An empty
	// value is not nil.
	Get(key []byte) ([]byte, error)

	// Scan calls visit for each key in [from, to), in order, until it returns
	// false. It sees the store as it was when the call began. The slices are
	// valid only until visit returns, and visit must not call the store.
	Scan(from, to []byte, visit func(key, value []byte) bool) error

	// ScanBackward is Scan in descending order.
	ScanBackward(from, to []byte, visit func(key, value []byte) bool) error

	// Write applies all the changes, in order, or none. One call can have
	// tens of megabytes, whose slices are only lent.
	Write(changes []Change) error

	// DeleteRange removes the keys in [from, to).
	DeleteRange(from, to []byte) error

	// Close saves what has been written. Later calls return an error, and
	// so should those that are waiting, since that is how they are cancelled.
	Close() error
}

// A Change sets a key. A nil Value deletes it.
type Change struct{ Key, Value []byte }

// A Spec says which store to open.
type Spec struct {
	Dir         string // belongs to this store alone, and may not exist yet
	MemoryBytes int64  // for caches and write buffers
	Logger      *slog.Logger
}

// An Opener opens a store. [Pebble] and [Memory] are openers.
type Opener func(Spec) (Store, error)

// ErrCorrupt is wrapped by the errors of a store whose data is damaged. Such a
// store must be empty when it has been closed and opened again; the processor
// then rebuilds it from the changelog.
var ErrCorrupt = errors.New("the local store is corrupt")

var errClosed = errors.New("the local store is closed")
