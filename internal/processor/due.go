package processor

import (
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/engine"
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
		if ends, err := s.admin.EndOffsets(ctx, inputPartitions(asking)); err == nil {
			for _, w := range asking {
				seen := engine.InputsSeen{At: ends.Asked}
				for _, in := range w.inputs {
					seen.Inputs = append(seen.Inputs, ends.Of(in.Name, w.partition.Number))
				}
				w.post(seen)
			}
		}
		_ = wait.Sleep(ctx, dueInterval)
	}
	return nil
}

func inputPartitions(workers []*worker) map[string][]int32 {
	numbers := map[string][]int32{}
	for _, w := range workers {
		for _, in := range w.inputs {
			numbers[in.Name] = append(numbers[in.Name], w.partition.Number)
		}
	}
	return numbers
}
