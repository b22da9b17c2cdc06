package gokatest

import (
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/topology"
)

// A reach is how far a graph takes its work.
type reach int

const (
	emitted   reach = iota // its outputs are written
	logged                 // and its table
	committed              // and its offsets
)

// SendAndCrash is Send, but the graphs crash when they have written all and
// committed nothing. So the messages are delivered twice.
//
// A graph whose outputs another one reads first crashes before it has written its
// table, and so sends them twice. With [WithShuffledReplay] all graphs do.
//
// An app crashes again after each trip through Kafka, or with that option in some of its partitions.
func (tt *Tester) SendAndCrash(messages ...goka.Message) {
	tt.t.Helper()
	trips := 0
	for _, w := range tt.workers {
		w.upTo, trips = logged, max(trips, len(w.task.Watches))
		if !w.task.IsApp() && w.task.Nodes[0].Table != nil && (tt.shuffle != nil || slices.ContainsFunc(tt.workers, w.feeds)) {
			w.upTo = emitted
		}
	}
	tt.must(tt.deliver(messages))
	for ; tt.crashUntilCommitted() && trips > 0; trips-- {
		for _, w := range tt.workers {
			if w.task.IsApp() && (tt.shuffle == nil || tt.shuffle.IntN(3) > 0) {
				w.upTo = logged
			}
		}
		tt.must(tt.settle())
	}
	tt.must(tt.settle())
}

// crashUntilCommitted has apps leave alone what they send to their inboxes meanwhile. It reports whether there is any.
func (tt *Tester) crashUntilCommitted() (waiting bool) {
	tt.t.Helper()
	for _, w := range tt.workers {
		if w.task.IsApp() {
			w.fetchTo = w.ends().Inputs
		}
	}
	for slices.ContainsFunc(tt.workers, func(w *worker) bool { return w.upTo < committed }) {
		for _, w := range tt.workers {
			if w.upTo < committed {
				w.upTo++
				w.crash()
			}
		}
		tt.must(tt.settle())
	}
	for _, w := range tt.workers {
		waiting, w.fetchTo = waiting || w.task.IsApp() && !slices.Equal(w.fetchTo, w.ends().Inputs), nil
	}
	return waiting
}

// feeds reports whether another graph reads what this one emits.
func (w *worker) feeds(other *worker) bool {
	return other.deployment != w.deployment && slices.ContainsFunc(other.inputs, func(input topology.Feed) bool {
		_, declared := w.deployment.targets[0].Outputs[input.Name]
		return declared || w.task.Nodes[0].Allows(input.Name)
	})
}

// Crash starts all graphs again on empty disks.
func (tt *Tester) Crash() {
	tt.t.Helper()
	for _, w := range tt.workers {
		w.crash()
	}
	tt.must(tt.settle())
}
