package flow

import (
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// Regroup sums up a table's rows under a new key, from A's zero value on. When a row changes or is deleted,
// what was added for it is subtracted. A group without rows is deleted. add and subtract may change the aggregate in place.
//
// A row that changes within its group is one change of the group. One that moves is a change of each.
func Regroup[T, A any](name string, t *Table[T], groupOf func(key string, row T) string,
	add, subtract func(aggregate A, row T) A, c codec.Codec[A],
) *Table[A] {
	t.outlet.needs(groupOf, add, subtract)
	return tableOf[A](regroup(name, t.outlet, erase(groupOf), eraseFold(add), eraseFold(subtract), formatOf(c)))
}

func regroup(name string, rows *outlet, groupOf func(string, any) string, add, subtract fold, c *format) result {
	groups := newStage(rows.app, name, "Regroup", c.description)
	changes := groups.addInlet("in", &format{description: describeChanges(rows.format)})
	rememberRows(groups, rows.withKeys(groupOf, groups), changes)

	out, sizes := groups.result(c, changes), groups.keepSlot("rows", numbers)
	changes.takeRuns(out)
	changes.bind(func(f *frame.Frame, m message) {
		sum, hasSum := out.row(f)
		stored, hasSize := sizes.get(f)
		size, madeFrom := as[int64](stored.value), f.State
		apply := func(m message) bool {
			before, after, err := rows.format.decodeChange(m.encoded)
			if sum = c.settled(sum, &m); !decoded(f, err) {
				return false
			}
			if before.present {
				sum, size = subtract(sum, before.value), size-1
			}
			if after.present {
				sum, size = add(sum, after.value), size+1
			}
			if size == 0 {
				sum, madeFrom = nil, nil
			}
			return true
		}
		switch {
		case !hasSum || !hasSize || !changes.each(f, m, apply):
		case size == 0:
			sizes.set(f, nil)
			out.delete(f)
		default:
			encoded, err := codec.Int64().Encode(size)
			f.Fail(err)
			sizes.set(f, encoded)
			out.set(f, sum, madeFrom)
		}
	})
	return out
}

// rememberRows adds a stage that keeps each row as it was added, with its group. To work
// that out anew from the former row would go wrong once a step before it has changed.
func rememberRows(groups *stage, keyedRows *outlet, changes inlet) {
	s := groups.addHelper("rows", "Regroup", keyedRows.describeRows())
	in := s.takeTable("in", keyedRows)
	in.storedRow, s.sight, groups.sight = stateIsRow, seesLatest, seesLatest
	changes.sentBy(edge{sender: in.input, key: topology.NewKey})
	groups.lateBy = s.lateBy
	in.bind(func(f *frame.Frame, m message) {
		before, after, ok := replaceKeyedRow(f, m)
		if !ok {
			return
		}
		if before.row != nil && after.row != nil && before.key == after.key {
			changes.sendBytes(f, after.key, m.at, change{before.row, after.row}.encode())
			return
		}
		if before.row != nil {
			changes.sendBytes(f, before.key, m.at, change{before: before.row}.encode())
		}
		if after.row != nil {
			changes.sendBytes(f, after.key, m.at, change{after: after.row}.encode())
		}
	})
}

// withKeys makes a [keyedRow] of each row, for an operator's stage.
func (o *outlet) withKeys(keyOf func(key string, row any) string, s *stage) *outlet {
	out := &outlet{provenance: o.provenance, format: &format{description: "keys with " + o.format.description}}
	table := s.table()
	o.then(func(f *frame.Frame, m message) {
		row, ok := m.bytesIn(f, o.format, table)
		if !ok {
			return
		}
		if !m.deleted {
			m.payload = payload{encoded: keyedRow{keyOf(m.key, m.value), row}.encode(), format: out.format}
		}
		out.push(f, m)
	})
	return out
}

// replaceKeyedRow stores the one that a message holds. A missing one is returned as zero.
func replaceKeyedRow(f *frame.Frame, m message) (before, after keyedRow, ok bool) {
	if before, ok = parseState(f, parseKeyedRow); ok && !m.deleted {
		var err error
		after, err = parseKeyedRow(m.encoded)
		ok = decoded(f, err)
	}
	if ok {
		storeAsRead(f, m)
	}
	return before, after, ok
}
