package gokatest

import (
	"slices"

	"github.com/goka/goka"
)

// A stage is how far a graph takes its work.
type stage int

const (
	emitted   stage = iota // its outputs are written
	logged                 // and its table
	committed              // and its offsets
)

// SendAndCrash is Send, but the graphs crash when they have written all and
// committed nothing. So the messages are delivered twice.
//
// A graph whose outputs another one reads first crashes before it has written its
// table, and so sends them twice. With [WithShuffledReplay] all graphs do.
//
// An app's stages crash one after the other, or with that option in any order.
func (tt *Tester) SendAndCrash(messages ...goka.Message) {
	tt.t.Helper()
	for _, w := range tt.workers {
		w.upTo = logged
		if w.graph.plan.IsStage() {
			w.upTo -= tt.turnsBefore(w.graph)
		} else if w.graph.plan.Table != nil && (tt.shuffle != nil || slices.ContainsFunc(tt.workers, w.feeds)) {
			w.upTo = emitted
		}
	}
	tt.must(tt.deliver(messages))
	for slices.ContainsFunc(tt.workers, func(w *worker) bool { return w.upTo < committed }) {
		for _, w := range tt.workers {
			if w.upTo < committed {
				w.upTo++
				w.crash()
			}
		}
		tt.must(tt.settle())
	}
}

// turnsBefore returns how many more times a partition of an app's stage crashes before it commits.
func (tt *Tester) turnsBefore(g *graph) stage {
	if tt.shuffle != nil {
		return stage(tt.shuffle.IntN(g.place + 2))
	}
	return stage(g.place)
}

// feeds reports whether another graph reads what this one emits.
func (w *worker) feeds(other *worker) bool {
	return other.graph != w.graph && slices.ContainsFunc(other.graph.plan.InputNames(), func(input string) bool {
		_, declared := w.graph.targets.Outputs[input]
		return declared || w.graph.plan.Allows(input)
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
