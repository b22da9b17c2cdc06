package engine

import (
	"context"
	"errors"
	"slices"
	"time"
)

// sweepInterval is how often a table with seen ids is walked for those that are due.
const sweepInterval = time.Hour

// A commitRequest waits until all that was handled when a task first saw it is marked.
type commitRequest struct {
	asked       CommitAsked
	through     []int64 // nil until then
	checkpoints int     // since offsets alone would not show a visit or a firing
}

func (p *Partition) answerCommitRequests() {
	t := p.task
	p.commitRequests = slices.DeleteFunc(p.commitRequests, func(r *commitRequest) bool {
		if r.through == nil {
			r.through, r.checkpoints, t.sealWanted = p.handled(), t.checkpointsSoFar(), t.pending()
		}
		for i, offset := range t.marked {
			if offset < r.through[i] || t.markedCount < r.checkpoints {
				return r.asked.Context.Err() != nil
			}
		}
		t.commit.whenCommitted(r.asked.Done)
		return true
	})
}

// failRequests answers those that a task had begun with.
func (p *Partition) failRequests() {
	p.commitRequests = slices.DeleteFunc(p.commitRequests, func(r *commitRequest) bool {
		if r.through != nil {
			r.asked.Done(p.stoppedEarly())
		}
		return r.through != nil
	})
	for _, v := range p.visits {
		v.asked.Done(p.stoppedEarly())
	}
	p.visits = nil
}

type visit struct {
	asked VisitAsked
	walk  walk
}

func (p *Partition) askVisit(asked VisitAsked) {
	if p.phase != Running {
		asked.Done(p.stoppedEarly())
		return
	}
	p.visits = append(p.visits, &visit{asked: asked})
}

// walk takes some steps of the table's tending, a visit or a sweep, if one is due.
func (p *Partition) walk(now time.Time) (worked bool, err error) {
	t := p.task
	if t.table != nil && t.table.NeedsTending() {
		return true, t.tend()
	}
	if len(p.visits) > 0 {
		p.continueVisit(p.visits[0])
		return true, nil
	}
	if !p.config.Plan.Dedups || now.Before(t.sweepAt) {
		return false, nil
	}
	for n := 0; n < maxRun && err == nil && !t.sweep.done && !t.blocked(); n++ {
		err = t.sweepNext()
	}
	if t.sweep.done {
		t.sweep, t.sweepAt = walk{}, now.Add(sweepInterval)
	}
	return true, err
}

func (p *Partition) continueVisit(v *visit) {
	err := v.asked.Context.Err()
	for n := 0; n < maxRun && err == nil && !v.walk.done && (n == 0 || !p.task.interrupted()); n++ {
		err = p.task.visitNext(&v.walk, v.asked)
	}
	if err == nil && !v.walk.done {
		return
	}
	p.visits = p.visits[1:]
	if !v.asked.Commit || v.asked.Context.Err() != nil {
		v.asked.Done(err)
		return
	}
	// The commit is asked of this very task: the next would not have the visit's changes.
	done := func(commitErr error) { v.asked.Done(errors.Join(err, commitErr)) }
	p.commitRequests = append(p.commitRequests, &commitRequest{asked: CommitAsked{context.WithoutCancel(v.asked.Context), done}})
	p.answerCommitRequests()
}
