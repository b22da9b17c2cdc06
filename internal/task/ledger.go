package task

import (
	"fmt"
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

// Due reports whether the driver must seal before it passes on another message.
// Each checkpoint may take half of the limit, and all together three quarters;
// the rest is left for keys that are only read.
func (t *Task) Due() bool {
	bytes := t.fillingBytes()
	return bytes > t.limitBytes/2 || bytes+t.openBytes > t.limitBytes/4*3 || t.counted()
}

func (t *Task) counted() bool { return t.config.CommitEvery > 0 && t.uncounted >= t.config.CommitEvery }

func (t *Task) fillingBytes() int64 {
	if t.table == nil {
		return t.filling.bytes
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
	if t.claim != nil {
		t.open = append(t.open, &checkpoint{task: t, first: c.first, claim: t.claim, changes: record.Changes{Through: t.marked}})
		t.claim = nil
	}
	c.changes.Through = t.Through()
	if t.table != nil {
		c.changes = t.table.Seal(c.changes.Through)
	}
	if c.urgent = t.counted(); c.urgent {
		t.uncounted = 0
	}
	c.bytes += c.changes.Bytes
	t.open, t.openBytes = append(t.open, c), t.openBytes+c.bytes
	t.startCheckpoint()
	return true
}

func (t *Task) startCheckpoint() { t.filling = &checkpoint{task: t} }

// Advance moves the open checkpoints on as far as acknowledgements allow. After
// an error the task is over, and only what it has marked may be committed.
func (t *Task) Advance() (Progress, error) {
	var progress Progress
	for {
		if failure := t.failure.Load(); failure != nil {
			return progress, *failure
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
		case c.claim != nil:
			// Until the claim is in at the expected offset, a former owner may
			// have written something that our values know nothing of.
			return nil
		}
	}
	return nil
}

func (t *Task) log(c *checkpoint) error {
	c.logging = true
	count := int64(len(c.changes.List))
	records := t.table.Records(c.changes)
	if c.claim != nil {
		count, records = 1, func(yield func(*record.Outgoing) bool) { yield(c.claim) }
	}
	c.loggedTo.Store(t.logEnd)
	t.logEnd += count
	c.expectedTo = t.logEnd
	if count == 0 {
		return nil
	}
	c.unlogged.Store(count)
	for r := range records {
		if err := t.config.Writer.Write(t.config.Context, r, c); err != nil {
			return writeFailure(c.first, r.Topic, err)
		}
	}
	return nil
}

func (t *Task) mark(progress *Progress) error {
	c := t.open[0]
	if t.table != nil {
		if to := c.loggedTo.Load(); to != c.expectedTo {
			return t.intruded(to, c.expectedTo)
		}
		if err := t.table.Store(c.changes, c.expectedTo); err != nil {
			return err
		}
	}
	t.marked = c.changes.Through
	t.open[0] = nil
	t.open, t.openBytes = t.open[1:], t.openBytes-c.bytes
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
	if end > t.logEnd {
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
