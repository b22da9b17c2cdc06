package frame

import (
	"fmt"
)

// A Query asks for one key of another table.
type Query struct {
	Topic  string
	Join   bool // by the message's own key and partition
	Key    string
	Decode func([]byte) error
	Found  bool
}

// Answer runs a query.
func (f *Frame) Answer(q *Query) (err error) {
	var value []byte
	if table := f.Targets.Joins[q.Topic]; q.Join && table != nil {
		q.Key = f.Key
		if f.Record.Key != nil {
			value, err = table.Join(f.Input.Partition, q.Key)
		}
	} else if table := f.Targets.Lookups[q.Topic]; !q.Join && table != nil {
		value, err = table.Lookup(q.Key)
	} else if q.Join {
		return miswired("table %q is not joined: declare it with the graph's Join", q.Topic)
	} else {
		return miswired("table %q is not looked up: declare it with the graph's Lookup", q.Topic)
	}
	if value != nil {
		err = q.Decode(value)
		q.Found = err == nil
	}
	if err != nil {
		return &Fatal{fmt.Errorf("key %.100q of table %s: %w", q.Key, q.Topic, err)}
	}
	return nil
}
