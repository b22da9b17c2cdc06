package replica

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// ErrNotOwned is the error of asking a processor for a key that belongs in another instance.
var ErrNotOwned = errors.New("its partition does not run in this instance")

// A PartialTable is a table that has only some of the partitions.
type PartialTable interface {
	Table
	// Walkable is Readable for a walk. It fails while a partition that it should have is not there,
	// and a read fails once its partition has left.
	Walkable() (all localstore.Partitions, partitions int32, err error)
	// Partitioners returns those that may have placed the table's keys, given what Readable returned.
	Partitioners(own localstore.Partitions, partitions int32) ([]record.Partitioner, error)
}

// A Typed is a table with what it takes to find and decode its values.
type Typed[T any] struct {
	Table
	Topic topology.Topic
	Codec codec.Codec[T]
}

// Value returns nil for a key that has none.
func (t Typed[T]) Value(key string) ([]byte, error) {
	all, partitions, err := t.Readable()
	if err != nil {
		return nil, err
	}
	data, err := all.Find(key, t.Home(key, partitions))
	if data == nil && err == nil {
		err = t.checkOwned(key, all, partitions)
	}
	return data, t.withState(err)
}

// Decode turns a codec's refusal or panic into an error that wraps [handlers.ErrUndecodable].
func (t Typed[T]) Decode(data []byte) (value T, err error) {
	err = engine.Guard(func() (err error) {
		value, err = t.Codec.Decode(data)
		return err
	})
	if err != nil && !errors.Is(err, codec.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", handlers.ErrUndecodable, err)
	}
	return value, err
}

// Values returns the keys of a span that have a value, in order. It gives all of them, or ends with an error.
func (t Typed[T]) Values(keys localstore.Span) iter.Seq2[record.Change, error] {
	return func(yield func(record.Change, error) bool) {
		open := t.Readable
		if partial, ok := t.Table.(PartialTable); ok {
			open = partial.Walkable
		}
		all, partitions, err := open()
		if err != nil {
			yield(record.Change{Key: keys.From}, err)
			return
		}
		for row, err := range all.Values(keys, func(key string) int32 { return t.Home(key, partitions) }) {
			if !yield(row, t.withState(err)) {
				return
			}
		}
	}
}

// withState adds to a read's error that the table has become unreadable meanwhile, as when its store is damaged or closed.
func (t Typed[T]) withState(err error) error {
	if err == nil {
		return nil
	}
	if _, _, state := t.Readable(); state != nil && !errors.Is(err, state) {
		return fmt.Errorf("%w: %w", state, err)
	}
	return err
}

// ReadCollections implements [collections.Table].
func (t Typed[T]) ReadCollections(key string, read func(set *collections.Set, now int64) error) error {
	all, partitions, err := t.Readable()
	if err != nil {
		return t.Explain(key, err)
	}
	set, err := all.FindCollections(key, t.Home(key, partitions))
	var now int64
	if set != nil {
		now = all[0].Time().UnixMilli()
	} else if err == nil {
		err = t.checkOwned(key, all, partitions)
	}
	if err == nil {
		err = read(set, now)
	}
	return t.Explain(key, t.withState(err))
}

// Home returns the partition that the declared partitioner names.
func (t Typed[T]) Home(key string, partitions int32) int32 {
	home, _ := t.Topic.Partitioner.Partition([]byte(key), partitions)
	return home
}

// checkOwned returns an error if a key that was not found may lie in another instance.
func (t Typed[T]) checkOwned(key string, own localstore.Partitions, partitions int32) error {
	source, partial := t.Table.(PartialTable)
	if !partial {
		return nil
	}
	// A partition that has left during the read may have been emptied.
	still, _, err := source.Readable()
	own = slices.DeleteFunc(slices.Clone(own), func(read localstore.Partition) bool {
		return !slices.ContainsFunc(still, func(s localstore.Partition) bool { return s.Number == read.Number })
	})
	if err != nil || len(own) == int(partitions) {
		return err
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

// Explain adds the key and the table to an error.
func (t Typed[T]) Explain(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read key %.100q of table %s: %w", key, t.Topic.Name, err)
}
