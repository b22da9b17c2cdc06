package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/examples/nexmark/queries"
)

const dayMillis = 24 * 60 * 60 * 1000

// A shift is the number of days by which a file's events are moved, and its rows moved back. Whole days keep all windows aligned.
// A made-up file may need one, since an event time must be after the epoch, and windows in the future do not close.
type shift int64

func shiftFor(q queries.Query, events []queries.Event, now time.Time) (shift, error) {
	earliest, latest := timeSpan(events)
	var days int64
	if earliest.UnixMilli() == 0 {
		days = 1
	}
	if ahead := latest.UnixMilli() + days*dayMillis - now.UnixMilli(); ahead > 0 && len(q.Windows) > 0 {
		days -= ahead/dayMillis + 1
	}
	if earliest.UnixMilli()+days*dayMillis <= 0 {
		return 0, fmt.Errorf("the events reach from %v to %v, and %s cannot close windows over more time than has passed since 1970", earliest.UTC(), latest.UTC(), q.Name)
	}
	return shift(days), nil
}

// timeSpan gives the epoch for no events.
func timeSpan(events []queries.Event) (earliest, latest time.Time) {
	if len(events) == 0 {
		return time.UnixMilli(0), time.UnixMilli(0)
	}
	byTime := func(a, b queries.Event) int { return a.Time().Compare(b.Time()) }
	return slices.MinFunc(events, byTime).Time(), slices.MaxFunc(events, byTime).Time()
}

func (s shift) millis() int64 { return int64(s) * dayMillis }

func (s shift) apply(events []queries.Event) {
	for _, e := range events {
		switch {
		case e.Bid != nil:
			e.Bid.Time += s.millis()
		case e.Auction != nil:
			e.Auction.Time += s.millis()
			e.Auction.Expires += s.millis()
		case e.Person != nil:
			e.Person.Time += s.millis()
		}
	}
}

// undo takes a row of the query's own making, so its columns are sure to parse.
func (s shift) undo(q queries.Query, row string) string {
	columns := strings.Split(row, " ")
	for i, name := range q.Columns {
		switch name {
		case "time", "start":
			millis, _ := strconv.ParseInt(columns[i], 10, 64)
			columns[i] = strconv.FormatInt(millis-s.millis(), 10)
		case "day":
			day, _ := time.Parse(time.DateOnly, columns[i])
			columns[i] = day.AddDate(0, 0, -int(s)).Format(time.DateOnly)
		}
	}
	return strings.Join(columns, " ")
}
