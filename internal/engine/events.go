package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
)

// Work is what a driver is to do next. Each request is made only once.
type Work struct {
	// Survey asks for a [Surveyed].
	Survey bool
	// Restore asks for these offsets of a changelog, as [Restored] events while the phase is [Restoring].
	Restore *Span
	// Ahead has those that will be asked for after that, which the driver may begin to fetch. Close ends that.
	Ahead []Span
	// CatchUp asks to bring joins and lookups up to date, and then for a [CaughtUp].
	CatchUp bool

	// Open has an offset for each of the task's feeds, from which to pass on [Fetched] events. Close ends that.
	Open  []int64
	Close bool

	// ReadInputs asks for an [InputsSeen] soon. If none comes, timers wait for the next [EndsSeen].
	ReadInputs bool

	// Audits ask to read these offsets of changelogs in the background, to pass
	// each batch to [Audit], and then for an [Audited]. Close cancels that.
	Audits []Span

	// Calls are to be run side by side.
	Calls []*Call

	// Failure is why the whole instance must stop.
	Failure error

	// Wait is how soon Ready must be called again, also in the middle of a run of
	// handlers. Retrying is set if it is the delay before something is tried again.
	Wait     time.Duration
	Retrying bool
}

// A Span is the offsets from From up to, but without, To, in one of the task's tables.
type Span struct {
	Table    int
	From, To int64
}

// An Event is something that has happened to a partition.
type Event interface{ event() }

// Surveyed is what the brokers say at the start of a task. The commits must be
// fetched first: the changelogs' ends then cover all that they rely on.
type Surveyed struct {
	Commits    []record.Commit // as [topology.Task.Commits] lists them
	Inputs     []record.Log    // of the feeds
	Changelogs []Changelog     // of the tables

	// Appeared is for an input that a pattern has found after the group began. All of it is new.
	Appeared bool
}

// A Changelog is one partition of a table's topic.
type Changelog struct {
	record.Log
	DeleteRetention, CompactionLag time.Duration
}

// Restored is the next batch of a [Work.Restore].
type Restored struct {
	Table int
	Batch record.Batch
}

// CaughtUp has the ends as they are after the restore. Wall-clock timers wait for all below them.
type CaughtUp struct{ Ends EndsSeen }

// Fetched answers [Partition.Wants]. Without a batch, AtEnd says whether the
// brokers are known to have nothing more.
type Fetched struct {
	Input int
	Batch record.Batch
	AtEnd bool
}

// EndsSeen is where the partition's topics ended at some moment. It must come every few
// seconds. Idleness is judged by these alone, so an outage never passes for silence.
type EndsSeen struct {
	Inputs, Changelogs []int64

	At    time.Time // when the brokers were asked
	Since time.Time // when the unbroken series began that this one belongs to
}

// EndsLife is how long an [EndsSeen] shows that the inputs are within reach.
const EndsLife = 10 * time.Second

// Following returns e as the next after previous, which may be nil.
func (e EndsSeen) Following(previous *EndsSeen) EndsSeen {
	e.Since = e.At
	if previous != nil && e.At.Sub(previous.At) < EndsLife {
		e.Since = previous.Since
	}
	return e
}

// InputsSeen is where the inputs ended at some moment. A wall-clock timer that was due by then fires once they are handled that far.
type InputsSeen struct {
	Inputs []int64
	At     time.Time // when the brokers were asked
}

// SendersSeen is a reading of the instance's [eventtime.Watcher].
type SendersSeen struct{ Reading *eventtime.Reading }

// Audited is the end of one of the [Work.Audits].
type Audited struct {
	Span Span
	Err  error
}

// CallDone is the end of one of the [Work.Calls].
type CallDone struct{ call *Call }

// CommitAsked wants all that is handled so far to be committed. Done is called
// on any goroutine and must not block. It may never be if the partition stops.
type CommitAsked struct {
	Context context.Context
	Done    func(error)
}

// VisitAsked wants a handler run for each key that a table has stored. With Commit, Done waits until the changes are committed.
type VisitAsked struct {
	Context context.Context
	Table   string
	Handle  func(*frame.Frame) error
	Commit  bool
	Visited *atomic.Int64 // counts the keys as it goes, since the asker may not wait for Done
	Done    func(error)
}

// Rebalanced says how many partitions now share the instance's memory.
type Rebalanced struct{ Partitions int }

// Failed is the answer to a request that went wrong, or the error of a fetch.
type Failed struct{ Err error }

// Stop has the partition drain and commit. It may be repeated. Revoked says that
// the group waits for this, and so will not take the instance back before it is over.
type Stop struct{ Revoked bool }

func (Surveyed) event()    {}
func (Restored) event()    {}
func (CaughtUp) event()    {}
func (Fetched) event()     {}
func (EndsSeen) event()    {}
func (InputsSeen) event()  {}
func (SendersSeen) event() {}
func (Audited) event()     {}
func (CallDone) event()    {}
func (CommitAsked) event() {}
func (VisitAsked) event()  {}
func (Rebalanced) event()  {}
func (Failed) event()      {}
func (Stop) event()        {}
