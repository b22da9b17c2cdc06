package graph

import (
	"bytes"
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/handlers"
)

// An EntryKey is what a [Map] is ordered by. Strings are ordered by their bytes. A time
// is an instant: it keeps its nanoseconds, and is read back in UTC.
type EntryKey interface {
	string | int64 | time.Time
}

// A Collection is a [Map] or a [List] of any type.
type Collection interface {
	Name() string
	anyKept
}

type (
	anyKept = handlers.AnyKept
	kept    = handlers.Kept
)

// A Map gives each key of a table an ordered map from K to V, of any size.
// A message pays only for the entries that it touches.
type Map[K EntryKey, V any] struct{ collection[K, V] }

// NewMap declares a map, for [Graph.Keep]. A mistake in it is reported where it is used.
func NewMap[K EntryKey, V any](name string, c codec.Codec[V], options ...CollectionOption) Map[K, V] {
	kind := collections.StringMap
	switch any(*new(K)).(type) {
	case int64:
		kind = collections.Int64Map
	case time.Time:
		kind = collections.TimeMap
	}
	return Map[K, V]{collection[K, V]{declareCollection(name, kind, c != nil, options), c}}
}

// Of returns the entries of the key that is being handled.
func (m Map[K, V]) Of(e context.Event) MapEntries[K, V] { return MapEntries[K, V]{m.open(e)} }

// A List gives each key of a table a list of V, of any size. It grows at its end, and is trimmed at its front.
//
// An entry's key is its index. Trimming does not change it, but a list that has become empty starts from zero again.
type List[V any] struct{ collection[int64, V] }

// NewList declares a list, for [Graph.Keep]. A mistake in it is reported where it is used.
func NewList[V any](name string, c codec.Codec[V], options ...CollectionOption) List[V] {
	return List[V]{collection[int64, V]{declareCollection(name, collections.List, c != nil, options), c}}
}

// Of returns the entries of the key that is being handled.
func (l List[V]) Of(e context.Event) ListEntries[V] { return ListEntries[V]{l.open(e)} }

// A CollectionOption is a setting of a map or list.
type CollectionOption struct {
	apply func(*collections.Declaration)
}

// EntryTimeToLive has each entry expire when it has not been written for that long, by the wall clock.
func EntryTimeToLive(d time.Duration) CollectionOption {
	return CollectionOption{func(c *collections.Declaration) {
		c.TimeToLive = d
		if d < time.Millisecond {
			c.Err = fmt.Errorf("collection %s has a time to live of %s, which is under a millisecond", c.Name, d)
		}
	}}
}

// Keep declares maps and lists that each key has beside its value. They live in the table's
// own topic and store, and change atomically with the value.
func (g *Graph[S]) Keep(kept ...Collection) *Graph[S] {
	g.def.collections = append(g.def.collections, kept...)
	return g
}

type collection[K EntryKey, V any] struct {
	kept
	codec codec.Codec[V]
}

func declareCollection(name string, kind collections.Type, hasCodec bool, options []CollectionOption) kept {
	declared := collections.Declaration{Name: name, Type: kind}
	for _, o := range options {
		if o.apply != nil {
			o.apply(&declared)
		}
	}
	switch {
	case !legalTopicName.MatchString(name) || collections.IsOwn(name):
		declared.Err = fmt.Errorf("%q is not a collection's name: use 1 to 249 ASCII letters, digits, '.', '_' and '-', and do not start with \"goka.\"", name)
	case !hasCodec:
		declared.Err = fmt.Errorf("collection %s has no codec", name)
	}
	return handlers.NewKept(declared)
}

// Name returns the collection's name.
func (c collection[K, V]) Name() string { return c.declaration().Name }

func (c collection[K, V]) declaration() collections.Declaration {
	return handlers.DeclarationOf(c.kept)
}

// decode copies the bytes, since a codec may return them as they are.
func (c collection[K, V]) decode(key string, data []byte) (V, error) {
	value, err := decodeStored(c.codec, bytes.Clone(data))
	if err != nil {
		err = fmt.Errorf("entry %.100q of collection %s: %w", c.declaration().Type.FormatKey(key), c.declaration().Name, err)
	}
	return value, err
}

func encodeKey[K EntryKey](key K) string {
	switch key := any(key).(type) {
	case int64:
		return collections.Int64Key(key)
	case time.Time:
		return collections.TimeKey(key)
	default:
		return key.(string)
	}
}

func decodeKey[K EntryKey](encoded string) (key K) {
	switch key := any(&key).(type) {
	case *int64:
		*key = collections.KeyInt64(encoded)
	case *time.Time:
		*key = collections.KeyTime(encoded)
	case *string:
		*key = encoded
	}
	return key
}

func keysBetween[K EntryKey](from, to K) collections.Keys {
	return collections.Keys{From: encodeKey(from), To: encodeKey(to)}
}

func keysFrom[K EntryKey](from K) collections.Keys {
	return collections.Keys{From: encodeKey(from), Unbounded: true}
}
