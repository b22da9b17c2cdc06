package window

import (
	"errors"
	"fmt"
	"time"
)

// Days returns windows from one midnight to the next in a location. They are
// shorter or longer than 24 hours when its clocks change.
func Days(in *time.Location) Windows { return calendar{in: in, days: 1}.windows() }

// Weeks returns windows that start with the given day in a location.
func Weeks(in *time.Location, first time.Weekday) Windows {
	return calendar{in: in, days: 7, first: first}.windows()
}

// Months returns windows that start with the first day of each month in a location.
func Months(in *time.Location) Windows { return calendar{in: in, months: 1}.windows() }

type calendar struct {
	in           *time.Location
	months, days int // the length of a window
	first        time.Weekday
}

func (c calendar) windows() Windows {
	w := Windows{kind: byCalendar, calendar: c}
	if c.in == nil {
		w.err = errors.New("the location is nil")
	} else if c.first < time.Sunday || c.first > time.Saturday {
		w.err = fmt.Errorf("%d is no day of the week", c.first)
	}
	return w
}

func (c calendar) String() string {
	switch {
	case c.months > 0:
		return fmt.Sprintf("Months(%s)", c.in)
	case c.days > 1:
		return fmt.Sprintf("Weeks(%s, %s)", c.in, c.first)
	}
	return fmt.Sprintf("Days(%s)", c.in)
}

// around returns the window that holds a time.
func (c calendar) around(ms int64) bounds {
	local := time.UnixMilli(ms).In(c.in)
	year, month, day := local.Date()
	if c.months > 0 {
		day = 1
	} else {
		day -= int(local.Weekday()-c.first+7) % c.days
	}
	// Clocks that go back across midnight return to a date whose window has ended.
	for date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC); ; date = date.AddDate(0, c.months, c.days) {
		if endMs := c.startOf(date.AddDate(0, c.months, c.days)); ms < endMs {
			return bounds{c.startOf(date), endMs}
		}
	}
}

// startOf returns when the clocks first show a date, which is given in UTC. [time.Date]
// would not do: in some places midnight is skipped, or comes twice.
func (c calendar) startOf(date time.Time) (ms int64) {
	for from := date.AddDate(0, 0, -2).In(c.in); ; {
		_, offset := from.Zone()
		_, until := from.ZoneBounds()
		ms = max(date.UnixMilli()-int64(offset)*1000, from.UnixMilli())
		if ms < until.UnixMilli() || !until.After(from) {
			return ms
		}
		from = until
	}
}
