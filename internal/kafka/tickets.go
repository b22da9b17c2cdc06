package kafka

import (
	"sync"

	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/record"
)

// A queuedWrite waits for its report.
type queuedWrite struct {
	ack   record.Acker
	topic *producerTopic
	bytes int64 // what it takes of the buffer
}

// tickets stand for queued writes in C, which may keep no Go pointer. There are at most as many as the producer's queue holds.
type tickets struct {
	mu     sync.Mutex
	writes []queuedWrite // by ticket
	free   []int
}

func (t *tickets) issue(w queuedWrite) (ticket int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.free) == 0 {
		t.writes = append(t.writes, w)
		return len(t.writes) - 1
	}
	ticket, t.free = t.free[len(t.free)-1], t.free[:len(t.free)-1]
	t.writes[ticket] = w
	return ticket
}

// cancel is for a write that was not queued after all.
func (t *tickets) cancel(ticket int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.take(ticket)
}

// redeem appends the reports' writes to a slice.
func (t *tickets) redeem(writes []queuedWrite, reports []rdkafka.Report) []queuedWrite {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range reports {
		writes = append(writes, t.take(reports[i].Ticket()))
	}
	return writes
}

func (t *tickets) take(ticket int) (w queuedWrite) {
	w, t.writes[ticket], t.free = t.writes[ticket], queuedWrite{}, append(t.free, ticket)
	return w
}
