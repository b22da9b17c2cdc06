package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// maxRestoreBytes is how much of a restore a kill can undo.
const maxRestoreBytes = 8 << 20

func (p *Partition) startTask(now time.Time, survey Surveyed) (err error) {
	t := newTask(p.config)
	p.task = t
	for i, in := range t.inputs {
		in.meter.Committed.Store(survey.Commits[i].Offset)
		in.meter.End.Store(survey.Inputs[i].End)
	}
	if len(t.inputs) > 0 {
		if !record.SameTopic(p.inputID, survey.Inputs[0].TopicID) {
			p.forgetProgress()
		}
		p.inputID = survey.Inputs[0].TopicID
	}
	if err := t.locate(survey); err != nil {
		return err
	}
	for i, table := range t.tables {
		to := survey.Changelogs[i].End
		table.restoring = Span{i, min(table.Next().Offset, to), to}
		table.node.meter.Restored.Store(0)
		table.node.meter.ToRestore.Store(to - table.restoring.From)
	}
	p.restoreNext(now)
	for _, table := range t.tables {
		if table.left() > 0 && table.restoring.Table != p.restoring {
			p.work.Ahead = append(p.work.Ahead, table.restoring)
		}
	}
	return nil
}

// left returns how many offsets the restore has yet to read.
func (t *table) left() int64 { return max(t.restoring.To-t.Next().Offset, 0) }

// restoreNext asks for the first table that is behind, or else moves on.
func (p *Partition) restoreNext(now time.Time) {
	tables := p.task.tables
	if i := slices.IndexFunc(tables, func(t *table) bool { return t.left() > 0 }); i >= 0 {
		p.phase, p.work.Restore, p.restoring, p.restoreAt = Restoring, new(tables[i].restoring), i, now
	} else {
		p.phase, p.work.CatchUp = CatchingUp, true
	}
}

// restoreOn reads the plain records that have come during a restore, for as long as it gains on them.
// They would end the task, and the next would take just as long over the earlier ones.
func (p *Partition) restoreOn(now time.Time, ends []int64) (goesOn bool) {
	for i, table := range p.task.tables {
		from, last := table.Next().Offset, table.restoring
		if table.SawPlain() && ends[i] > from && ends[i]-from <= (last.To-last.From)/2 {
			table.node.meter.ToRestore.Add(ends[i] - from)
			table.restoring, goesOn = Span{i, from, ends[i]}, true
		}
	}
	if goesOn {
		p.restoreNext(now)
	}
	return goesOn
}

// restore takes the zero batch as a request to store what it has gathered.
func (p *Partition) restore(now time.Time, batch record.Batch) error {
	table := p.task.tables[p.restoring]
	bufferBytes := min(p.memoryShare(), maxRestoreBytes) // the cache has no use for its memory yet
	if batch.Next == 0 || batch.Next >= table.restoring.To && len(p.task.tables) > 1 {
		bufferBytes = 0 // or each table would keep its buffer while the others are restored
	}
	if err := table.Restore(batch, bufferBytes, nil); err != nil {
		return err
	}
	p.outage.Excuse(now.Sub(p.restoreAt))
	p.restoreAt = now
	meter := table.node.meter
	meter.Restored.Store(meter.ToRestore.Load() - table.left())
	if table.left() == 0 {
		p.restoreNext(now)
	}
	return nil
}

// resume commits the task's start before it handles a message: the changelogs may
// name only lineages and epochs that a later owner will find.
func (p *Partition) resume(ends EndsSeen) error {
	t, l := p.task, &p.task.ledger
	p.finished = false
	if err := t.begin(); err != nil {
		return err
	}
	var meters []*stats.InputMeter
	for _, in := range t.inputs {
		meters = append(meters, in.meter)
	}
	l.commit = p.config.Committer.open(&t.config, meters, t.commitsAt(l.marked))
	t.sawEnds(ends)
	if slices.ContainsFunc(t.tables, (*table).SawPlain) && slices.Equal(t.through, ends.Inputs) {
		p.outage.Over() // a table that is being filled from outside restarts its task, but no message waits
	}
	p.phase, p.work.Open = Resuming, l.marked.through
	return nil
}

// confirmLostOffsets believes that error only when a second survey has found the same commits.
// The instance may have been thrown out during the first, and have met the next owner's writes.
func (p *Partition) confirmLostOffsets(err error) error {
	if _, lost := errors.AsType[*graph.LostOffsetsError](err); !lost || slices.Equal(p.seemedLost, p.task.ledger.committed) {
		return err
	}
	p.seemedLost = p.task.ledger.committed
	return restart{err}
}

func (p *Partition) awaitFirstCommit() {
	status := p.task.ledger.commit.status()
	if !status.upToDate {
		p.endOn(status.failure)
		return
	}
	p.config.Options.Logger.Debug("handling messages", "offsets", p.task.ledger.marked.through)
	p.phase = Running
}
