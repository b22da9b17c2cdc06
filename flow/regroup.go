package flow

import (
	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// Regroup sums up a table's rows under a new key, from A's zero value on. When a row changes or is deleted,
// what was added for it is subtracted. A group without rows is deleted. add and subtract may change the aggregate in place.
//
// A row that changes within its group is one change of the group. One that moves is a change of each.
func Regroup[T, A any](name string, t *Table[T], groupOf func(key string, row T) string,
	add, subtract func(aggregate A, row T) A, c codec.Codec[A],
) *Table[A] {
	t.node.needs(add, subtract)
	groups := newStage(t.node.app, name, c, "Regroup", describe(c))
	changes := newInbox(groups.stage, "in", changeCodec(t.node.codec))
	rememberRows(groups.stage, withReference(t, groupOf), changes)

	out, sizes := resultOf(groups, changes.input), newSlot(groups, "rows", codec.Int64())
	bind(groups, changes, func(ctx *goka.Context[A], m message[Change[T]]) error {
		sum, size := ctx.Value(), int64(0)
		if stored := sizes.get(ctx); stored != nil {
			size = *stored
		}
		if row := m.value.Before; row != nil {
			sum, size = subtract(sum, *row), size-1
		}
		if row := m.value.After; row != nil {
			sum, size = add(sum, *row), size+1
		}
		if size == 0 {
			sizes.set(ctx, nil)
			out.set(ctx, nil)
		} else {
			sizes.set(ctx, &size)
			out.set(ctx, &sum)
		}
		return nil
	})
	return out
}

// rememberRows adds a stage that keeps each row as it was added, with its group. To work
// that out anew from the former row would go wrong once a step before it has changed.
func rememberRows[T any](groups *stage, t *Table[referring[T]], changes inbox[Change[T]]) {
	rows := newHelperStage(groups, "rows", t.node.codec, "Regroup", t.describe())
	in := tableInbox(rows.stage, "in", t)
	changes.writtenBy(in.input)
	groups.lateBy = rows.lateBy
	bind(rows, in, func(ctx *goka.Context[referring[T]], m message[referring[T]]) error {
		send := func(group string, change Change[T]) {
			changes.send(ctx, message[Change[T]]{key: group, at: m.at, value: change})
		}
		before, after := valueOf(ctx), m.row()
		setRow(ctx, after)
		if before != nil && after != nil && before.to == after.to {
			send(after.to, Change[T]{&before.row, &after.row})
			return nil
		}
		if before != nil {
			send(before.to, Change[T]{Before: &before.row})
		}
		if after != nil {
			send(after.to, Change[T]{After: &after.row})
		}
		return nil
	})
}

// A referring row has the key of its group, or of its partner in another table.
type referring[T any] struct {
	to  string
	row T
}

func withReference[T any](t *Table[T], keyOf func(key string, row T) string) *Table[referring[T]] {
	t.node.needs(keyOf)
	out := MapTable(t, func(key string, row T) referring[T] { return referring[T]{keyOf(key, row), row} }, referringCodec(t.node.codec))
	out.node.branch = t.node.branch // the step is not the user's
	return out
}
