package flow

import (
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// KeyBy is a stage that puts each row under a new key, such as one of its columns. It remembers that key,
// so a deletion finds it, and a row that gets another leaves the old one.
//
// While several rows have the same new key, the table has the one that has changed last, by event time. The others are kept.
func (t *Table[T]) KeyBy(name string, newKey func(key string, row T) string) *Table[T] {
	t.outlet.needs(newKey)
	return tableOf[T](t.outlet.keyRowsBy(name, erase(newKey)))
}

// keyRowsBy keeps all rows of a new key in the order of their times. Two rows that swap their keys pass
// through different partitions, so one may arrive before the other has left.
func (o *outlet) keyRowsBy(name string, newKey func(string, any) string) result {
	s := newStage(o.app, name, "KeyBy", o.format.description)
	s.gathers = true
	placed := o.withPlaces(s)
	changes := s.addInlet("in", &format{description: describeChanges(placed.format)})
	rememberRows(s, placed.withKeys(newKey, s), changes)

	out, rows := s.result(o.format, changes), s.keepMap("rows")
	changes.bind(func(f *frame.Frame, m message) {
		before, after, err := parseMove(m.encoded)
		if !decoded(f, err) {
			return
		}
		var last keyedRow
		rows.change(f, func(c collections.Collection) {
			if before.row != nil {
				c.Delete(before.key)
			}
			if after.row != nil {
				c.Put(after.key, after.row, 0)
			}
			c.Scan(collections.All, true)(func(place string, row []byte) bool {
				last = keyedRow{place, append([]byte{}, row...)}
				return false
			})
		})
		switch {
		case f.Err != nil:
		case last.row == nil:
			out.delete(f)
		case last.key == after.key || last.key < before.key: // the last row has come, or has left
			if row, ok := o.format.storedSide(f, last.row); ok && setState(f, last.row) {
				out.push(f, messageOf(f, payload{value: row.value, encoded: last.row, format: o.format}))
			}
		}
	})
	return out
}

// withPlaces makes a [keyedRow] of each row, whose key sorts by the row's time and then by its own key. It keeps its value.
func (o *outlet) withPlaces(s *stage) *outlet {
	out := &outlet{provenance: o.provenance, format: &format{description: "times with " + o.format.description}}
	table := s.table()
	o.then(func(f *frame.Frame, m message) {
		row, ok := m.bytesIn(f, o.format, table)
		if !ok {
			return
		}
		if !m.deleted {
			place := collections.Int64Key(record.Millis(m.at)) + m.key
			m.payload = payload{value: m.value, encoded: keyedRow{place, row}.encode(), format: out.format}
		}
		out.push(f, m)
	})
	return out
}

// parseMove returns the zero value for a side of the change that is missing.
func parseMove(data []byte) (before, after keyedRow, err error) {
	moved, err := parseChange(data)
	if err == nil && moved.before != nil {
		before, err = parseKeyedRow(moved.before)
	}
	if err == nil && moved.after != nil {
		after, err = parseKeyedRow(moved.after)
	}
	return before, after, err
}
