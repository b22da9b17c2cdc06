package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
)

func (p *process) commitAfter(delay time.Duration) {
	p.commitTurn++
	turn := p.commitTurn
	p.after(delay, func() {
		if turn == p.commitTurn && !p.committing {
			p.startRound()
		}
	})
}

// startRound drives the committer.
func (p *process) startRound() {
	w := p.world
	round, wait := p.committer.Ready(w.now)
	if round == nil {
		p.commitAfter(wait)
		return
	}
	p.committing = true
	if w.oneIn(30) {
		w.after(w.between(0, 20*time.Millisecond), p.disturb)
	}
	generation, arrive := p.generation, p.commitOffsets
	if p.group.exactlyOnce {
		arrive = p.commitTransaction
	}
	w.after(w.latency(), func() {
		err := arrive(round, generation)
		p.after(w.latency(), func() {
			p.committing = false
			if err := p.committer.Done(w.now, round, err); err != nil {
				p.fail(err)
			}
			p.commitAfter(0)
			p.tidy()
		})
	})
}

func (p *process) commitOffsets(round *engine.Round, generation int) error {
	w, g := p.world, p.group
	land := func() error {
		err := g.admits(p, generation)
		if err == nil {
			g.commit(round.Commits)
		}
		return err
	}
	switch {
	case w.strikes(failedCommit):
		return errTimeout
	case w.strikes(lateCommit):
		g.lateCommits++
		w.after(w.between(0, maxCommitDelay), func() {
			g.lateCommits--
			_ = land() // nobody waits for the answer
		})
		return errTimeout
	}
	return land()
}

// A transaction gathers a round's records. They arrive all at once, or leave only holes.
type transaction struct {
	world  *world
	writes []write
}

func (t *transaction) Write(_ context.Context, r *record.Outgoing, ack record.Acker) error {
	t.writes = append(t.writes, t.world.newWrite(r, ack))
	return nil
}

func (p *process) commitTransaction(round *engine.Round, generation int) error {
	w, t := p.world, &transaction{world: p.world}
	w.must(round.Write(context.Background(), t))
	err := p.group.admits(p, generation)
	if err == nil && w.strikes(failedCommit) {
		err = errTimeout
	}
	commits := err == nil
	if commits && w.strikes(inDoubt) {
		commits, err = w.oneIn(2), &record.TransientError{Err: record.ErrInDoubt}
	}
	var logs []*log
	for _, sent := range t.writes {
		sent.ack.Ack(sent.log.End, nil)
		if commits {
			sent.log.append(sent.record)
		} else {
			sent.log.leaveHole()
		}
		if !slices.Contains(logs, sent.log) {
			logs = append(logs, sent.log)
		}
	}
	for _, l := range logs {
		l.leaveHole()
	}
	if commits {
		p.checkRoutes()
		p.group.commit(round.Commits)
	} else if len(t.writes) > 0 {
		w.tell("a transaction of %s is aborted", p.name)
	}
	return err
}
