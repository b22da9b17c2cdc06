package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
)

func newTask(config Config) *task {
	t := &task{config: config, durability: config.Committer.durability, meter: config.Meter, verified: config.Now(), upstreamEnd: record.Never}
	t.config.Context, t.cancel = context.WithCancel(config.Context)
	t.bytesPerKey, t.limitBytes = t.durability.bytesPerKey(), math.MaxInt64
	t.frame.Targets, t.times = config.Targets, newTimes(len(config.Inputs))
	t.frame.ClosedWindows = t.closedWindows
	t.visitor = t.newInput(topology.Input{Topic: topology.Topic{Name: config.Targets.Table}}, new(stats.InputMeter))
	t.timers = t.newInput(t.visitor.Input, &t.meter.Firings)
	return t
}

func (t *task) newInput(declared topology.Input, meter *stats.InputMeter) *input {
	in := &input{Input: declared, index: len(t.inputs), meter: meter, unavailable: backoff.Outage{Deadline: t.config.Options.OutageDeadline}}
	in.partition = frame.InputPartition{
		Context:   t.config.Context,
		Topic:     cmp.Or(in.BacklogOf, in.Name),
		Partition: t.config.Partition,
		Lineage:   t.config.Random(),
		Now:       t.config.Now,
		Abort:     func(offset int64, err error) { t.fail(origin{in, offset}.explain(err)) },
	}
	return in
}

// close drops all that is not committed. Handlers' effects are no longer released, and calls are cancelled.
func (t *task) close() {
	t.cancel()
	t.setOverdraft(0)
	t.warnOfLate(true)
	if t.commit != nil {
		t.commit.close()
	}
	if t.replays > 0 {
		t.config.Options.Logger.Info("skipped redelivered messages that the table already included", "count", t.replays)
	}
}

// locate finds where each input resumes, and opens the table for its restore.
func (t *task) locate(survey Surveyed) error {
	config := &t.config
	t.tableID, t.committed = survey.Changelog.TopicID, survey.Commits
	changelog := record.Changelog{
		Topic:           config.Targets.Table,
		Partition:       config.Partition,
		Partitions:      config.Partitions,
		Log:             survey.Changelog,
		DeleteRetention: survey.DeleteRetention,
		CompactionLag:   survey.CompactionLag,
		TimeToLive:      config.Targets.TimeToLive,
		MaxRecordBytes:  config.Targets.MaxTableBytes,
		Tail:            record.Position{Offset: math.MaxInt64},
	}
	for i, declared := range config.Inputs {
		in := t.newInput(declared, &t.meter.Inputs[i])
		in.log = survey.Inputs[i]
		if survey.Appeared {
			in.Start = topology.Earliest
		}
		offset, kept, err := t.resume(in, survey.Commits[i])
		if err != nil {
			return err
		}
		if kept != nil {
			t.times.resume(i, kept)
			t.windows.resume(kept)
			in.table.Epoch = kept.InputEpoch
			if !record.SameTopic(kept.TableID, t.tableID) || kept.Tail.Offset > changelog.End {
				kept.Tail = record.Position{} // it speaks of another log, so any record may be ahead
			}
			if kept.Tail.Offset < changelog.Tail.Offset {
				changelog.Tail = kept.Tail
			}
		}
		if in.Call != nil || in.Batch != nil {
			in.queue.calls = &callQueue{latest: map[string]*Call{}, table: in.table}
		}
		if in.BacklogOf == "" { // the task that replays this one's messages may have none
			t.frame.Lineages ^= in.partition.Lineage
		}
		t.inputs, t.through = append(t.inputs, in), append(t.through, offset)
		changelog.Inputs = append(changelog.Inputs, record.Cursor{Input: record.IDOf(in.Name), Lineage: in.partition.Lineage, Through: offset})
	}
	if config.Store == nil {
		return nil
	}
	var err error
	changelog.Watermark = t.times.watermark
	t.table, err = state.Open(config.Store, changelog, t.verified, config.Options.Logger)
	return err
}

// resume decides where an input starts. It keeps the lineage, and returns the
// metadata, only if the commit is this library's own: a deliberate replay replays.
func (t *task) resume(in *input, commit record.Commit) (offset int64, kept *record.Metadata, err error) {
	if t.isFormerBacklog(in) {
		in.committed = true
		return in.log.End, nil, nil
	}
	if commit.Offset == record.NoOffset {
		return in.Start.Offset(in.log), nil, nil
	}
	m, ours, err := record.ParseMetadata(commit.Metadata)
	if err != nil {
		return 0, nil, fmt.Errorf("group %s, topic %s partition %d: %w", t.config.Plan.Group, in.Name, t.config.Partition, err)
	}
	if m.Unfinished != nil {
		return 0, nil, m.Unfinished.Refusal(t.config.Plan.Group)
	}
	t.epoch = max(t.epoch, m.Epoch)
	untouched := ours && m.Offset == commit.Offset
	if in.committed = !untouched || m.AnnouncedBy == ""; !in.committed {
		return max(commit.Offset, in.log.Start), nil, nil
	}
	if untouched && !record.SameTopic(m.TopicID, in.log.TopicID) {
		if in.Pattern != nil { // its topics come and go
			return in.log.Start, nil, nil
		}
		offset, err = t.withoutOffset(in, fmt.Sprintf("its commit %d is of another topic, so this one was deleted and created anew, or is on another cluster", commit.Offset))
		return offset, nil, err
	}
	if untouched && commit.Offset <= in.log.End {
		in.partition.Lineage, kept = m.Lineage, &m
	} else {
		t.config.Options.Logger.Info("the group's offset was set by someone else; messages from there on are applied as new",
			"topic", in.Name, "offset", commit.Offset)
	}
	if in.log.Holds(commit.Offset) {
		return commit.Offset, kept, nil
	}
	offset, err = t.withoutOffset(in, fmt.Sprintf("its commit %d lies outside the log, which runs from %d to %d", commit.Offset, in.log.Start, in.log.End))
	return offset, kept, err
}

func (t *task) withoutOffset(in *input, reason string) (int64, error) {
	if t.config.Options.LostOffsets == 0 {
		return 0, &graph.LostOffsetsError{Group: t.config.Plan.Group, Topic: in.Name, Partition: t.config.Partition, Reason: reason}
	}
	offset := t.config.Options.LostOffsets.Offset(in.log)
	t.config.Options.Logger.Warn("the group has lost its offset", "topic", in.Name, "reason", reason, "start", offset)
	return offset, nil
}

func (t *task) openCollections() error {
	t.table.SetRandom(t.config.Random)
	t.frame.OpenCollections = t.table.Collections
	undeclared, err := t.table.CheckCollections(t.config.Targets.Collections)
	if err != nil {
		return fmt.Errorf("table %s: %w", t.config.Targets.Table, err)
	}
	for _, name := range undeclared {
		t.config.Options.Logger.Warn("the table has a collection that the graph does not keep; its entries stay "+
			"until a graph keeps it again, which may clear it in a visit", "collection", name)
	}
	return nil
}

// begin follows the restore. The task takes an epoch above all earlier ones.
func (t *task) begin() (err error) {
	if t.table != nil {
		for i, in := range t.inputs {
			if !in.committed && t.table.BuiltFrom(in.Name) {
				reason := fmt.Sprintf("there is no commit, although table %s was built from it (brokers forget a group that stays stopped, by default after seven days)", t.config.Targets.Table)
				if t.through[i], err = t.withoutOffset(in, reason); err != nil {
					return err
				}
			}
		}
		if err := t.table.CaughtUp(t.verified); err != nil {
			return err
		}
		if err := t.openCollections(); err != nil {
			return err
		}
		if t.epoch == 0 && t.table.Next().Offset > 0 {
			// A reset has erased the epoch from the commits, and compaction may have erased it from
			// the changelog. Views still know it, and would take a lower one's records for stale.
			t.epoch = uint64(t.verified.UnixMilli())
		}
		t.epoch = max(t.epoch, t.table.Next().Epoch) + 1
		claim, err := t.table.Claim(t.epoch)
		if err != nil {
			return err
		}
		t.claim, t.logEnd = &claim, t.table.Next().Offset
		if t.durability.mode() == record.ExactlyOnce {
			t.audit = newAudit(t.logEnd)
		}
	}
	for i, in := range t.inputs {
		if in.IsTable {
			in.repeats = record.NewRepeatFilter(in.table, t.through[i], in.log.End, !in.committed)
		}
	}
	t.startCheckpoint()
	t.resumeLeads()
	t.updateTimes()
	t.marked, t.markedTimes = slices.Clone(t.through), t.times.clone()
	for i, offset := range t.marked {
		if t.meter.Inputs[i].Marked.Swap(offset) < offset { // a transaction in doubt had committed
			t.reportOldest(t.filling)
		}
	}
	return nil
}
