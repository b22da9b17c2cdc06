package state

import (
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/shelf"
)

// An agenda walks one clock's index. It knows only what is stored: a timer is
// found once its checkpoint is, and the key's present state has the last word.
//
// Invariant: every entry below from has been handed out since it was last written.
type agenda struct {
	from shelf.Due
	page []shelf.Due // the entries from there on, as far as they have been read
}

// rewind follows a write of an entry at the given time, or of none at zero.
func (a *agenda) rewind(at int64) {
	if at == 0 {
		return
	}
	if a.page = nil; at <= a.from.At {
		a.from = shelf.Due{At: at}
	}
}

// NextDue returns the key that a clock must attend to next, if it is due by
// now. It returns the same one until [Partition.Attended] is called.
func (p *Partition) NextDue(clock record.Clock, now int64) (key string, due bool, err error) {
	a := &p.agendas[clock]
	if a.from.At > now {
		return "", false, nil
	}
	if len(a.page) == 0 {
		if a.page, err = p.shelf.Dues(clock, a.from); err != nil {
			return "", false, err
		}
	}
	if a.from = (shelf.Due{At: record.Never}); len(a.page) > 0 {
		a.from = a.page[0]
	}
	return a.from.Key, a.from.At <= now, nil
}

// Attended moves on from the key that NextDue has just returned.
func (p *Partition) Attended(clock record.Clock) {
	a := &p.agendas[clock]
	a.from, a.page = a.from.After(), a.page[1:]
}

// Earliest returns a time before which a clock has nothing to attend to.
func (p *Partition) Earliest(clock record.Clock) int64 { return p.agendas[clock].from.At }
