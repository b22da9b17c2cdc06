package processor

import (
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/wait"
)

// dueInterval bounds the requests of an instance whose timers come due all the time.
const dueInterval = 50 * time.Millisecond

// askForInputs has [session.answerDue] post an [engine.InputsSeen].
func (w *worker) askForInputs() {
	w.wantsInputs.Store(true)
	w.session.due.Notify()
}

// answerDue reads the ends for all partitions that have a timer due, together. It leaves
// any failure to the watch, which reports it, and whose own ends let the timers fire too.
func (s *session) answerDue(ctx context.Context) error {
	for ctx.Err() == nil {
		select {
		case <-s.due:
		case <-ctx.Done():
		}
		asking := slices.DeleteFunc(s.owned(), func(w *worker) bool { return !w.wantsInputs.Swap(false) || w.outOfReach.Load() })
		var wanted []kafka.Partition
		for _, w := range asking {
			wanted = append(wanted, w.logs[:len(w.inputs)]...)
		}
		if ends, err := s.admin.EndOffsets(ctx, wanted); err == nil {
			for _, w := range asking {
				w.post(engine.InputsSeen{At: ends.Asked, Inputs: ends.OfAll(w.logs[:len(w.inputs)])})
			}
		}
		_ = wait.Sleep(ctx, dueInterval)
	}
	return nil
}
