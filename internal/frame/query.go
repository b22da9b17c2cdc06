package frame

import (
	"fmt"

	"github.com/goka/goka/internal/collections"
)

// A Query asks for one key of another table.
type Query struct {
	Topic string
	Join  bool // by the message's own key and partition
	Key   string
}

func (f *Frame) copyFor(q *Query) (Copy, error) {
	switch {
	case q.Join && f.Targets.Joins[q.Topic] == nil:
		return nil, miswired("table %q is not joined: declare it with the graph's Join", q.Topic)
	case q.Join:
		q.Key = f.Key
		return f.Targets.Joins[q.Topic], nil
	case f.Targets.Lookups[q.Topic] == nil:
		return nil, miswired("table %q is not looked up: declare it with the graph's Lookup", q.Topic)
	default:
		return f.Targets.Lookups[q.Topic], nil
	}
}

// Explain returns the failure for an error in reading the key, which is no fault of the message.
func (q Query) Explain(err error) error {
	if err == nil {
		return nil
	}
	return &Fatal{fmt.Errorf("key %.100q of table %s: %w", q.Key, q.Topic, err)}
}

// ValueOf returns nil for a key without a value.
func (f *Frame) ValueOf(q *Query) (value []byte, err error) {
	table, err := f.copyFor(q)
	switch {
	case err != nil:
		return nil, err
	case !q.Join:
		value, err = table.Lookup(q.Key)
	case f.Record.Key != nil:
		value, err = table.Join(f.Input.Partition, q.Key)
	}
	return value, q.Explain(err)
}

// CollectionsOf returns nil for a key without collections.
func (f *Frame) CollectionsOf(q *Query) (set *collections.Set, err error) {
	table, err := f.copyFor(q)
	switch {
	case err != nil:
		return nil, err
	case !q.Join:
		set, err = table.LookupCollections(q.Key)
	case f.Record.Key != nil:
		set, err = table.JoinCollections(f.Input.Partition, q.Key)
	}
	return set, q.Explain(err)
}
