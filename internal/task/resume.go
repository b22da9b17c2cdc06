package task

import (
	"fmt"
	"math"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/internal/stats"
)

// A Survey is what the brokers said when the task started. The commits must be
// fetched first: the changelog's end then covers all that they rely on.
type Survey struct {
	Commits []record.Commit // in the order of the inputs
	Inputs  []record.Log

	Changelog       record.Log
	DeleteRetention time.Duration
}

// Start returns a task that must be restored through [Task.Table], and then
// begun with [Task.Begin].
func Start(config Config, survey Survey) (*Task, error) {
	t := &Task{config: config, caughtUp: config.Now(), tableID: survey.Changelog.TopicID, limitBytes: math.MaxInt64}
	t.frame.Targets, t.times = config.Targets, newTimes(len(config.Inputs))
	if t.meter = config.Meter; t.meter == nil {
		t.meter = stats.NewMeter(len(config.Inputs), new(stats.Latency), nil)
	}
	t.visitor = t.newInput(plan.Input{Topic: plan.Topic{Name: config.Targets.Table}}, record.Log{})
	t.timers = t.newInput(t.visitor.Input, record.Log{})
	t.timers.meter = &t.meter.Firings
	changelog := record.Changelog{
		Topic:           config.Targets.Table,
		Partition:       config.Partition,
		Partitions:      config.Partitions,
		Log:             survey.Changelog,
		DeleteRetention: survey.DeleteRetention,
		Tail:            record.Position{Offset: math.MaxInt64},
	}
	for i, declared := range config.Inputs {
		in := t.newInput(declared, survey.Inputs[i])
		in.meter = &t.meter.Inputs[i]
		offset, kept, err := t.resume(in, survey.Commits[i])
		if err != nil {
			return nil, err
		}
		if kept != nil {
			t.times.resume(i, kept)
			in.table.Epoch = kept.InputEpoch
			if !record.SameTopic(kept.TableID, t.tableID) || kept.Tail.Offset > changelog.End {
				kept.Tail = record.Position{} // it speaks of another log, so any record may be ahead
			}
			if kept.Tail.Offset < changelog.Tail.Offset {
				changelog.Tail = kept.Tail
			}
		}
		t.frame.Lineages ^= in.source.Lineage
		t.inputs, t.through = append(t.inputs, in), append(t.through, offset)
		changelog.Inputs = append(changelog.Inputs, record.Cursor{Input: record.IDOf(in.Name), Lineage: in.source.Lineage, Through: offset})
	}
	if config.Store == nil {
		return t, nil
	}
	var err error
	changelog.Watermark = t.times.watermark
	t.table, err = state.Open(config.Store, changelog, t.caughtUp, config.Logger)
	return t, err
}

// resume decides where an input starts. It keeps the lineage, and returns the
// metadata, only if the commit is this library's own: a deliberate replay replays.
func (t *Task) resume(in *input, commit record.Commit) (offset int64, kept *record.Metadata, err error) {
	if commit.Offset == record.NoOffset {
		return in.Start.Offset(in.log), nil, nil
	}
	in.committed = true
	m, ours, err := record.ParseMetadata(commit.Metadata)
	if err != nil {
		return 0, nil, fmt.Errorf("group %s, topic %s partition %d: %w", t.config.Group, in.Name, t.config.Partition, err)
	}
	if m.Unfinished != nil {
		return 0, nil, fmt.Errorf("group %s cannot start, since its table is being replaced: wait for %q to finish, or if it has ended, run it again",
			t.config.Group, m.Unfinished.Command)
	}
	t.epoch = max(t.epoch, m.Epoch)
	untouched := ours && m.Offset == commit.Offset
	if untouched && !record.SameTopic(m.TopicID, in.log.TopicID) {
		offset, err = t.lost(in, fmt.Sprintf("its commit %d is of another topic, so this one was deleted and created anew, or is on another cluster", commit.Offset))
		return offset, nil, err
	}
	if untouched && commit.Offset <= in.log.End {
		in.source.Lineage, kept = m.Lineage, &m
	} else {
		t.config.Logger.Info("the group's offset was set by someone else; messages from there on are applied as new",
			"topic", in.Name, "offset", commit.Offset)
	}
	if in.log.Holds(commit.Offset) {
		return commit.Offset, kept, nil
	}
	offset, err = t.lost(in, fmt.Sprintf("its commit %d lies outside the log, which runs from %d to %d", commit.Offset, in.log.Start, in.log.End))
	return offset, kept, err
}

func (t *Task) lost(in *input, reason string) (int64, error) {
	if t.config.LostOffsets == 0 {
		return 0, &graph.LostOffsetsError{Group: t.config.Group, Topic: in.Name, Partition: t.config.Partition, Reason: reason}
	}
	offset := t.config.LostOffsets.Offset(in.log)
	t.config.Logger.Warn("the group has lost its offset", "topic", in.Name, "reason", reason, "start", offset)
	return offset, nil
}

// Begin follows the restore. The driver must commit [Task.Commits] before it
// passes on a message: the changelog may name only lineages that a later owner
// will find.
func (t *Task) Begin() (err error) {
	if t.table != nil {
		for i, in := range t.inputs {
			if !in.committed && t.table.BuiltFrom(in.Name) {
				reason := fmt.Sprintf("there is no commit, although table %s was built from it (brokers forget a group that stays stopped, by default after seven days)", t.config.Targets.Table)
				if t.through[i], err = t.lost(in, reason); err != nil {
					return err
				}
			}
		}
		if err := t.table.CaughtUp(t.caughtUp); err != nil {
			return err
		}
		t.epoch = max(t.epoch, t.table.Next().Epoch) + 1
		claim, err := t.table.Claim(t.epoch)
		if err != nil {
			return err
		}
		t.claim, t.logEnd = &claim, t.table.Next().Offset
	}
	t.startCheckpoint()
	t.updateTimes()
	t.marked, t.markedTimes = t.Through(), t.times.clone()
	for i, offset := range t.marked {
		if t.meter.Inputs[i].Marked.Swap(offset) < offset { // a transaction in doubt had committed
			t.reportOldest(t.filling)
		}
	}
	return nil
}
