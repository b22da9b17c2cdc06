package engine

import (
	"iter"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A checkpoint is sealed, waits for its emits and jobs and those of all before it,
// is logged, is stored once that is durable, and is marked.

// maxOpen is how many checkpoints may be on that way at once.
const maxOpen = 8

// pending reports whether there is anything to seal.
func (t *task) pending() bool {
	return t.filling.first.input != nil || t.table != nil && t.table.DirtyBytes() > 0
}

// checkpointsSoFar returns how many hold all that has been done.
func (t *task) checkpointsSoFar() int {
	count := t.markedCount + len(t.open)
	if t.pending() {
		count++
		if t.needsClaim() {
			count++
		}
	}
	return count
}

// full reports whether a seal must come before another message.
func (t *task) full() bool {
	return t.fillingBytes() > t.checkpointLimitBytes/8*5 || t.counted() || t.hurried || t.spillWaits()
}

func (t *task) spillWaits() bool { return t.table != nil && t.table.WantsSeal() }

// blocked reports whether the next message must wait: for a seal, a commit or a spill, or for
// open checkpoints to be marked. Together they may take three quarters of the limit;
// the rest is left for keys that are only read.
func (t *task) blocked() bool {
	return t.full() || t.ids.full || t.table != nil && t.table.Crowded() || t.fillingBytes()+t.openBytes > t.checkpointLimitBytes/4*3
}

// setLimits bounds the memory of the cache with the checkpoints, and of the checkpoints alone.
func (t *task) setLimits(bytes, checkpointBytes int64) {
	t.limitBytes, t.checkpointLimitBytes = bytes, min(bytes, checkpointBytes)
	if t.table != nil {
		t.table.Trim(bytes)
		t.table.SetHeadLimit(t.headLimit())
	}
}

// headLimit is how many bytes of pending changes make a key wait for its spill. Several
// checkpoints may each hold them, and the rest of the record is for the value and one more message.
func (t *task) headLimit() int {
	return int(min(int64(t.config.Targets.MaxTableBytes/2), t.checkpointLimitBytes/16))
}

// touch has the next checkpoint sealed although no message is in it.
func (t *task) touch() { t.filling.note(origin{t.inputs[0], t.through[0]}) }

// hurry has all that is handled sealed and committed without delay.
func (t *task) hurry() {
	t.touch()
	t.hurried = true
}

func (t *task) counted() bool {
	every := t.config.Options.CommitEvery
	return every > 0 && t.uncounted >= every
}

// fillingBytes returns the memory that a seal would hold.
func (t *task) fillingBytes() int64 {
	if t.table == nil {
		return t.filling.bytes
	}
	return t.filling.bytes + t.table.DirtyBytes() + t.table.DirtyKeys()*t.bytesPerKey
}

// seal closes the checkpoint that is filling, unless too many are open.
func (t *task) seal() bool {
	if len(t.open) >= maxOpen {
		return false
	}
	t.touch()
	c, spillWaits := t.filling, t.spillWaits()
	if t.needsClaim() {
		claim := &checkpoint{task: t, first: c.first, claim: t.claim, changes: record.Changes{Through: t.marked}, times: t.markedTimes}
		if len(t.open) > 0 {
			claim.times = t.open[len(t.open)-1].times
		}
		t.addOpen(claim)
		t.claim = nil
	}
	t.updateTimes()
	c.changes.Through, c.times = slices.Clone(t.through), t.times.clone()
	if t.table != nil {
		c.changes = t.table.Seal(c.changes.Through, c.times.watermark)
	}
	c.urgent, t.hurried = t.counted() || t.hurried || spillWaits || t.config.Immediate, false
	if t.counted() {
		t.uncounted = 0
	}
	c.bytes += c.changes.Bytes
	t.addOpen(c)
	t.startCheckpoint()
	return true
}

func (t *task) addOpen(c *checkpoint) {
	t.open, t.openBytes = append(t.open, c), t.openBytes+c.bytes
	c.number = t.markedCount + len(t.open)
}

// needsClaim lets a quiet partition commit news of its time without writing to the changelog.
func (t *task) needsClaim() bool {
	return t.claim != nil && (t.table.DirtyBytes() > 0 || t.table.WantsClaim() || !slices.Equal(t.through, t.marked))
}

func (t *task) startCheckpoint() { t.filling = &checkpoint{task: t, earliestEventTimer: record.Never} }

// advance moves the open checkpoints on as far as acknowledgements allow, and offers the
// new marks for commit. After an error the task logs and marks nothing more.
func (t *task) advance() (marked bool, err error) {
	status := t.commit.status()
	t.committed = status.commits
	if status.failure != nil && status.holdsRecords {
		t.fail(status.failure)
	}
	t.limitUncommittedIDs()

	urgent := false
	for t.failure.Load() == nil {
		if c := t.loggable(); c != nil {
			c.logging = true
			t.fail(t.durability.log(c))
			continue
		}
		if len(t.open) == 0 || !t.open[0].durable() {
			t.fail(t.overdue())
			break
		}
		c := t.open[0]
		if err := t.mark(c); err != nil {
			t.fail(err)
		} else if c.claim == nil {
			marked, urgent = true, urgent || c.urgent
		}
	}
	if marked {
		t.reportMarks()
		t.commit.offer(t.markedCount, t.commitsAt(t.marked, t.markedTimes), urgent)
	}
	if failure := t.failure.Load(); failure != nil {
		return marked, t.withSuspects(*failure)
	}
	return marked, nil
}

// loggable returns the next checkpoint to log, if its emits and jobs are done.
func (t *task) loggable() *checkpoint {
	for _, c := range t.open {
		switch {
		case !c.logging && c.unacked.Load() == 0:
			return c
		case !c.logging || !t.durability.mayLogAfter(c):
			return nil
		}
	}
	return nil
}

// records returns what a checkpoint adds to the changelog.
func (t *task) records(c *checkpoint) iter.Seq[*record.Outgoing] {
	switch {
	case c.claim != nil:
		return slices.Values([]*record.Outgoing{c.claim})
	case t.table == nil:
		return slices.Values([]*record.Outgoing(nil))
	default:
		return t.table.Records(c.changes)
	}
}

// mark stores the oldest checkpoint, which is durable, and retires it.
func (t *task) mark(c *checkpoint) error {
	if t.table != nil {
		end := c.loggedTo.Load()
		if err := t.durability.checkEnd(t, end, c.expectedTo); err != nil {
			return err
		}
		if err := t.table.Store(c.changes, t.audit.stored(c, end)); err != nil {
			return err
		}
	}
	t.marked, t.markedTimes, t.markedCount = c.changes.Through, c.times, c.number
	t.open[0] = nil
	t.open, t.openBytes = t.open[1:], t.openBytes-c.bytes
	return nil
}

func (t *task) commitsAt(offsets []int64, at times) []record.Commit {
	commits, nextInputs := make([]record.Commit, len(t.inputs)), t.config.Plan.NextInputs()
	for i, in := range t.inputs {
		m := record.Metadata{Offset: offsets[i], TopicID: in.log.TopicID, Lineage: in.partition.Lineage, Watermark: at.watermark, EventTime: at.inputs[i].highest}
		m.Idle, m.TimerLag, m.InputEpoch = at.inputs[i].idle, at.watermark-at.fired, at.inputs[i].epoch
		m.NextInput, m.Stage, m.Owner, m.Mode = nextInputs[in.Name], in.Stage, t.config.Owner, t.durability.mode()
		m.Reached, m.EventTimers = at.inputs[i].reached, at.pending && in.Internal
		if t.table == nil && in.Start == topology.Latest {
			m.InputPartitions = t.config.Partitions
		}
		if t.table != nil {
			m.Rekeyed, m.MovedBy, m.Backlog = in.Rekeyed, in.MovedBy, t.backlogAt(in, offsets)
			m.Closed, m.TimeToLive = at.closed, t.config.Targets.TimeToLive.Milliseconds()
			m.Epoch, m.Tail, m.TableID, m.Partitions = t.epoch, t.table.Tail(offsets), t.tableID, t.config.Partitions
		}
		commits[i] = record.Commit{Topic: in.Name, Partition: t.config.Partition, Offset: m.Offset, Metadata: m.Encode()}
	}
	return commits
}

// checkChangelog is given where the changelog ended at some moment.
func (t *task) checkChangelog(end int64, at time.Time) {
	if err := t.durability.checkEnd(t, max(end, t.logEnd), t.logEnd); err != nil {
		t.fail(err)
		return
	}
	t.audit.sawEnd(end, t.open)
	// With transactions, only a commit shows that nobody else had taken the partition over.
	if owned := t.commit.status().committedAt; owned.Before(at) {
		at = owned
	}
	if at.Sub(t.verified) > time.Minute {
		t.verified = at
		t.fail(t.table.CaughtUp(at))
	}
}
