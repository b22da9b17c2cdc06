package processor

import (
	"errors"
	"slices"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
)

// An inlet is where one input's messages wait.
type inlet struct {
	feed  *kafka.Feed
	batch record.Batch // what is left of the one that was taken
	calls *calls       // nil unless the input is asynchronous
}

func (a *attempt) openInlets() {
	for i, offset := range a.task.Through() {
		in := &inlet{feed: a.fetcher.Open(kafka.Partition{Topic: a.inputs[i].Name, Number: a.partition.Number}, offset, a.data.Ring)}
		if a.inputs[i].Call != nil {
			in.calls = &calls{source: a.task.Source(i), input: a.inputs[i], running: &a.calling, wake: a.data.Ring, latest: map[string]*slot{}}
		}
		a.inlets = append(a.inlets, in)
	}
}

func (a *attempt) closeInlets() {
	for _, in := range a.inlets {
		in.feed.Close()
	}
	a.inlets = nil
}

// drained reports whether more messages are not worth waiting for before a seal.
func (a *attempt) drained() bool {
	return !slices.ContainsFunc(a.inlets, func(in *inlet) bool {
		return len(in.batch.Records) > 0 || !in.feed.Drained()
	})
}

// handle passes on a run of one input's messages, until the task needs attention.
func (a *attempt) handle(now time.Time) (worked bool, err error) {
	if now.Before(a.retryAt) {
		return false, nil
	}
	if in := a.inlets[a.turn]; !a.retryAt.IsZero() && in.calls != nil {
		in.calls.again()
	}
	a.retryAt = time.Time{}
	for range a.inlets {
		in := a.inlets[a.turn]
		if in.calls != nil {
			worked, err = a.handleCalled(in)
		} else {
			worked, err = a.handleBatch(in)
		}
		if later, ok := task.IsLater(err); ok {
			a.log.Debug("a message will be tried again", "error", later.Err, "in", later.Delay)
			a.retryAt = time.Now().Add(later.Delay)
			return true, nil
		}
		if len(in.batch.Records) == 0 {
			a.turn = (a.turn + 1) % len(a.inlets)
		}
		if worked || err != nil {
			break
		}
	}
	return worked, err
}

func (a *attempt) interrupted() bool { return len(a.wake) > 0 || a.task.Due() }

func (a *attempt) handleBatch(in *inlet) (worked bool, err error) {
	if len(in.batch.Records) == 0 {
		if in.batch, worked, err = in.feed.Take(); !worked {
			return false, restartIfTransient(err)
		}
	}
	for len(in.batch.Records) > 0 {
		if err := a.task.Handle(a.turn, &in.batch.Records[0], nil); err != nil {
			return false, err
		}
		if in.batch.Records = in.batch.Records[1:]; len(in.batch.Records) > 0 && a.interrupted() {
			return true, nil
		}
	}
	a.task.Skip(a.turn, in.batch.Next)
	in.batch = record.Batch{}
	return true, nil
}

func (a *attempt) handleCalled(in *inlet) (worked bool, err error) {
	if err := in.calls.fill(in.feed, func(r *record.Record) bool { return a.task.Fenced(a.turn, r) }); err != nil {
		return false, restartIfTransient(err)
	}
	for s := in.calls.head(); s != nil && (!worked || !a.interrupted()); s = in.calls.head() {
		if s.record != nil {
			if err := a.task.Handle(a.turn, s.record, s.call); err != nil {
				return false, err
			}
		}
		a.task.Skip(a.turn, s.next)
		in.calls.pop()
		worked = true
	}
	return worked, nil
}

var errGoexit = errors.New("it ended its goroutine, as testing.T.FailNow does")
