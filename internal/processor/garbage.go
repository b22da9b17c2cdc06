package processor

import (
	"runtime"
	"runtime/metrics"
)

// collectCopies runs the collector between large messages. One of its own runs can fall into the handling of such
// a message. It then finds all the copies alive, and lets the heap grow to twice that, which is beyond its share.
//
// A heap that may grow to twice the budget is the application's doing, and could be costly to collect.
func (s *session) collectCopies() {
	goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
	metrics.Read(goal)
	budget := s.cfg.Memory
	if bytes := int64(goal[0].Value.Uint64()); bytes > 2*(budget.Cache()+budget.Feeds()) && bytes/2 < int64(budget) {
		runtime.GC()
	}
}
