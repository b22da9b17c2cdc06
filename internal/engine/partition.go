package engine

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/record"
)

// A Phase is where a partition stands in its life.
type Phase string

// The phases, in their order. After BackingOff comes Surveying again.
const (
	Surveying  Phase = "surveying"   // it asks for the commit and the logs' ends
	Restoring  Phase = "restoring"   // it reads the changelog
	CatchingUp Phase = "catching up" // it waits for the tables of its joins and lookups
	Resuming   Phase = "resuming"    // it commits where it starts, before it handles anything
	Running    Phase = "running"
	Draining   Phase = "draining"    // it logs and commits what it has handled
	Closing    Phase = "closing"     // its task is over, and it waits for that one's calls
	BackingOff Phase = "backing off" // before the next task, after a failure that may pass
	Stopped    Phase = "stopped"
)

// forever is the wait of a partition that needs no alarm.
const forever = time.Duration(math.MaxInt64)

// A Partition is one instance's ownership of one partition of a graph or an app. Only the
// driver's goroutine calls its methods.
type Partition struct {
	config Config
	phase  Phase
	work   Work // that Ready has yet to return

	task      *task     // the latest, or nil
	cause     error     // why it ends
	restoring int       // the table that is being restored
	restoreAt time.Time // when that last went on
	calls     int       // that have not returned

	sharers           int64 // the partitions among which the instance's memory is divided
	stopping, revoked bool
	finished          bool // its last task has committed all that any task has handled

	outage     backoff.Outage
	restartAt  time.Time
	abandoned  []int64         // how far failed tasks had handled each input
	inputID    string          // of the first input, as the latest survey found it
	seemedLost []record.Commit // see confirmLostOffsets

	commitRequests []*commitRequest
	visits         []*visit
}

// New returns a partition that has asked for its survey.
func New(config Config) *Partition {
	return &Partition{config: config, phase: Surveying, work: Work{Survey: true}, sharers: 1, outage: backoff.New(config.Options)}
}

// Phase says where the partition stands.
func (p *Partition) Phase() Phase { return p.phase }

// Outcome is for a partition that has stopped. It reports whether all that was handled
// is committed, and returns the failure that kept it from that, unless a [Work] has reported it.
func (p *Partition) Outcome() (finished bool, err error) {
	if !isRestart(p.cause) || errors.Is(p.cause, record.ErrInputDeleted) {
		return p.finished, nil
	}
	return false, p.cause
}

// Step tells the partition of an event. One that its phase has no use for is ignored. Ready must follow.
func (p *Partition) Step(now time.Time, event Event) {
	begun := p.phase == Resuming || p.phase == Running
	switch e := event.(type) {
	case Surveyed:
		if p.phase == Surveying {
			p.endOn(p.confirmLostOffsets(p.startTask(now, e)))
		}
	case Restored:
		if p.phase == Restoring && e.Table == p.restoring {
			p.endOn(p.restore(now, e.Batch))
		}
	case CaughtUp:
		if p.phase == CatchingUp && !p.restoreOn(now, e.Ends.Changelogs) {
			p.endOn(p.confirmLostOffsets(p.resume(e.Ends)))
		}
	case Fetched:
		if p.phase == Running {
			p.task.enqueue(e)
		}
	case EndsSeen:
		if begun {
			p.task.sawEnds(e)
		}
	case InputsSeen:
		if begun {
			p.task.sawInputs(e.At, e.Inputs)
		}
	case SendersSeen:
		if begun {
			p.task.sawSenders(e.Reading)
		}
	case Audited:
		if p.phase == Running {
			p.endOn(p.task.tables[e.Span.Table].audit.done(e))
		}
	case CallDone:
		p.calls--
		e.call.finish()
	case CommitAsked:
		p.commitRequests = append(p.commitRequests, &commitRequest{asked: e})
	case VisitAsked:
		p.askVisit(e)
	case Rebalanced:
		p.sharers = int64(max(e.Partitions, 1))
	case Failed:
		if errors.Is(e.Err, record.ErrInputDeleted) {
			p.abandonInput(e.Err)
		} else {
			p.endOn(restartIfTransient(e.Err))
		}
	case Stop:
		p.stop(now, e.Revoked)
	}
}

// Ready moves the partition on as far as it can without running a handler, and
// returns what the driver is to do.
func (p *Partition) Ready(now time.Time) Work {
	if p.config.Context.Err() != nil {
		p.stop(now, false)
	}
	phase, wait := p.phase, forever
	switch phase {
	case Resuming:
		p.awaitFirstCommit()
	case Running:
		wait = p.run(now)
	case Draining:
		wait = p.drain()
	case Closing:
		p.close(now)
	case BackingOff:
		wait = p.backOff(now)
	}
	if p.phase != phase {
		wait = 0
	}
	work := p.work
	work.Wait, p.work = wait, Work{}
	return work
}

// stop lets a running task drain. One that has handled nothing is just dropped.
func (p *Partition) stop(now time.Time, revoked bool) {
	p.stopping = true
	if revoked && !p.revoked && (p.phase == Running || p.phase == Draining) {
		p.task.ledger.commit.forgetFailedRounds()
	}
	p.revoked = p.revoked || revoked
	if p.phase == Restoring {
		p.endOn(p.restore(now, record.Batch{})) // stores the buffer, so that the next start resumes from here
	}
	p.end(nil)
}

func (p *Partition) endOn(err error) {
	if err != nil {
		p.end(err)
	}
}

// end begins the end of the present task, if that has not begun.
func (p *Partition) end(cause error) {
	switch p.phase {
	case Surveying, Restoring, CatchingUp, Resuming:
		p.dropTask(cause)
	case Running:
		p.phase, p.work.Close = Draining, true
		p.task.flushing = cause == nil && p.task.hasGathered()
		if cause != nil {
			p.abandoned = p.handled()
			p.noteCause(cause) // now, since a failure starts the clock on the whole instance's drain
		}
	}
}

func (p *Partition) noteCause(cause error) {
	if p.cause != nil || cause == nil || p.config.Context.Err() != nil {
		return
	}
	p.cause = cause
	if !isRestart(cause) {
		p.stopping, p.work.Failure = true, cause
	}
}

// dropTask forgets all that the task has not committed.
func (p *Partition) dropTask(cause error) {
	p.noteCause(cause)
	p.phase, p.work = Closing, Work{Close: true, Failure: p.work.Failure}
	if p.task != nil {
		p.task.close()
	}
	p.failRequests()
}

// abandonInput ends the task without a drain, since the brokers take no commit for a topic that is gone.
func (p *Partition) abandonInput(cause error) {
	if p.phase == Closing || p.phase == BackingOff || p.phase == Stopped {
		return
	}
	p.outage.Over()
	p.forgetProgress()
	p.dropTask(restart{cause})
}

// forgetProgress is for an input whose offsets begin anew.
func (p *Partition) forgetProgress() {
	p.abandoned = nil
	p.config.meter().UnmarkedSince.Store(0)
	p.config.meter().UnmarkedTimestamp.Store(0)
}

// close waits for the task's calls, since the next must not call for a key beside them.
func (p *Partition) close(now time.Time) {
	if p.calls > 0 {
		return
	}
	if p.stopping {
		p.phase, p.task = Stopped, nil
		return
	}
	delay, err := p.outage.Failed(now, p.cause)
	p.phase, p.restartAt, p.cause = BackingOff, now.Add(delay), nil
	p.stopping, p.work.Failure = err != nil, err
}

func (p *Partition) backOff(now time.Time) (wait time.Duration) {
	switch {
	case p.stopping:
		p.phase, p.task = Stopped, nil
	case now.Before(p.restartAt):
		p.work.Retrying = true
		return p.restartAt.Sub(now)
	case p.task == nil || p.task.ledger.commit == nil || !p.task.ledger.commit.status().underWay: // or the survey could miss that commit
		p.phase, p.task, p.work.Survey = Surveying, nil, true
	}
	return forever
}

func (p *Partition) stoppedEarly() error {
	return fmt.Errorf("%s stopped before it could commit", p.config.Name())
}

// A restart ends a task for a reason that may pass. The partition then starts another.
type restart struct{ error }

func (r restart) Unwrap() error { return r.error }

func isRestart(err error) bool {
	_, is := errors.AsType[restart](err)
	return is
}

// restartIfTransient is for the errors of the library's own requests.
func restartIfTransient(err error) error {
	if record.MayPass(err) {
		return restart{err}
	}
	return err
}
