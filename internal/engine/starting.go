package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
)

// maxRestoreBytes is how much of a restore a kill can undo.
const maxRestoreBytes = 8 << 20

func (p *Partition) startTask(now time.Time, survey Surveyed) (err error) {
	meter := p.config.Meter
	for i, c := range survey.Commits {
		meter.Inputs[i].Committed.Store(c.Offset)
		meter.Inputs[i].End.Store(survey.Inputs[i].End)
	}
	if !record.SameTopic(p.inputID, survey.Inputs[0].TopicID) {
		p.forgetProgress()
	}
	p.task, p.inputID = newTask(p.config), survey.Inputs[0].TopicID
	if err := p.task.locate(survey); err != nil {
		return err
	}
	from, to := survey.Changelog.End, survey.Changelog.End
	if p.task.table != nil {
		from = min(p.task.table.Next().Offset, to)
	}
	meter.Restored.Store(0)
	meter.ToRestore.Store(to - from)
	if from < to {
		p.beginRestore(now, Span{from, to})
	} else {
		p.phase, p.work.CatchUp = CatchingUp, true
	}
	return nil
}

func (p *Partition) beginRestore(now time.Time, span Span) {
	p.phase, p.work.Restore, p.restoring, p.restoreAt = Restoring, &span, span, now
}

// restoreOn reads the plain records that have come during a restore, for as long as it gains on them.
// They would end the task, and the next would take just as long over the earlier ones.
func (p *Partition) restoreOn(now time.Time, end int64) bool {
	table := p.task.table
	if table == nil || !table.SawPlain() {
		return false
	}
	from := table.Next().Offset
	if end <= from || end-from > (p.restoring.To-p.restoring.From)/2 {
		return false
	}
	p.config.Meter.ToRestore.Add(end - from)
	p.beginRestore(now, Span{from, end})
	return true
}

// restore takes the zero batch as a request to store what it has gathered.
func (p *Partition) restore(now time.Time, batch record.Batch) error {
	bufferBytes := min(p.memoryShare(), maxRestoreBytes) // the cache has no use for its memory yet
	if batch.Next == 0 {
		bufferBytes = 0
	}
	table, meter := p.task.table, p.config.Meter
	if err := table.Restore(batch, bufferBytes, nil); err != nil {
		return err
	}
	p.outage.Excuse(now.Sub(p.restoreAt))
	p.restoreAt = now
	left := max(p.restoring.To-table.Next().Offset, 0)
	meter.Restored.Store(meter.ToRestore.Load() - left)
	if left == 0 {
		p.phase, p.work.CatchUp = CatchingUp, true
	}
	return nil
}

// resume commits the task's start before it handles a message: the changelog may
// name only lineages and epochs that a later owner will find.
func (p *Partition) resume(ends EndsSeen) error {
	t := p.task
	p.finished = false
	if err := t.begin(); err != nil {
		return err
	}
	t.commit = p.config.Committer.open(t.config, t.commitsAt(t.marked, t.markedTimes))
	t.sawEnds(ends)
	if t.table != nil && t.table.SawPlain() && slices.Equal(t.through, ends.Inputs) {
		p.outage.Over() // a table that is being filled from outside restarts its task, but no message waits
	}
	p.phase, p.work.Open = Resuming, t.marked
	return nil
}

// confirmLostOffsets believes that error only when a second survey has found the same commits.
// The instance may have been thrown out during the first, and have met the next owner's writes.
func (p *Partition) confirmLostOffsets(err error) error {
	if _, lost := errors.AsType[*graph.LostOffsetsError](err); !lost || slices.Equal(p.seemedLost, p.task.committed) {
		return err
	}
	p.seemedLost = p.task.committed
	return restart{err}
}

func (p *Partition) awaitFirstCommit() {
	status := p.task.commit.status()
	if !status.upToDate {
		p.endOn(status.failure)
		return
	}
	p.config.Options.Logger.Debug("handling messages", "offsets", p.task.marked)
	p.phase = Running
}
