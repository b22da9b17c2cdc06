package graph

import (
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
func (g *Graph[S]) Join(tables ...TableTopic) *Graph[S] {
	g.joins = append(g.joins, tables...)
	return g
}

// Lookup declares tables that handlers read with [Table.Lookup]. Each instance
// copies them whole, and catches up before its first message.
func (g *Graph[S]) Lookup(tables ...TableTopic) *Graph[S] {
	g.lookups = append(g.lookups, tables...)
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
	q.Decode = func(data []byte) (err error) {
		value, err = t.codec.Decode(data)
		return err
	}
	frame.Use(e, method, func(f *frame.Frame) error { return f.Answer(&q) })
	return value, q.Found
}
