package processor

import (
	"context"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
)

// openTransactor sends all commits through transactions, also those without
// records. A plain commit that timed out could otherwise land after a later one.
func (s *session) openTransactor() error {
	transactor, err := kafka.NewTransactor(s.cfg, s.topics.smallestLimit(), s.plan.Group, s.member)
	if err != nil {
		return err
	}
	s.setTargets(transactor.MaxRecordBytes())
	s.committer = newCommitter(s.cfg, s.meters, func(ctx context.Context, parcels []*task.Parcel, commits []record.Commit) error {
		return transactor.Commit(ctx, func(producer *kafka.Producer) error {
			for _, p := range parcels {
				if err := p.Send(ctx, producer); err != nil {
					return err
				}
			}
			return nil
		}, commits)
	})
	s.loop(func(ctx context.Context) error {
		defer transactor.Close()
		if err := transactor.Prepare(ctx); err != nil && !kafka.IsTransient(err) {
			return err
		}
		return s.committer.run(ctx)
	})
	return nil
}
