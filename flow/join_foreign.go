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

// joinForeign has three stages. One keeps the left rows, and subscribes each to its right row. The next
// answers with that row, at once and whenever it changes. The first then joins them, and the last keeps the results.
func joinForeign[L, R, T any](name string, l *Table[referring[L]], r *Table[R], j joiner[L, R, T], c codec.Codec[T]) *Table[T] {
	l.node.needs(j.given)
	last := newStage(l.node.app, name, c, string(j.kind)+"Foreign", describe(c))
	stage := newHelperStage(last.stage, "left", l.node.codec, "JoinForeign", l.describe())
	lefts, answers := tableInbox(stage.stage, "in", l), newInbox(stage.stage, "answers", answerCodec(r.node.codec))
	requests := addPublisher(last.stage, r, answers)
	requests.writtenBy(lefts.input)
	results := newInbox(last.stage, "in", c)
	results.writtenBy(lefts.input, answers.input)
	last.lateBy = max(l.node.lateBy, r.node.lateBy)

	sendResult := func(e goka.Event, l *L, r *R) {
		if result := j.join(l, r); result != nil {
			results.send(e, messageOf(e, *result))
		} else {
			results.send(e, deletionOf[T](e))
		}
	}
	bind(stage, lefts, func(ctx *goka.Context[referring[L]], m message[referring[L]]) error {
		ask := func(kind requestKind, rightKey string) {
			requests.send(ctx, message[request]{key: rightKey, at: m.at, value: request{kind, m.key}})
		}
		if former := ctx.Value().to; former != "" && former != m.value.to {
			ask(unsubscribe, former)
		}
		setRow(ctx, m.row())
		switch {
		case m.deleted:
			sendResult(ctx, nil, nil)
		case m.value.to == "":
			sendResult(ctx, &m.value.row, nil)
		default:
			ask(subscribe, m.value.to) // the result stays as it is until the answer comes
		}
		return nil
	})
	bind(stage, answers, func(ctx *goka.Context[referring[L]], m message[answer[R]]) error {
		// One right key's answers come in order. Those of a key that the row has left may come at any time.
		if row := valueOf(ctx); row != nil && row.to == m.value.key {
			sendResult(ctx, &row.row, m.value.row)
		}
		return nil
	})
	return keepRows(last, results)
}
