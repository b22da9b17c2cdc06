package engine

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A commitRequest waits until all that was handled when a task first saw it is marked.
type commitRequest struct {
	asked       CommitAsked
	seen        bool
	through     []int64
	checkpoints int // since offsets alone would not show a visit or a firing
}

func (p *Partition) answerCommitRequests() {
	t := p.task
	p.commitRequests = slices.DeleteFunc(p.commitRequests, func(r *commitRequest) bool {
		if !r.seen {
			r.seen = true
			r.through, r.checkpoints, t.sealing.wanted = p.handled(), t.ledger.checkpointsSoFar(), t.ledger.pending()
		}
		if t.ledger.markedCount < r.checkpoints || !(sighting{ends: r.through}).reachedBy(t.ledger.marked.through) {
			return r.asked.Context.Err() != nil
		}
		t.ledger.commit.whenCommitted(r.asked.Done)
		return true
	})
}

// failRequests answers those that a task had begun with.
func (p *Partition) failRequests() {
	p.commitRequests = slices.DeleteFunc(p.commitRequests, func(r *commitRequest) bool {
		if r.seen {
			r.asked.Done(p.stoppedEarly())
		}
		return r.seen
	})
	for _, v := range p.visits {
		v.asked.Done(p.stoppedEarly())
	}
	p.visits = nil
}

type visit struct {
	asked VisitAsked
	node  *node
	walk  walk
}

func (p *Partition) askVisit(asked VisitAsked) {
	if p.phase != Running {
		asked.Done(p.stoppedEarly())
		return
	}
	if i := slices.IndexFunc(p.task.nodes, func(n *node) bool { return n.table != nil && n.table.name == asked.Table }); i >= 0 {
		p.visits = append(p.visits, &visit{asked: asked, node: p.task.nodes[i]})
	} else {
		asked.Done(nil) // the stage has fewer partitions than the app has tasks
	}
}

// walk takes some steps of a table's tending, a visit or a sweep, if one is due.
func (p *Partition) walk(now time.Time) (worked bool, err error) {
	t := p.task
	for _, table := range t.tables {
		if table.NeedsTending() {
			return true, t.tend(table)
		}
	}
	if len(p.visits) > 0 {
		p.continueVisit(p.visits[0])
		return true, nil
	}
	for _, n := range t.nodes {
		if n.Dedups && !now.Before(n.table.sweepAt) {
			return true, t.sweep(n.table, now)
		}
	}
	return false, nil
}

func (p *Partition) continueVisit(v *visit) {
	err := v.asked.Context.Err()
	for n := 0; n < maxRun && err == nil && !v.walk.done && (n == 0 || !p.task.interrupted()); n++ {
		err = p.task.visitNext(v)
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
