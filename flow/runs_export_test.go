package flow

import (
	"time"

	"github.com/goka/goka/internal/frame"
)

// In gokatest a run is never more than what one message has caused. These let a test see runs, and give their events different times.

func Redated(s *Stream[string], timeOf func(string) time.Time) *Stream[string] {
	out := newOutlet(s.outlet.through(timeOf), s.outlet.format)
	s.outlet.then(func(f *frame.Frame, m message) {
		m.at = timeOf(as[string](m.value))
		out.push(f, m)
	})
	return &Stream[string]{out}
}

func CountThoseOfRuns(s *Stream[string], count *int) {
	s.outlet.then(func(f *frame.Frame, _ message) { *count += min(len(f.Following), 1) })
}
