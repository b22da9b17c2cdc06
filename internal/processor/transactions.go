package processor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
)

var errTooLarge = errors.New("the transaction was too slow for transaction.timeout.ms")

// openTransactor sends all commits through transactions, also those without
// records. A plain commit that timed out could otherwise land after a later one.
func (s *session) openTransactor() error {
	transactor, err := kafka.NewTransactor(s.cfg, s.topics.smallestLimit(), s.plan.Group, s.member)
	if err != nil {
		return err
	}
	s.outputs.batches = transactor.BatchLimits()
	s.setTargets(transactor.MaxRecordBytes())
	sizer := newTransactionSizer(transactor.Timeout(), s.cfg.Memory.Cache(), s.cfg.Logger)
	s.committer = newCommitter(s.cfg, s.meters, func(ctx context.Context, parcels []*task.Parcel, commits []record.Commit) error {
		if err := transactor.Prepare(ctx); err != nil { // its time says nothing of the size
			return err
		}
		bytes, began := bytesOf(parcels), time.Now()
		err := transactor.Commit(ctx, func(producer *kafka.Producer) error { return sendAll(ctx, producer, parcels) }, commits)
		if sizer.observe(bytes, began, time.Now(), err == nil) {
			return fmt.Errorf("%w, with %d bytes: %w", errTooLarge, bytes, err)
		}
		return err
	})
	s.committer.sizer = sizer
	s.loop(func(ctx context.Context) error {
		defer transactor.Close()
		if err := transactor.Prepare(ctx); err != nil && !record.IsTransient(err) {
			return err
		}
		return s.committer.run(ctx)
	})
	return nil
}

func sendAll(ctx context.Context, producer *kafka.Producer, parcels []*task.Parcel) error {
	for _, p := range parcels {
		if err := p.Send(ctx, producer); err != nil {
			return err
		}
	}
	return nil
}
