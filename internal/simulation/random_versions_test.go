package simulation

import (
	"time"

	"github.com/goka/goka/flow"
)

// joinedByTime draws the sides of a join whose events all wait for the table's last change. rowAt is given the changes of an event's key.
func (d *drawing) joinedByTime(kind joinKind, rowAt func(changes []event, at time.Duration) event) (l *streamNode, r *tableNode, result batch) {
	l, r = d.stream(need{timed: true}), d.table(need{settled: true, ordered: true, timed: true, second: true})
	return l, r, l.flatMap(func(e event) []event {
		var row *uint32
		if met := rowAt(r.filter(func(change event) bool { return change.key == e.key }).events, e.at); !met.deleted {
			row = &met.n
		}
		if !kind.hasResult(&e.n, row) {
			return nil
		}
		return []event{e.with(pair(&e.n, row))}
	})
}

func drawJoinStreamTable(d *drawing, kind joinKind) {
	l, r, result := d.joinedByTime(kind, func(changes []event, at time.Duration) event {
		met, hasHadRow := event{deleted: true}, false
		for _, change := range changes {
			if hasHadRow && change.at > at {
				break
			}
			met, hasHadRow = change, hasHadRow || !change.deleted
		}
		return met
	})
	if kind == innerJoin {
		d.addStream(flow.JoinStreamTable(d.stage(), l.flow, r.flow, d.inner, d.codec()), result)
	} else {
		d.addStream(flow.LeftJoinStreamTable(d.stage(), l.flow, r.flow, d.left, d.codec()), result)
	}
}

func drawJoinAsOf(d *drawing, kind joinKind) {
	l, r, result := d.joinedByTime(kind, func(changes []event, at time.Duration) event {
		met := event{deleted: true}
		for _, change := range changes {
			if change.at <= at && change.at >= met.at {
				met = change
			}
		}
		return met
	})
	asOf := flow.AsOf{Retention: pick(d, time.Millisecond, time.Hour), Grace: pick(d, 0, time.Millisecond, 3*time.Second)}
	result.settled = result.settled && asOf.Grace == 0
	if kind == innerJoin {
		d.addStream(flow.JoinAsOf(d.stage(), l.flow, r.flow, asOf, d.inner, d.codec()), result)
	} else {
		d.addStream(flow.LeftJoinAsOf(d.stage(), l.flow, r.flow, asOf, d.left, d.codec()), result)
	}
}
