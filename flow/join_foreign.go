package flow

import (
	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

// JoinForeign has a row for each left row whose foreign key is a key of the right table. The result has the
// left row's key, and follows the changes of both. foreignKey returns "" for a row that refers to nothing.
//
// Any number of left rows may refer to one right row.
func JoinForeign[L, R, T any](name string, left *Table[L], right *Table[R],
	foreignKey func(key string, row L) string, combine func(L, R) T, c codec.Codec[T],
) *Table[T] {
	return joinForeign(name, withReference(left, foreignKey), right, innerJoiner(combine), c)
}

// LeftJoinForeign is [JoinForeign] with a row for each left row. combine is given nil for a missing right one.
func LeftJoinForeign[L, R, T any](name string, left *Table[L], right *Table[R],
	foreignKey func(key string, row L) string, combine func(L, *R) T, c codec.Codec[T],
) *Table[T] {
	return joinForeign(name, withReference(left, foreignKey), right, leftJoiner(combine), c)
}

// joinForeign has two stages. This one keeps the left rows, and subscribes each to its right row.
// The other answers with that row, at once and whenever it changes.
func joinForeign[L, R, T any](name string, l *Table[referring[L]], r *Table[R], j joiner[L, R, T], c codec.Codec[T]) *Table[T] {
	l.node.needs(j.given)
	stage := newStage(l.node.app, name, c, string(j.kind)+"Foreign", l.describe(), describe(c))
	lefts, answers := tableInbox(stage.stage, "left", l), newInbox(stage.stage, "answers", answerCodec(r.node.codec))
	requests := addPublisher(stage.stage, r, answers)
	requests.writtenBy(lefts.input)

	out, leftRow := resultOf(stage, lefts.input, answers.input), newSlot(stage, "left", l.node.codec)
	bind(stage, lefts, func(ctx *goka.Context[T], m message[referring[L]]) error {
		ask := func(kind requestKind, rightKey string) {
			requests.send(ctx, message[request]{key: rightKey, at: m.at, value: request{kind, m.key}})
		}
		if before := leftRow.get(ctx); before != nil && before.to != "" && before.to != m.value.to {
			ask(unsubscribe, before.to)
		}
		leftRow.set(ctx, m.row())
		switch {
		case m.deleted:
			out.set(ctx, nil)
		case m.value.to == "":
			out.set(ctx, j.join(&m.value.row, nil))
		default:
			ask(subscribe, m.value.to) // the result stays as it is until the answer comes
		}
		return nil
	})
	bind(stage, answers, func(ctx *goka.Context[T], m message[answer[R]]) error {
		// One right key's answers come in order. Those of a key that the row has left may come at any time.
		if row := leftRow.get(ctx); row != nil && row.to == m.value.key {
			out.set(ctx, j.join(&row.row, m.value.row))
		}
		return nil
	})
	return out
}
