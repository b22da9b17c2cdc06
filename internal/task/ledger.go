package task

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// A checkpoint is sealed, waits for its emits and jobs and those of all before
// it, is logged, is stored once the changelog has acknowledged it, and is marked.

// maxOpen is how many checkpoints may be on that way at once.
const maxOpen = 8

// Progress is what a call of Advance achieved.
type Progress struct {
	Marked bool // Commits has changed
	Urgent bool // and should be committed without delay
}

// Pending reports whether there is anything to seal.
func (t *Task) Pending() bool {
	return t.filling.first.input != nil || t.table != nil && t.table.DirtyBytes() > 0
}

// Open counts the checkpoints that are sealed and not yet marked.
func (t *Task) Open() int { return len(t.open) }

// Work returns how many checkpoints hold all that has been done so far, and how
// many of those are marked. Offsets alone would not show a visit.
func (t *Task) Work() (done, marked int) {
	done = t.markedCount + len(t.open)
	if t.Pending() {
		done++
		if t.needsClaim() {
			done++
		}
	}
	return done, t.markedCount
}

// Full reports whether the driver must seal before it passes on another message.
func (t *Task) Full() bool {
	return t.FillingBytes() > t.checkpointsBytes()/8*5 || t.counted() || t.hurried
}

// Due reports whether the driver must wait before it passes on another message:
// for a seal, or for open checkpoints to be marked. Together they may take three
// quarters of the limit; the rest is left for keys that are only read.
func (t *Task) Due() bool {
	return t.Full() || t.FillingBytes()+t.openBytes > t.checkpointsBytes()/4*3 || t.AwaitsCommit()
}

// LimitCheckpoints bounds the checkpoints more tightly than [Task.SetLimit], and leaves the cache alone.
func (t *Task) LimitCheckpoints(bytes int64) { t.checkpointLimitBytes = bytes }

func (t *Task) checkpointsBytes() int64 {
	return min(t.limitBytes, cmp.Or(t.checkpointLimitBytes, t.limitBytes))
}

// hurry has all that is handled sealed and committed without delay.
func (t *Task) hurry() {
	t.filling.note(origin{t.inputs[0], t.through[0]})
	t.hurried = true
}

func (t *Task) counted() bool { return t.config.CommitEvery > 0 && t.uncounted >= t.config.CommitEvery }

// FillingBytes returns the memory that a seal would hold.
func (t *Task) FillingBytes() int64 {
	if t.table == nil {
		return t.filling.bytes
	}
	if t.config.Submit != nil { // each key becomes a held write
		return t.filling.bytes + t.table.DirtyBytes() + t.table.DirtyKeys()*2*heldWriteBytes
	}
	return t.filling.bytes + t.table.DirtyBytes()
}

// Seal closes the checkpoint that is filling. It returns false if too many are
// open, and the driver must first wait for Advance to mark one.
func (t *Task) Seal() bool {
	if !t.Pending() {
		return true
	}
	if len(t.open) >= maxOpen {
		return false
	}
	c := t.filling
	c.note(origin{t.inputs[0], t.through[0]})
	if t.needsClaim() {
		claim := &checkpoint{task: t, first: c.first, claim: t.claim, changes: record.Changes{Through: t.marked}, times: t.markedTimes}
		if len(t.open) > 0 {
			claim.times = t.open[len(t.open)-1].times
		}
		t.open = append(t.open, claim)
		t.claim = nil
	}
	t.updateTimes()
	c.changes.Through, c.times = t.Through(), t.times.clone()
	if t.table != nil {
		c.changes = t.table.Seal(c.changes.Through, c.times.watermark)
	}
	c.urgent, t.hurried = t.counted() || t.hurried, false
	if t.counted() {
		t.uncounted = 0
	}
	c.bytes += c.changes.Bytes
	t.open, t.openBytes = append(t.open, c), t.openBytes+c.bytes
	t.startCheckpoint()
	return true
}

// needsClaim lets a quiet partition commit news of its time without writing to the changelog.
func (t *Task) needsClaim() bool {
	return t.claim != nil && (t.table.DirtyBytes() > 0 || !slices.Equal(t.through, t.marked))
}

func (t *Task) startCheckpoint() { t.filling = &checkpoint{task: t, earliestEventTimer: record.Never} }

// Advance moves the open checkpoints on as far as acknowledgements allow. After
// an error the task is over, and only what it has marked may be committed.
func (t *Task) Advance() (Progress, error) {
	var progress Progress
	t.limitUncommittedIDs()
	for {
		if failure := t.failure.Load(); failure != nil {
			return progress, t.withSuspects(*failure)
		}
		var err error
		if c := t.loggable(); c != nil {
			err = t.log(c)
		} else if len(t.open) > 0 && t.open[0].logging && t.open[0].unlogged.Load() == 0 {
			err = t.mark(&progress)
		} else if err = t.overdue(); err == nil {
			return progress, nil
		}
		if err != nil {
			t.fail(err)
		}
	}
}

// loggable returns the next checkpoint to log, if its turn has come.
func (t *Task) loggable() *checkpoint {
	for _, c := range t.open {
		switch {
		case !c.logging && c.unacked.Load() == 0:
			return c
		case !c.logging:
			return nil
		case c.claim != nil && t.config.Submit == nil:
			// Until the claim is in at the expected offset, a former owner may
			// have written something that our values know nothing of.
			return nil
		}
	}
	return nil
}

// records returns what a checkpoint adds to the changelog.
func (t *Task) records(c *checkpoint) iter.Seq[*record.Outgoing] {
	switch {
	case c.claim != nil:
		return slices.Values([]*record.Outgoing{c.claim})
	case t.table == nil:
		return slices.Values([]*record.Outgoing(nil))
	default:
		return t.table.Records(c.changes)
	}
}

func (t *Task) log(c *checkpoint) error {
	c.logging = true
	if t.config.Submit != nil {
		t.submit(c)
		return nil
	}
	c.loggedTo.Store(t.logEnd)
	c.unlogged.Store(1) // so that it cannot reach zero before the last is written
	for r := range t.records(c) {
		t.logEnd++
		c.unlogged.Add(1)
		if err := t.config.Writer.Write(t.config.Context, r, c); err != nil {
			return writeFailure(c.first, r.Topic, err)
		}
	}
	c.expectedTo = t.logEnd
	c.unlogged.Add(-1)
	return nil
}

func (t *Task) mark(progress *Progress) error {
	c := t.open[0]
	if t.table != nil {
		// With transactions the group fences former owners, and markers take offsets.
		end := c.loggedTo.Load()
		if end != c.expectedTo && t.config.Submit == nil {
			return t.intruded(end, c.expectedTo)
		}
		if err := t.table.Store(c.changes, end); err != nil {
			return err
		}
	}
	t.marked, t.markedTimes, t.markedCount = c.changes.Through, c.times, t.markedCount+1
	t.open[0] = nil
	t.open, t.openBytes = t.open[1:], t.openBytes-c.bytes
	if c.claim == nil {
		t.reportMarks()
	}
	progress.Marked, progress.Urgent = progress.Marked || c.claim == nil, progress.Urgent || c.urgent
	return nil
}

func (t *Task) overdue() error {
	now := t.config.Now()
	for _, c := range t.open {
		if err := c.overdue(now); err != nil {
			return err
		}
	}
	return t.filling.overdue(now)
}

// SawLogEnd tells the task where the changelog ended at some moment. It ends
// the task if someone else has written there.
func (t *Task) SawLogEnd(end int64, at time.Time) {
	if end > t.logEnd && t.config.Submit == nil {
		t.fail(t.intruded(end, t.logEnd))
	} else if at.Sub(t.caughtUp) > time.Minute {
		t.caughtUp = at
		if err := t.table.CaughtUp(at); err != nil {
			t.fail(err)
		}
	}
}

func (t *Task) intruded(end, expected int64) error {
	return &Restart{fmt.Errorf("topic %s partition %d reaches offset %d where its owner expected %d: someone else has written to it",
		t.config.Targets.Table, t.config.Partition, end, expected)}
}
