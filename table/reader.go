// Package table reads tables: a whole one through a [View], or a processor's own
// partitions through a [Reader]. Applications use the aliases in package goka.
package table

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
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
	ErrNotOwned = errors.New("its partition does not run in this instance")
)

// A Reader reads a local copy of a table. It is safe for concurrent use.
type Reader[T any] struct{ typed[T] }

type typed[T any] = hidden.Part[replica.Typed[T]]

func (r *Reader[T]) source() replica.Typed[T] { return hidden.Get[replica.Typed[T]](r.typed) }

// An Entry is a key with its value.
type Entry[T any] struct {
	Key   string
	Value T
}

// Get returns a key's value, whatever partitioner wrote it. If the codec refuses
// the bytes or panics, the error wraps [graph.ErrUndecodable].
func (r *Reader[T]) Get(key string) (value T, found bool, err error) {
	all, partitions, err := r.source().Readable()
	var data []byte
	if err == nil {
		data, err = all.Find(key, r.home(key, partitions))
	}
	if data == nil && err == nil {
		err = r.checkOwned(key, all, partitions)
	}
	if data != nil && err == nil {
		value, err = r.decode(data)
	}
	return value, data != nil && err == nil, r.explain(key, err)
}

func (r *Reader[T]) home(key string, partitions int32) int32 {
	home, _ := r.source().Topic.Partitioner.Partition([]byte(key), partitions)
	return home
}

// checkOwned returns an error if a key that was not found may lie in another instance.
func (r *Reader[T]) checkOwned(key string, own localstore.Partitions, partitions int32) error {
	source, partial := r.source().Table.(replica.PartialTable)
	if !partial || len(own) == int(partitions) {
		return nil
	}
	partitioners, err := source.Partitioners(own, partitions)
	if err != nil {
		return err
	}
	var here, elsewhere []record.Partitioner
	for _, p := range partitioners {
		home, _ := p.Partition([]byte(key), partitions)
		if slices.ContainsFunc(own, func(s localstore.Partition) bool { return s.Number == home }) {
			here = append(here, p)
		} else {
			elsewhere = append(elsewhere, p)
		}
	}
	switch {
	case elsewhere == nil:
		return nil
	case here == nil:
		return ErrNotOwned
	default:
		return fmt.Errorf("%w by the %s partitioner, although it does by the %s one: declare the input and the table with the one that the input's writers use",
			ErrNotOwned, elsewhere[0], here[0])
	}
}

func (r *Reader[T]) decode(data []byte) (value T, err error) {
	err = engine.Guard(func() (err error) {
		value, err = r.source().Codec.Decode(data)
		return err
	})
	if err != nil && !errors.Is(err, codec.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", graph.ErrUndecodable, err)
	}
	return value, err
}

// All returns all entries, in the order of their keys' bytes. It is no
// snapshot: it may or may not see changes that happen meanwhile. An error ends it.
func (r *Reader[T]) All() iter.Seq2[Entry[T], error] { return r.Prefix("") }

// Prefix is [Reader.All] for the keys that start with prefix.
func (r *Reader[T]) Prefix(prefix string) iter.Seq2[Entry[T], error] {
	return r.scan(prefix, func(key string) bool { return strings.HasPrefix(key, prefix) })
}

// Range is [Reader.All] for the keys from one, included, to another, excluded.
func (r *Reader[T]) Range(from, to string) iter.Seq2[Entry[T], error] {
	return r.scan(from, func(key string) bool { return key < to })
}

func (r *Reader[T]) scan(from string, within func(key string) bool) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		all, partitions, err := r.source().Readable()
		if err != nil {
			yield(Entry[T]{}, r.explain(from, err))
			return
		}
		for row, err := range all.From(from, func(key string) int32 { return r.home(key, partitions) }) {
			entry := Entry[T]{Key: row.Key}
			if err == nil && !within(row.Key) {
				return
			}
			if err == nil {
				entry.Value, err = r.decode(row.Value)
			}
			if !yield(entry, r.explain(row.Key, err)) || err != nil {
				return
			}
		}
	}
}

func (r *Reader[T]) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read key %.100q of table %s: %w", key, r.source().Topic.Name, err)
}
