package flow

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// maxLeaders bounds one key's result, which is written as a whole whenever it changes.
const maxLeaders = 10_000

// A contender is a row or an event with its rank.
type contender struct {
	rank     []byte
	tiebreak []byte // a row's key, or an event's time
	value    []byte
}

func (c contender) compare(other contender) int {
	if order := bytes.Compare(c.rank, other.rank); order != 0 {
		return order
	}
	if order := bytes.Compare(c.tiebreak, other.tiebreak); order != 0 {
		return order
	}
	return bytes.Compare(c.value, other.value)
}

func (c contender) size() int { return len(c.rank) + len(c.tiebreak) + len(c.value) }

func (c contender) appendTo(data []byte) []byte {
	return record.AppendPresent(record.AppendPresent(record.AppendPresent(data, c.rank), c.tiebreak), c.value)
}

func (c contender) encode() []byte { return c.appendTo(roomFor(c.size())) }

func readContender(r *record.Reader) contender {
	return contender{r.Present(), r.Present(), r.Present()}
}

func parseContender(data []byte) (contender, error) {
	r := record.NewReader(data)
	c := readContender(&r)
	return c, finish(&r)
}

// Leaders are the first contenders of a key, in order.
type leaders []contender

func (l leaders) with(c contender) leaders {
	i, _ := slices.BinarySearchFunc(l, c, contender.compare)
	return slices.Insert(l, i, c)
}

func (l leaders) encode() ([]byte, error) {
	if len(l) > maxLeaders {
		return nil, fmt.Errorf("flow: with their ties there are more than %d leaders: break the ties with Then, or leave out WithTies", maxLeaders)
	}
	size := 0
	for _, c := range l {
		size += c.size() + 4
	}
	data := roomFor(size)
	for _, c := range l {
		data = c.appendTo(data)
	}
	return data, nil
}

func parseLeaders(data []byte) (leaders, error) {
	const usualCount = 10
	r, l := record.NewReader(data), make(leaders, 0, usualCount+1)
	for r.More() {
		l = append(l, readContender(&r))
	}
	return l, finish(&r)
}

// A podium says how many contenders lead.
type podium struct {
	ranking
	places int
}

func newPodium(from *outlet, name string, places int, r ranking) podium {
	from.app.require(places >= 1 && places <= maxLeaders, "stage %s: the first %d are asked for, and it must be from 1 to %d", name, places, maxLeaders)
	from.app.require(len(r.criteria) > 0, "stage %s: the ranking was not made by Highest or Lowest", name)
	for _, c := range r.criteria {
		from.needs(c.given)
	}
	return podium{r, places}
}

func (p podium) String() string { return fmt.Sprintf("%d by %s", p.places, p.ranking) }

// hasRoom reports whether a contender that comes after all of l leads too.
func (p podium) hasRoom(l leaders, next contender) bool {
	return len(l) < p.places || p.ties && bytes.Equal(next.rank, l[len(l)-1].rank)
}

// cut parts those that lead from the others.
func (p podium) cut(l leaders) (kept, others leaders) {
	count := min(p.places, len(l))
	for count < len(l) && p.hasRoom(l[:count], l[count]) {
		count++
	}
	return l[:count], l[count:]
}

// setLeaders stores a key's leaders, and tells the steps that follow if they have changed.
func (r result) setLeaders(f *frame.Frame, l leaders) {
	data, err := l.encode()
	switch {
	case err != nil:
		f.Fail(fmt.Errorf("key %.100q of table %s: %w", f.Key, r.table, err))
	case len(l) == 0:
		r.delete(f)
	case !bytes.Equal(data, f.State):
		setState(f, data)
		if len(r.steps) == 0 { // nobody needs them decoded
			return
		}
		if row, ok := r.format.storedSide(f, data); ok {
			r.push(f, messageOf(f, payload{value: row.value, encoded: data, format: r.format}))
		}
	}
}

// A leadersCodec shows leaders as a slice of E. What it encodes has no ranks, and is only read again.
type leadersCodec[E any] struct {
	description string
	values      *format
	join        func(tiebreak []byte, value any) E
	split       func(E) (tiebreak []byte, value any)
}

func topRowsCodec[T any](rows *format) *leadersCodec[goka.Entry[T]] {
	return &leadersCodec[goka.Entry[T]]{
		"top rows of " + rows.description, rows,
		func(key []byte, row any) goka.Entry[T] { return goka.Entry[T]{Key: string(key), Value: as[T](row)} },
		func(e goka.Entry[T]) ([]byte, any) { return []byte(e.Key), e.Value },
	}
}

func topEventsCodec[T any](events *format) *leadersCodec[T] {
	return &leadersCodec[T]{
		"top events of " + events.description, events,
		func(_ []byte, event any) T { return as[T](event) },
		func(event T) ([]byte, any) { return nil, event },
	}
}

func (c *leadersCodec[E]) describe() string { return c.description }

func (c *leadersCodec[E]) Encode(all []E) (data []byte, err error) {
	for _, e := range all {
		tiebreak, value := c.split(e)
		encoded, err := c.values.Encode(value)
		if err != nil {
			return nil, err
		}
		data = contender{tiebreak: tiebreak, value: encoded}.appendTo(data)
	}
	return data, nil
}

func (c *leadersCodec[E]) Decode(data []byte) ([]E, error) {
	l, err := parseLeaders(data)
	if err != nil {
		return nil, err
	}
	all := make([]E, len(l))
	for i, leader := range l {
		value, err := c.values.Decode(leader.value)
		if err != nil {
			return nil, err
		}
		all[i] = c.join(leader.tiebreak, value)
	}
	return all, nil
}
