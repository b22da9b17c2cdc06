package engine

import (
	"cmp"
	"fmt"
	"math"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/internal/topology"
)

// locate finds where each input resumes, and opens the tables for their restore.
func (t *task) locate(survey Surveyed) error {
	t.ledger.committed = survey.Commits
	// An element is nil unless the commit is this library's own: a deliberate replay replays.
	kept := make([]*record.Metadata, len(survey.Commits))
	for i, commit := range survey.Commits {
		m, ours, err := record.ParseMetadata(commit.Metadata)
		if err != nil {
			return fmt.Errorf("group %s, topic %s partition %d: %w", t.config.Task.Group, commit.Topic, commit.Partition, err)
		}
		if m.Unfinished != nil {
			return m.Unfinished.Refusal(t.config.Task.Group)
		}
		if t.epoch = max(t.epoch, m.Epoch); ours && m.Offset == commit.Offset {
			kept[i] = &m
		}
	}
	for i, in := range t.inputs {
		var err error
		in.log = survey.Inputs[i]
		if t.through[i], kept[i], err = t.resume(in, survey.Commits[i].Offset, kept[i], survey.Appeared); err != nil {
			return err
		}
		if m := kept[i]; m != nil && m.Offset == t.through[i] {
			in.inPack = m.Index
		}
		in.goOnFrom(kept[i])
		t.shareLineage(in)
	}
	for i, table := range t.tables {
		facts := kept
		if !table.hasFences {
			facts = kept[len(t.inputs)+i:][:1]
			table.node.goOnFrom(facts[0])
		}
		if err := t.openTable(table, survey.Changelogs[i], facts); err != nil {
			return err
		}
	}
	return nil
}

// resume decides where an input starts. It is given its commit, and returns the metadata if that still holds.
func (t *task) resume(in *input, committed int64, m *record.Metadata, appeared bool) (offset int64, kept *record.Metadata, err error) {
	switch {
	case t.isFormerBacklog(in):
		in.committed = true
		return in.log.End, nil, nil
	case committed == record.NoOffset && appeared:
		return in.log.Start, nil, nil
	case committed == record.NoOffset:
		return in.Start.Offset(in.log), nil, nil
	case m != nil && m.AnnouncedBy != "":
		return max(committed, in.log.Start), nil, nil
	}
	in.committed = true
	if m != nil && !record.SameTopic(m.TopicID, in.log.TopicID) {
		if in.Pattern != nil { // its topics come and go
			return in.log.Start, nil, nil
		}
		offset, err = t.withoutOffset(in, fmt.Sprintf("its commit %d is of another topic, so this one was deleted and created anew, or is on another cluster", committed))
		return offset, nil, err
	}
	if m != nil && committed <= in.log.End {
		kept = m
	} else {
		t.config.Options.Logger.Info("the group's offset was set by someone else; messages from there on are applied as new", "topic", in.Name, "offset", committed)
	}
	if in.log.Holds(committed) {
		return committed, kept, nil
	}
	offset, err = t.withoutOffset(in, fmt.Sprintf("its commit %d lies outside the log, which runs from %d to %d", committed, in.log.Start, in.log.End))
	return offset, kept, err
}

func (t *task) withoutOffset(in *input, reason string) (int64, error) {
	if t.config.Options.LostOffsets == 0 {
		return 0, &graph.LostOffsetsError{Group: t.config.Task.Group, Topic: in.Name, Partition: in.node.Partition, Reason: reason}
	}
	offset := t.config.Options.LostOffsets.Offset(in.log)
	t.config.Options.Logger.Warn("the group has lost its offset", "topic", in.Name, "reason", reason, "start", offset)
	return offset, nil
}

// goOnFrom takes the metadata of a feed's commit, or nil.
func (in *input) goOnFrom(m *record.Metadata) {
	if m != nil {
		in.partition.Lineage = cmp.Or(m.Lineage, in.partition.Lineage) // a rewiring gives none to an inbox that had no commit
		in.table.Epoch, in.drainTo = m.InputEpoch, m.DrainTo
		if in.Kind != topology.Inlet {
			in.node.clock.Resume(in.index, m.Watermark, m.TimerLag, eventtime.InputProgress{Highest: m.EventTime, Reached: m.Reached, Lead: m.Lead})
		}
	}
	if in.Call != nil || in.Batch != nil {
		in.queue.calls = &callQueue{latest: map[string]*Call{}, table: in.table}
	}
	if in.BacklogOf == "" { // the task that replays this one's messages may have none
		in.node.frame.Lineages ^= in.partition.Lineage
	}
}

// shareLineage has the ids of a chained stage's firings differ from those of other stages, and change with a reset, though it has no offsets of its own.
func (t *task) shareLineage(feed *input) {
	for _, table := range t.tables {
		if n := table.node; n != feed.node && n.hearsFrom(feed) && feed.BacklogOf == "" {
			n.frame.Lineages ^= feed.partition.Lineage + uint64(record.IDOf(table.name))
		}
	}
}

// goOnFrom takes the metadata of a stage's commit, or nil.
func (n *node) goOnFrom(m *record.Metadata) {
	for i := 0; m != nil && i < len(n.inputs); i++ {
		n.clock.Resume(i, m.Watermark, m.TimerLag, eventtime.InputProgress{Reached: m.Inlet(n.Inputs[i].Name).Reached})
	}
}

// openTable is given the commits that have the table's facts. Any of them may be nil.
func (t *task) openTable(table *table, log Changelog, facts []*record.Metadata) (err error) {
	n := table.node
	changelog := record.Changelog{
		Topic: table.name, Partition: n.Partition, Partitions: n.Partitions, Log: log.Log,
		DeleteRetention: log.DeleteRetention, CompactionLag: log.CompactionLag,
		TimeToLive: n.Table.TimeToLive, MaxRecordBytes: n.frame.Targets.MaxTableBytes,
		Owned: true, Watermark: n.clock.Watermark(), Tail: record.Position{Offset: math.MaxInt64},
	}
	table.id, table.hasEpoch = log.TopicID, table.hasFences && t.epoch > 0
	for _, m := range facts {
		if m == nil || !table.hasFences && m.Partitions == 0 { // no task has run the stage yet
			continue
		}
		n.windows.resume(m)
		tail := m.Tail
		if !record.SameTopic(m.TableID, table.id) || tail.Offset > log.End {
			tail = record.Position{} // it speaks of another log, so any record may be ahead
		}
		if table.hasEpoch = table.hasEpoch || m.Epoch > 0; tail.Offset < changelog.Tail.Offset {
			changelog.Tail = tail
		}
	}
	for i, through := range table.cursors(t.through) {
		in := t.inputs[i]
		changelog.Inputs = append(changelog.Inputs, record.Cursor{Input: record.IDOf(in.Name), Lineage: in.partition.Lineage, Through: through})
	}
	table.Partition, err = state.Open(table.stored.Store, changelog, table.verified, t.config.Options.Logger)
	return err
}

// begin follows the restore. The task takes an epoch above all earlier ones, of any of its tables.
func (t *task) begin() error {
	for _, table := range t.tables {
		if err := t.checkRestored(table); err != nil {
			return err
		}
		if !table.hasEpoch && table.Next().Offset > 0 {
			// A reset has erased the epoch from the commits, and compaction may have erased it from
			// the changelog. Views still know it, and would take a lower one's records for stale.
			t.epoch = max(t.epoch, uint64(table.verified.UnixMilli()))
		}
		t.epoch = max(t.epoch, table.Next().Epoch)
	}
	if len(t.tables) > 0 || t.config.Task.IsApp() {
		t.epoch++
	} else {
		t.epoch = 0 // a stateless graph has none
	}
	l := &t.ledger
	for _, table := range t.tables {
		claim, err := table.Claim(t.epoch)
		if err != nil {
			return err
		}
		table.claim, table.logEnd = &claim, table.Next().Offset
		if l.durability.mode() == record.ExactlyOnce {
			table.audit = newAudit(table.logEnd)
		}
	}
	t.findInboxesAhead()
	l.filling = &checkpoint{ledger: l}
	l.marked = t.position()
	l.sealed, l.filling.touched = l.marked, false // the first commit has all news
	for i, in := range t.inputs {
		if in.IsTable {
			in.repeats = record.NewRepeatFilter(in.table, t.through[i], in.log.End, !in.committed)
		}
		if in.meter.Marked.Swap(t.through[i]) < t.through[i] { // a transaction in doubt had committed
			l.reportOldest()
		}
	}
	return nil
}

// checkRestored holds a table that has been restored against its node.
func (t *task) checkRestored(table *table) (err error) {
	n := table.node
	for _, in := range n.inputs {
		builtFrom := table.BuiltFrom(in.Name) || !table.hasFences && table.Next().Epoch > 0 && !in.log.Empty()
		if in.feed >= 0 && !in.committed && builtFrom {
			reason := fmt.Sprintf("there is no commit, although table %s was built from it (brokers forget a group that stays stopped, by default after seven days)", table.name)
			if t.through[in.feed], err = t.withoutOffset(in, reason); err != nil {
				return err
			}
		}
	}
	if err := table.CaughtUp(table.verified); err != nil {
		return err
	}
	table.SetRandom(t.config.Random)
	n.frame.OpenCollections = table.Collections
	undeclared, err := table.CheckCollections(n.Collections)
	if err != nil {
		return fmt.Errorf("table %s: %w", table.name, err)
	}
	for _, name := range undeclared {
		t.config.Options.Logger.Warn("the table has a collection that the graph does not keep; its entries stay "+
			"until a graph keeps it again, which may clear it in a visit", "collection", name)
	}
	return nil
}
