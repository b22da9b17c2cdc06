package window_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestCalendarWindowsFollowTheLocalClock(t *testing.T) {
	in := func(name string) *time.Location {
		location, err := time.LoadLocation(name)
		must(t, err)
		return location
	}
	losAngeles := in("America/Los_Angeles")
	for _, c := range []struct {
		why       string
		windows   window.Windows
		at, start string
		length    time.Duration
	}{
		{"clocks go forward", window.Days(losAngeles), "2021-03-14T23:59:59-07:00", "2021-03-14T00:00:00-08:00", 23 * time.Hour},
		{"clocks go back", window.Days(losAngeles), "2021-11-07T00:00:00-07:00", "2021-11-07T00:00:00-07:00", 25 * time.Hour},
		{"midnight is skipped", window.Days(in("America/Sao_Paulo")), "2017-10-15T12:00:00-02:00", "2017-10-15T01:00:00-02:00", 23 * time.Hour},
		{"midnight comes twice", window.Days(in("America/Havana")), "2021-11-07T00:30:00-05:00", "2021-11-07T00:00:00-04:00", 25 * time.Hour},
		{"clocks go back across midnight", window.Days(in("America/St_Johns")), "2010-11-06T23:30:00-03:30", "2010-11-07T00:00:00-02:30", 25 * time.Hour},
		{"a day is skipped", window.Days(in("Pacific/Apia")), "2011-12-29T23:00:00-10:00", "2011-12-29T00:00:00-10:00", 24 * time.Hour},
		{"a leap year ends", window.Days(losAngeles), "2024-12-31T20:00:00-08:00", "2024-12-31T00:00:00-08:00", 24 * time.Hour},
		{"a week from Monday", window.Weeks(losAngeles, time.Monday), "2021-03-14T12:00:00-07:00", "2021-03-08T00:00:00-08:00", 167 * time.Hour},
		{"a week from Sunday", window.Weeks(time.UTC, time.Sunday), "2021-01-01T00:00:00Z", "2020-12-27T00:00:00Z", 168 * time.Hour},
		{"a month", window.Months(losAngeles), "2020-02-29T23:00:00-08:00", "2020-02-01T00:00:00-08:00", 29 * 24 * time.Hour},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		must(t, err)
		start, err := time.Parse(time.RFC3339, c.start)
		must(t, err)
		tt := gokatest.New(t, gokatest.WithStartTime(at))
		gokatest.Start(tt, aggregating(t, collectIDs(c.windows, 0)))
		tt.Send(event{Key: "k", Ms: sinceOrigin(at)}.message())
		equal(t, c.why, gokatest.Values(tt, idTable)["k"].Open()[0].Span, window.Span{Start: start.UTC(), End: start.Add(c.length).UTC()})
	}
}

func TestBadCalendarsAndCountsAreNamed(t *testing.T) {
	for want, spec := range map[string]window.Aggregation[event, []int]{
		"location is nil":    collectIDs(window.Months(nil), 0),
		"no day of the week": collectIDs(window.Weeks(time.UTC, 7), 0),
		"need a Merge":       collectIDs(window.Sliding(time.Second), 0),
		"of 0 records":       collectIDs(window.EveryN(0), 0),
		"take no Grace":      collectIDs(window.EveryN(2), 1),
	} {
		_, err := window.NewAggregator(spec)
		failsWith(t, err, want)
	}
}
