package engine

import (
	"bytes"
	"errors"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A run is consecutive events of an inbox that have the same key. Where no step can see the states in between, one call of the
// handler takes them all. So the key's state is decoded and encoded once, and only its last change goes on.

var errInRun = errors.New("a stage behind a run has failed")

// runLength returns how many of the input's next events may be handled together.
func (in *input) runLength() int {
	q := &in.queue
	if in.Takes.Merging == topology.InOrder {
		return 1
	}
	events, n := q.batch.Records, 1
	for q.singly == 0 && n < len(events) && bytes.Equal(events[n].Key, events[0].Key) {
		n++
	}
	return n
}

// handleRun is [task.handle] for a run. If one of its events is late, or fails here or in a chained stage, it leaves no trace
// and reports false. They are then handled singly, so that the error policy and the meters hear of that one alone.
func (t *task) handleRun(in *input, events []record.Record) (handled bool, err error) {
	f, first, last := &in.node.frame, &events[0], &events[len(events)-1]
	t.ledger.arrive(first)
	if err := t.prepare(originOf(in, first), first, nil); err != nil {
		return false, err
	}
	f.EventTime, f.Following = record.Millis(first.Timestamp), events[1:]
	succeeded := t.runTimed(in.Handle, f) == nil
	if late := f.Late; !succeeded || late {
		f.Discard()
		in.queue.singly = len(events)
		return false, nil
	}
	t.unit.isRun = true
	err = t.complete(originOf(in, last), false)
	if t.unit.isRun = false; errors.Is(err, errInRun) {
		in.queue.singly = len(events)
		return false, nil
	} else if err != nil {
		return false, err
	}
	in.meter.Handled.Add(int64(len(events) - 1))
	t.sealing.uncounted += len(events)
	t.pass(in, last)
	return true, nil
}
