package graph

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
)

// A TableTopic is a [Table] of any type.
type TableTopic interface {
	context.Topic
	isTable()
}

func (Table[T]) isTable() {}

// Join declares tables that handlers read with [Table.Join]. They must have the
// inputs' partition count and partitioner. An instance copies only the
// partitions that it owns, and catches up on them before their first message.
// If their keys show that another partitioner wrote them, it warns and copies all.
func (g *Graph[S]) Join(tables ...TableTopic) *Graph[S] {
	g.def.joins = append(g.def.joins, tables...)
	return g
}

// Lookup declares tables that handlers read with [Table.Lookup]. Each instance
// copies them whole, and catches up before its first message.
func (g *Graph[S]) Lookup(tables ...TableTopic) *Graph[S] {
	g.def.lookups = append(g.def.lookups, tables...)
	return g
}

// Join returns this table's present value for the message's key. The graph
// must declare the table with [Graph.Join].
func (t Table[T]) Join(e context.Event) (T, bool) { return t.read(e, "Join", frame.Query{Join: true}) }

// Lookup returns this table's present value for any key. The graph must
// declare the table with [Graph.Lookup].
func (t Table[T]) Lookup(e context.Event, key string) (T, bool) {
	return t.read(e, "Lookup", frame.Query{Key: key})
}

func (t Table[T]) read(e context.Event, method string, q frame.Query) (value T, found bool) {
	q.Topic = t.Name()
	frame.Use(e, method, func(f *frame.Frame) error {
		data, err := f.ValueOf(&q)
		if data == nil || err != nil {
			return err
		}
		value, err = decodeStored(t.codec, data)
		found = err == nil
		return q.Explain(err)
	})
	return value, found
}

// decodeStored catches the codec's panic. As the handler's, it would be blamed on the message.
func decodeStored[T any](c codec.Codec[T], data []byte) (value T, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = &context.PanicError{Value: v, Stack: debug.Stack()}
		}
		if err != nil && !errors.Is(err, codec.ErrUnavailable) {
			err = fmt.Errorf("%w: %w", ErrUndecodable, err)
		}
	}()
	return c.Decode(data)
}
