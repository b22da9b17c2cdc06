package processor

import (
	"context"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// openProducer sets up the default mode, in which a round is one offset commit.
func (s *session) openProducer() error {
	producer, err := kafka.NewProducer(s.cfg, s.topics.smallestLimit())
	if err != nil {
		return err
	}
	s.closers = append(s.closers, producer.Close)
	s.setTargets(producer.MaxRecordBytes(), producer.BatchLimits())
	s.committer = engine.NewCommitter(s.cfg, engine.AcknowledgedWrites(producer, s.cfg), s.hurry.Notify)
	s.loop(func(ctx context.Context) error {
		return s.commitRounds(ctx, func(round *engine.Round) error { return s.member.Commit(round.Commits) })
	})
	return nil
}

// openTransactor sends all rounds through transactions, also those without
// records. A plain commit that timed out could otherwise land after a later one.
func (s *session) openTransactor() error {
	transactor, err := kafka.NewTransactor(s.cfg, s.topics.smallestLimit(), s.topology.Group, s.member)
	if err != nil {
		return err
	}
	s.setTargets(transactor.MaxRecordBytes(), transactor.BatchLimits())
	s.committer = engine.NewCommitter(s.cfg, engine.Transactions(transactor.Timeout(), s.cfg), s.hurry.Notify)
	s.loop(func(ctx context.Context) error {
		defer transactor.Close()
		if err := transactor.Prepare(ctx); err != nil && !record.IsTransient(err) {
			return s.mode.explain(err)
		}
		return s.commitRounds(ctx, func(round *engine.Round) error {
			err := transactor.Prepare(ctx)
			round.Began = time.Now()
			if err != nil {
				return s.mode.explain(err)
			}
			return transactor.Commit(ctx, func(producer *kafka.Producer) error { return round.Write(ctx, producer) }, round.Commits)
		})
	})
	return nil
}

// commitRounds drives the committer until ctx ends or it gives up.
func (s *session) commitRounds(ctx context.Context, send func(*engine.Round) error) error {
	for ctx.Err() == nil {
		wait, err := s.commitRound(ctx, send)
		if err != nil {
			return err
		}
		_ = s.hurry.Wait(ctx, wait) // the loop looks at ctx
	}
	return nil
}

func (s *session) commitRound(ctx context.Context, send func(*engine.Round) error) (wait time.Duration, err error) {
	s.committing <- struct{}{}
	defer func() { <-s.committing }()
	round, wait := s.committer.Ready(time.Now())
	if round == nil {
		return wait, nil
	}
	err = send(round)
	switch {
	case ctx.Err() != nil:
		return 0, nil
	case err == nil:
		s.meters.commits.Add(1)
		s.readings.wake.Notify()
	default:
		s.meters.failedCommits.Add(1)
	}
	return 0, s.committer.Done(time.Now(), round, err)
}

// awaitRound waits for the round under way. Partitions that were released before the call are in no later one.
func (s *session) awaitRound() {
	select {
	case s.committing <- struct{}{}:
		<-s.committing
	case <-s.ctx.Done():
	}
}
