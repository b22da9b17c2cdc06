package processor

import (
	"errors"
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
)

const (
	// maxRun is how many messages are handled before timers and visits get a turn.
	maxRun = 256
	// firingPriority is how long firings may keep messages waiting.
	firingPriority = 100 * time.Millisecond
	// mergePatience is how long messages wait for another input's that the brokers are known to have.
	mergePatience = 2 * time.Second
)

// An inlet is where one input's messages wait.
type inlet struct {
	feed  *kafka.Feed
	batch record.Batch // what is left of the one that was taken
	calls *calls       // nil unless the input is asynchronous
	// missedSince is set while its next message is on its way.
	missedSince time.Time
}

func (a *attempt) openInlets() {
	var feeds []*kafka.Feed
	for i, offset := range a.task.Through() {
		in := &inlet{feed: a.fetcher.Open(kafka.Partition{Topic: a.inputs[i].Name, Number: a.partition.Number}, offset, a.data.Notify)}
		if a.inputs[i].Call != nil {
			in.calls = &calls{callable: a.task.Callable(i), source: a.task.Source(i), input: a.inputs[i], running: &a.calling, wake: a.data.Notify, latest: map[string]*slot{}}
		}
		a.inlets, feeds = append(a.inlets, in), append(feeds, in.feed)
	}
	a.feeds.Store(&feeds)
}

func (a *attempt) closeInlets() {
	for _, in := range a.inlets {
		in.feed.Close()
	}
	a.inlets = nil
	a.feeds.Store(nil)
}

// drained reports whether more messages are not worth waiting for before a seal.
func (a *attempt) drained() bool {
	for i, in := range a.inlets {
		if !a.task.Paused(i) && (len(in.batch.Records) > 0 || !in.feed.Drained()) {
			return false
		}
	}
	return true
}

// work handles a run of messages and a run of firings, unless a retry is awaited.
func (a *attempt) work(now time.Time) (worked bool, err error) {
	if now.Before(a.retryAt) {
		return false, nil
	}
	a.busySince.Store(now.UnixMilli())
	defer a.busySince.Store(0)
	// Firings go first, or under a backlog timers could be set faster than they fire.
	worked, unfinished, err := a.task.Fire()
	if err == nil && !a.task.Due() && (!unfinished || now.Sub(a.handledAt) > firingPriority) {
		var handled bool
		handled, err = a.handle(now)
		worked, a.handledAt = worked || handled, now
	}
	if later, ok := task.IsLater(err); ok {
		a.log.Debug("a message or firing will be tried again", "error", later.Err, "in", later.Delay)
		a.retryAt = time.Now().Add(later.Delay)
		return true, nil
	}
	return worked, err
}

// handle passes on messages until the task needs attention.
func (a *attempt) handle(now time.Time) (worked bool, err error) {
	if in := a.retrying; in != nil && in.calls != nil {
		in.calls.again()
	}
	a.retrying = nil
	for n := 0; n < maxRun && (n == 0 || !a.interrupted()); n++ {
		index, r, err := a.next(now)
		if r == nil {
			return n > 0, restartIfTransient(err)
		}
		in := a.inlets[index]
		var call *frame.Call
		if in.calls != nil {
			call = in.calls.head().call
		}
		if err := a.task.Handle(index, r, call); err != nil {
			a.retrying = in
			return n > 0, err
		}
		a.pop(index)
	}
	return true, nil
}

func (a *attempt) interrupted() bool { return len(a.wake) > 0 || a.task.Due() }

// next returns the earliest of the inputs' next messages. Among equals they take turns.
func (a *attempt) next(now time.Time) (index int, next *record.Record, err error) {
	if len(a.inlets) == 1 {
		next, err = a.head(0)
		return 0, next, err
	}
	earliest, waiting := int64(record.Never), false
	for n := range a.inlets {
		i := (a.turn + n) % len(a.inlets)
		if a.task.Paused(i) {
			continue
		}
		r, err := a.head(i)
		if err != nil {
			return 0, nil, err
		}
		if r == nil {
			waiting = a.worthWaitingFor(i, now) || waiting
			continue
		}
		a.inlets[i].missedSince = time.Time{}
		if at := a.task.Order(i, r); at < earliest {
			index, next, earliest = i, r, at
		}
	}
	if waiting {
		return 0, nil, nil
	}
	a.turn = index + 1
	return index, next, nil
}

// worthWaitingFor keeps one input from running far ahead of another only because
// it was fetched first. Its windows would all stay open meanwhile.
func (a *attempt) worthWaitingFor(index int, now time.Time) bool {
	in := a.inlets[index]
	if !a.plan.Time.Ordered || a.inputs[index].Internal || in.feed.Drained() && (in.calls == nil || len(in.calls.window) == 0) {
		in.missedSince = time.Time{}
		return false
	}
	if in.missedSince.IsZero() {
		in.missedSince = now
	}
	return now.Sub(in.missedSince) < mergePatience
}

// head returns an input's next message if it is ready, and moves past offsets that hold none.
func (a *attempt) head(index int) (*record.Record, error) {
	in := a.inlets[index]
	for in.calls != nil {
		if err := in.calls.fill(in.feed); err != nil {
			return nil, err
		}
		if s := in.calls.head(); s == nil {
			if len(in.calls.window) > 0 {
				a.task.Arrive(in.calls.window[0].record)
			}
			return nil, nil
		} else if s.record != nil {
			return s.record, nil
		}
		a.pop(index)
	}
	for len(in.batch.Records) == 0 {
		batch, ok, err := in.feed.Take()
		if !ok {
			return nil, err
		}
		if in.batch = batch; len(batch.Records) == 0 {
			a.task.Skip(index, batch.Next)
		}
	}
	return &in.batch.Records[0], nil
}

// pop follows the handling of an input's head.
func (a *attempt) pop(index int) {
	if in := a.inlets[index]; in.calls != nil {
		a.task.Skip(index, in.calls.pop())
	} else if in.batch.Records = in.batch.Records[1:]; len(in.batch.Records) == 0 {
		a.task.Skip(index, in.batch.Next)
		in.batch = record.Batch{}
	}
}

var errGoexit = errors.New("it ended its goroutine, as testing.T.FailNow does")
