package replica

import "github.com/goka/goka/internal/collections"

// A Reader is what the public reader is defined as.
type Reader[T any] struct {
	readerPart
	typed Typed[T]
}

type readerPart = collections.ReaderPart

// NewReader returns a reader of a copy.
func NewReader[T any](typed Typed[T]) Reader[T] {
	return Reader[T]{collections.NewReaderPart(typed), typed}
}

// Typed returns the copy that it reads.
func (r *Reader[T]) Typed() Typed[T] { return r.typed }
