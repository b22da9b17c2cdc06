package processor

import (
	"log/slog"
	"sync/atomic"
	"time"
)

// minTransactionBytes is where shrinking ends. A smaller transaction is not slow for its size.
const minTransactionBytes = 64 << 10

// A transactionSizer finds how much a transaction can hold and still commit in
// time. Brokers abort one that takes too long, as a large one does under a quota.
type transactionSizer struct {
	timeout  time.Duration
	maxBytes int64
	log      *slog.Logger

	limitBytes atomic.Int64 // any goroutine may read it
	changedAt  time.Time
}

func newTransactionSizer(timeout time.Duration, maxBytes int64, log *slog.Logger) *transactionSizer {
	s := &transactionSizer{timeout: timeout, maxBytes: maxBytes, log: log}
	s.limitBytes.Store(maxBytes)
	return s
}

// observe takes a transaction's result, and reports whether that failed for its size.
func (s *transactionSizer) observe(bytes int64, began, ended time.Time, committed bool) (tooLarge bool) {
	limit, took := s.limitBytes.Load(), ended.Sub(began)
	switch {
	case took > s.timeout/2 && bytes > minTransactionBytes:
		smaller := bytes / 2
		tooLarge = !committed
		if tooLarge {
			smaller = bytes / 8 // each further try would cost a whole timeout
		}
		limit = max(min(limit, smaller), minTransactionBytes)
		s.log.Info("a transaction was slow, so transactions are made smaller", "took", took, "bytes", bytes, "limit", limit)
	case committed && took < s.timeout/8 && ended.Sub(s.changedAt) > s.timeout/8:
		// Growth takes its time, since a quota lets a burst through.
		limit = min(2*limit, s.maxBytes)
	default:
		return false
	}
	s.limitBytes.Store(limit)
	s.changedAt = ended
	return tooLarge
}
