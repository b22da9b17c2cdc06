package flow

import (
	"time"

	"github.com/goka/goka/codec"
)

// RowTime is for [FromTable] and [FromChanges], if the rows hold their own time. That is then the event time of a change, in
// place of the record's timestamp, which only a deletion keeps. T must be the type of the table's rows.
func RowTime[T any](timeOf func(row T) time.Time) SourceOption {
	return rowTime{timeOf, func(row any) time.Time { return timeOf(as[T](row)) }, func(c any) bool {
		_, fits := c.(codec.Codec[T])
		return fits
	}}.option()
}

// A rowTime is a [RowTime] with its type erased.
type rowTime struct {
	given any // the user's function
	of    func(row any) time.Time
	fits  func(codec any) bool
}

func (t rowTime) option() SourceOption {
	return SourceOption{func(source *input) { source.rowTime = &t }}
}

// dateRows applies a source's [RowTime], if it has one. rowOf returns the row in a record's value.
func (in *input) dateRows(rows *outlet, rowOf func(value any) side) {
	t := in.rowTime
	if t == nil {
		return
	}
	rows.needs(t.given)
	rows.app.require(t.fits(rows.format.codec), "source %s has %s, but its RowTime is a %T", in.name(), rows.format.description, t.given)
	rows.hasUndatedDeletions = true
	in.timeOf = func(value any) (time.Time, bool) {
		if row := rowOf(value); row.present {
			return t.of(row.value), true
		}
		return time.Time{}, false
	}
}
