package flow

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// JoinForeign has a row for each left row whose foreign key is a key of the right table. The result has the
// left row's key, and follows the changes of both. foreignKey returns "" for a row that refers to nothing.
//
// Any number of left rows may refer to one right row.
func JoinForeign[L, R, T any](name string, left *Table[L], right *Table[R],
	foreignKey func(key string, row L) string, combine func(L, R) T, c codec.Codec[T],
) *Table[T] {
	left.outlet.needs(foreignKey)
	return tableOf[T](joinForeign(name, left.outlet, right.outlet, erase(foreignKey), innerJoiner(combine, c)))
}

// LeftJoinForeign is [JoinForeign] with a row for each left row. combine is given nil for a missing right one.
func LeftJoinForeign[L, R, T any](name string, left *Table[L], right *Table[R],
	foreignKey func(key string, row L) string, combine func(L, *R) T, c codec.Codec[T],
) *Table[T] {
	left.outlet.needs(foreignKey)
	return tableOf[T](joinForeign(name, left.outlet, right.outlet, erase(foreignKey), leftJoiner(combine, c)))
}

// joinForeign has three stages. One keeps the left rows, and subscribes each to its right row. The next
// answers with that row, at once and whenever it changes. The first then joins them, and the last keeps the results.
func joinForeign(name string, l, r *outlet, foreignKey func(string, any) string, j joiner) result {
	l.needs(j.given)
	last := newStage(l.app, name, string(j.kind)+"Foreign", j.format.description)
	keyedRows := l.withKeys(foreignKey, last)
	s := last.addHelper("left", "JoinForeign", keyedRows.describeRows())
	lefts, answers := s.takeTable("in", keyedRows), s.addInlet("answers", &format{description: "answers with " + r.format.description})
	lefts.storedRow, s.sight, last.sight = stateIsRow, seesLatest, seesLatest
	requests := addPublisher(last, r, lefts, answers)
	results := last.addInlet("in", j.format)
	results.sentBy(edgesFrom(edge{key: topology.SameKey}, lefts, answers)...)
	last.lateBy, last.combines = max(l.lateBy, r.lateBy), true

	sendResult := func(f *frame.Frame, leftRow, rightRow side) {
		if j.joins(leftRow, rightRow) {
			results.send(f, messageOf(f, payload{value: j.combine(leftRow, rightRow)}))
		} else {
			results.send(f, deletionOf(f))
		}
	}
	lefts.bind(func(f *frame.Frame, m message) {
		before, after, ok := replaceKeyedRow(f, m)
		if !ok {
			return
		}
		if before.key != "" && before.key != after.key {
			requests.sendBytes(f, before.key, m.at, request{unsubscribe, m.key}.encode())
		}
		if after.key != "" { // the result stays as it is until the answer comes
			requests.sendBytes(f, after.key, m.at, request{subscribe, m.key}.encode())
		} else if leftRow, ok := l.format.receivedSide(f, after.row); ok {
			sendResult(f, leftRow, side{})
		}
	})
	answers.bind(func(f *frame.Frame, m message) {
		answer, err := parseAnswer(m.encoded)
		stored, ok := parseState(f, parseKeyedRow)
		// One right key's answers come in order. Those of a key that the row has left may come at any time.
		if !decoded(f, err) || !ok || stored.row == nil || stored.key != answer.key {
			return
		}
		leftRow, hasLeft := l.format.storedSide(f, stored.row)
		if rightRow, hasRight := r.format.receivedSide(f, answer.row); hasLeft && hasRight {
			sendResult(f, leftRow, rightRow)
		}
	})
	return last.keepRows(results)
}
