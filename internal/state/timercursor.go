package state

import (
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// A timerCursor walks one clock's index. It knows only what is stored: a timer is
// found once its checkpoint is, and the key's present state has the last word.
//
// Invariant: every entry below from has been handed out since it was last written.
type timerCursor struct {
	from localstore.Due
	page []localstore.Due // the entries from there on, as far as they have been read
}

// rewind follows a write of an entry at the given time, or of none at zero.
func (c *timerCursor) rewind(at int64) {
	if at == 0 {
		return
	}
	c.page = nil
	if at <= c.from.At {
		c.from = localstore.Due{At: at}
	}
}

// NextDue returns the key that a clock must attend to next, if it is due by
// now. It returns the same one until [Partition.Attended] is called.
func (p *Partition) NextDue(clock record.Clock, now int64) (key string, due bool, err error) {
	c := &p.cursors[clock]
	if c.from.At > now {
		return "", false, nil
	}
	if len(c.page) == 0 {
		if c.page, err = p.local.Dues(clock, c.from); err != nil {
			return "", false, err
		}
	}
	c.from = localstore.Due{At: record.Never}
	if len(c.page) > 0 {
		c.from = c.page[0]
	}
	return c.from.Key, c.from.At <= now, nil
}

// Attended moves on from the key that NextDue has just returned.
func (p *Partition) Attended(clock record.Clock) {
	c := &p.cursors[clock]
	c.from, c.page = c.from.After(), c.page[1:]
}

// Earliest returns a time before which a clock has nothing to attend to.
func (p *Partition) Earliest(clock record.Clock) int64 { return p.cursors[clock].from.At }
