package flow

import (
	"errors"

	"github.com/goka/goka/internal/frame"
)

// A Change is what became of a row. Before is nil if it is new, and After if it was deleted.
type Change[T any] struct{ Before, After *T }

// Changes is a stage that keeps a table's rows, and returns an event for each change.
func Changes[T any](name string, t *Table[T]) *Stream[Change[T]] {
	return &Stream[Change[T]]{changes(name, t.outlet, formatOf(changeCodec[T]{t.outlet.format}), func(before, after side) any {
		return Change[T]{pointerTo[T](before), pointerTo[T](after)}
	})}
}

func changes(name string, rows *outlet, c *format, newChange func(before, after side) any) *outlet {
	s := newStage(rows.app, name, "Changes", rows.describeRows())
	in := s.takeTable("in", rows)
	in.storedRow = stateIsRow
	out := newOutlet(s.provenance(in), c)
	in.bind(func(f *frame.Frame, m message) {
		before, ok := rows.format.storedSide(f, f.State)
		encoded := change{f.State, m.encoded}.encode()
		if ok && storeAsRead(f, m) {
			out.push(f, messageOf(f, payload{value: newChange(before, m.side()), encoded: encoded, format: c}))
		}
	})
	return out
}

func describeChanges(rows *format) string { return "changes of " + rows.description }

type changeCodec[T any] struct{ rows *format }

func (c changeCodec[T]) describe() string { return describeChanges(c.rows) }

func (c changeCodec[T]) Encode(v Change[T]) ([]byte, error) {
	encode := func(row *T) ([]byte, error) {
		if row == nil {
			return nil, nil
		}
		return c.rows.Encode(*row)
	}
	before, beforeErr := encode(v.Before)
	after, afterErr := encode(v.After)
	return change{before, after}.encode(), errors.Join(beforeErr, afterErr)
}

func (c changeCodec[T]) Decode(data []byte) (Change[T], error) {
	before, after, err := c.rows.decodeChange(data)
	if err != nil {
		return Change[T]{}, err
	}
	return Change[T]{pointerTo[T](before), pointerTo[T](after)}, nil
}

func (c *format) decodeChange(data []byte) (before, after side, err error) {
	rows, err := parseChange(data)
	if err == nil {
		before, err = c.decodeSide(rows.before)
	}
	if err == nil {
		after, err = c.decodeSide(rows.after)
	}
	return before, after, err
}
