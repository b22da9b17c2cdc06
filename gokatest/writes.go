package gokatest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
)

// producer is a worker's way to the topics in the default mode.
type producer struct{ worker *worker }

func (p producer) Write(_ context.Context, o *record.Outgoing, ack record.Acker) error {
	tt := p.worker.tester
	if p.worker.upTo < logged && p.worker.task.Owner(o.Topic) != nil {
		return nil // the crash comes first
	}
	if err := tt.askedFailure(o.Topic); err != nil {
		ack.Ack(record.NoOffset, err)
	} else {
		ack.Ack(tt.write(o))
	}
	return nil
}

// askedFailure uses up one call of FailNextEmit.
func (tt *Tester) askedFailure(topic string) error {
	if tt.failures[topic] == 0 {
		return nil
	}
	tt.failures[topic]--
	return &record.TransientError{Err: errors.New("timed out, as the test asked")}
}

// A transaction holds writes back until all of them are known to succeed.
type transaction struct {
	writes []record.Outgoing
	acks   []record.Acker
}

func (t *transaction) Write(_ context.Context, o *record.Outgoing, ack record.Acker) error {
	t.writes, t.acks = append(t.writes, *o), append(t.acks, ack)
	return nil
}

// commit carries out the committer's next round, if it has one and the worker goes that far.
func (w *worker) commit() (hadRound bool, err error) {
	if w.upTo < committed && w.partition.Phase() != engine.Resuming {
		return false, nil
	}
	round, _ := w.committer.Ready(w.now())
	if round == nil {
		return false, nil
	}
	failure := w.transact(round)
	err = w.committer.Done(w.now(), round, failure)
	if failure != nil {
		w.skipped += time.Second // the committer's longest back-off
	}
	return true, err
}

// transact commits a round with its records, or none of it.
func (w *worker) transact(round *engine.Round) error {
	tt := w.tester
	var t transaction
	if err := round.Write(tt.t.Context(), &t); err != nil {
		return err
	}
	for _, o := range t.writes {
		if err := tt.askedFailure(o.Topic); err != nil {
			return fmt.Errorf("%w: %w", record.ErrInDoubt, err) // so that the handlers run again
		}
	}
	for i := range t.writes {
		offset, err := tt.write(&t.writes[i])
		if err != nil {
			return err
		}
		t.acks[i].Ack(offset, nil)
	}
	tt.commit(w.task.Group, round.Commits)
	return nil
}

func (tt *Tester) commit(group string, commits []record.Commit) {
	if tt.commits[group] == nil {
		tt.commits[group] = map[eventtime.Place]record.Commit{}
	}
	for _, c := range commits {
		if place := (eventtime.Place{Topic: c.Topic, Partition: c.Partition}); tt.commits[group][place] != c {
			tt.commits[group][place] = c
			tt.changes++
		}
	}
}
