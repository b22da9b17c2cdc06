package collections

import "github.com/goka/goka/internal/hidden"

// A Table is a local copy that is read outside a handler.
type Table interface {
	// ReadCollections passes a key's set, which may be nil, and the time to read. It says where an error arose.
	ReadCollections(key string, read func(set *Set, now int64) error) error
}

// A ReaderPart is a [hidden.Part] that also makes the public type which embeds it a [Reader].
type ReaderPart[T Table] struct{ part[T] }

type part[T any] = hidden.Part[T]

func (p ReaderPart[T]) table() Table { return hidden.Get[T](p.part) }

// A Reader is a public view or reader, whatever the type of its values.
type Reader interface{ table() Table }

// Read is [Table.ReadCollections] for a reader.
func Read(r Reader, key string, read func(set *Set, now int64) error) error {
	return r.table().ReadCollections(key, read)
}
