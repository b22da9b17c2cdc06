package processor

import (
	"context"
	"maps"
	"strconv"

	"github.com/goka/goka/internal/kafka"
)

// largestInput returns the largest record that an input or a source allows. For an inner topic, only those that can send to it count.
func (s *session) largestInput(ctx context.Context, forInner bool) (bytes int, err error) {
	for _, in := range s.stages[0].plan.Inputs {
		if in.Internal || forInner && !in.Sends && !s.plan.IsApp() {
			continue
		}
		settings, err := s.admin.SettingsIfAllowed(ctx, in.Name)
		if err != nil {
			return 0, err
		}
		bytes = max(bytes, settings.MaxBatchBytes())
	}
	return bytes, nil
}

// sizeNewTable adds the limit of an app's table to its settings. A graph's table starts
// with the brokers' own, which may well be more than its inputs need.
func (s *session) sizeNewTable(ctx context.Context, settings kafka.Settings) error {
	if !s.plan.IsApp() {
		return nil
	}
	largest, err := s.largestInput(ctx, false)
	settings["max.message.bytes"] = strconv.Itoa(s.plan.OwnRecordBytes(max(largest, kafka.RecordBytes(0))))
	return err
}

// growTable raises the limit of a table that could not hold what its inputs allow, or warns if it
// may not. It is given the table's settings, and updates them.
func (s *session) growTable(ctx context.Context, table string, actual kafka.Settings) error {
	if actual.Limit() == 0 { // it might be lowered
		return nil
	}
	largest, err := s.largestInput(ctx, false)
	wanted := s.plan.OwnRecordBytes(largest)
	if err != nil || actual.Limit() >= wanted || !s.plan.IsApp() && actual.Limit() >= largest {
		return err
	}
	if actual.Limit() < kafka.RecordBytes(0) {
		if own, err := s.admin.OwnSettings(ctx, table); err != nil || own.Limit() > 0 { // an operator has capped it
			return err
		}
	}
	changed, err := s.admin.ChangeSettings(ctx, table, kafka.Settings{"max.message.bytes": strconv.Itoa(wanted)}, actual.Limit())
	if ctx.Err() != nil {
		return err
	}
	maps.Copy(actual, changed)
	if actual.Limit() < wanted {
		s.cfg.Logger.Warn("a table needs a higher max.message.bytes to hold the largest records that its inputs allow",
			"topic", table, "is", actual.Limit(), "advised", wanted, "error", err)
	} else {
		s.cfg.Logger.Info("raised a table's max.message.bytes", "topic", table, "to", wanted)
	}
	return nil
}
