package flow

import "time"

// These have limits that a test can reach.

func OrderedUpTo(limit int64, s *Stream[string], grace time.Duration) {
	s.outlet.ordered("limited", grace, limit)
}

func DedupUpTo(limit int64, s *Stream[string], window time.Duration) {
	s.outlet.dedupBy("limited", window, as[string], limit)
}
