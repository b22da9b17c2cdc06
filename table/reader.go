// Package table reads tables: a whole one through a [View], or a processor's own
// partitions through a [Reader]. Applications use the aliases in package goka.
package table

import (
	"iter"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/replica"
)

var (
	// ErrRestoring is wrapped by the error of a read before the copy has caught up,
	// also if a view's Run has yet to begin.
	ErrRestoring = replica.ErrRestoring

	// ErrNotRunning is wrapped by the error of using a view after its Run has
	// returned, or a processor while its Run is not under way.
	ErrNotRunning = replica.ErrNotRunning

	// ErrNotOwned is wrapped by the error of asking a processor for a key that
	// belongs in a partition which it does not run.
	ErrNotOwned = replica.ErrNotOwned
)

// A Reader reads a local copy of a table. It is safe for concurrent use.
type Reader[T any] replica.Reader[T]

func (r *Reader[T]) source() replica.Typed[T] { return (*replica.Reader[T])(r).Typed() }

// An Entry is a key with its value.
type Entry[T any] struct {
	Key   string
	Value T
}

// Get returns a key's value, whatever partitioner wrote it. If the codec refuses
// the bytes or panics, the error wraps [graph.ErrUndecodable].
func (r *Reader[T]) Get(key string) (value T, found bool, err error) {
	data, err := r.source().Value(key)
	if data != nil && err == nil {
		value, err = r.source().Decode(data)
	}
	return value, data != nil && err == nil, r.source().Explain(key, err)
}

// All returns all entries, in the order of their keys' bytes. It is no
// snapshot: it may or may not see changes that happen meanwhile. An error ends it,
// such as [ErrRestoring] if the copy is rebuilt under it.
func (r *Reader[T]) All() iter.Seq2[Entry[T], error] { return r.Prefix("") }

// Prefix is [Reader.All] for the keys that start with prefix.
func (r *Reader[T]) Prefix(prefix string) iter.Seq2[Entry[T], error] {
	return r.scan(localstore.Prefixed(prefix))
}

// Range is [Reader.All] for the keys from one, included, to another, excluded.
func (r *Reader[T]) Range(from, to string) iter.Seq2[Entry[T], error] {
	return r.scan(localstore.Span{From: from, To: to, HasEnd: true})
}

func (r *Reader[T]) scan(keys localstore.Span) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		for row, err := range r.source().Values(keys) {
			entry := Entry[T]{Key: row.Key}
			if err == nil {
				entry.Value, err = r.source().Decode(row.Value)
			}
			if !yield(entry, r.source().Explain(row.Key, err)) || err != nil {
				return
			}
		}
	}
}
