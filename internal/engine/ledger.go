package engine

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// maxOpen is how many checkpoints may be on their way at once.
const maxOpen = 8

// A ledger takes a task's checkpoints to their commit. A checkpoint is sealed, waits for its emits
// and jobs and those of all before it, is logged, is stored once that is durable, and is marked.
//
// Invariant: every message below marked has all its writes and jobs acknowledged.
type ledger struct {
	config     *Config
	durability Durability
	failure    *firstFailure
	tables     []*table

	filling        *checkpoint
	open           []*checkpoint // sealed and not yet marked, oldest first
	openLoad       load
	bytesPerKey    int64
	sealed, marked position

	sealedCount, markedCount int // of checkpoints, without the claims

	commitsAt func(position) []record.Commit
	commit    *pendingCommit  // nil until the task has restored
	committed []record.Commit // what the group is known to have
}

func newLedger(config *Config, failure *firstFailure, tables []*table, commitsAt func(position) []record.Commit) ledger {
	durability := config.Committer.durability
	return ledger{config: config, durability: durability, failure: failure, tables: tables, bytesPerKey: durability.bytesPerKey(), commitsAt: commitsAt}
}

// touch has the next checkpoint sealed although no message is in it.
func (l *ledger) touch() { l.filling.touched = true }

// pending reports whether there is anything to seal.
func (l *ledger) pending() bool {
	return l.filling.touched || slices.ContainsFunc(l.tables, func(t *table) bool { return t.DirtyBytes() > 0 })
}

// fillingLoad returns the memory that a seal would hold.
func (l *ledger) fillingLoad() load {
	sum := load{l.filling.bytes, l.filling.bytes}
	for _, t := range l.tables {
		records := t.DirtyKeys() * l.bytesPerKey
		sum = sum.plus(load{records + t.DirtyBytes(), records + t.UncachedBytes()})
	}
	return sum
}

func (l *ledger) heldBytes() int64 { return l.fillingLoad().bytes + l.openLoad.bytes }

// checkpointsSoFar returns how many hold all that has been done.
func (l *ledger) checkpointsSoFar() int {
	if l.pending() {
		return l.sealedCount + 1
	}
	return l.sealedCount
}

// unclaimed returns the tables whose claims must be logged before the next checkpoint.
func (l *ledger) unclaimed(through []int64) (tables []*table) {
	for _, t := range l.tables {
		if t.claim != nil && t.needsClaim(!slices.Equal(through, l.marked.through)) {
			tables = append(tables, t)
		}
	}
	return tables
}

// seal closes the checkpoint that is filling. The caller has seen to it that not too many are open.
func (l *ledger) seal(at position, urgent bool) {
	c := l.filling
	if tables := l.unclaimed(at.through); len(tables) > 0 {
		claim := &checkpoint{ledger: l, first: c.first, isClaim: true, at: l.sealed, tables: make([]tableChanges, len(tables))}
		for i, t := range tables {
			claim.tables[i] = tableChanges{table: t, claim: t.claim, changes: record.Changes{Through: t.cursors(l.sealed.through)}, earliestEventTimer: record.Never}
			t.claim = nil
		}
		l.addOpen(claim)
	}
	c.writeBytes = l.fillingLoad().writes
	c.at, c.urgent, c.tables = at, urgent, make([]tableChanges, len(l.tables))
	for i, t := range l.tables {
		c.tables[i] = tableChanges{table: t, changes: t.Seal(t.cursors(at.through), t.node.clock.Watermark()), earliestEventTimer: t.earliestEventTimer}
		c.bytes, t.earliestEventTimer = c.bytes+c.tables[i].changes.Bytes, record.Never
	}
	l.sealedCount++
	l.addOpen(c)
	l.sealed, l.filling = at, &checkpoint{ledger: l}
}

func (l *ledger) addOpen(c *checkpoint) {
	l.open, l.openLoad = append(l.open, c), l.openLoad.plus(load{c.bytes, c.writeBytes})
	c.number = l.sealedCount
}

// advance moves the open checkpoints on as far as acknowledgements allow, and offers the
// new marks for commit. After an error the task logs and marks nothing more.
func (l *ledger) advance() (marked bool, err error) {
	status := l.commit.status()
	l.committed = status.commits
	if status.failure != nil && status.holdsRecords {
		l.failure.set(status.failure)
	}
	urgent := false
	for l.failure.get() == nil {
		if c := l.loggable(); c != nil {
			c.logging = true
			l.failure.set(l.durability.log(c))
			continue
		}
		if len(l.open) == 0 || !l.open[0].durable() {
			l.failure.set(l.overdue())
			break
		}
		c := l.open[0]
		if err := l.mark(c); err != nil {
			l.failure.set(err)
		} else if !c.isClaim {
			marked, urgent = true, urgent || c.urgent
		}
	}
	if marked {
		l.commit.offer(l.markedCount, l.commitsAt(l.marked), urgent)
	}
	return marked, l.failure.get()
}

// loggable returns the next checkpoint to log, if its emits and jobs are done.
func (l *ledger) loggable() *checkpoint {
	for _, c := range l.open {
		switch {
		case !c.logging && c.unacked.Load() == 0:
			return c
		case !c.logging || !l.durability.mayLogAfter(c):
			return nil
		}
	}
	return nil
}

// mark stores the oldest checkpoint, which is durable, and retires it.
func (l *ledger) mark(c *checkpoint) error {
	for i := range c.tables {
		logged := &c.tables[i]
		t, end := logged.table, logged.loggedTo.Load()
		if err := l.durability.checkEnd(l.config, end, logged.expectedTo); err != nil {
			return err
		}
		if err := t.Store(logged.changes, t.audit.stored(logged.heldRecords, c.round, end)); err != nil {
			return err
		}
	}
	l.marked, l.markedCount = c.at, c.number
	l.open[0] = nil
	l.open, l.openLoad = l.open[1:], l.openLoad.minus(load{c.bytes, c.writeBytes})
	return nil
}

// unstored yields a table's changes that are sealed, and not yet in its store.
func (l *ledger) unstored(t *table, visit func(*tableChanges)) {
	for _, c := range l.open {
		for i := range c.tables {
			if c.tables[i].table == t {
				visit(&c.tables[i])
			}
		}
	}
}

// checkChangelog is given where a table's changelog ended at some moment.
func (l *ledger) checkChangelog(t *table, end int64, at time.Time) {
	if err := l.durability.checkEnd(l.config, max(end, t.logEnd), t.logEnd); err != nil {
		l.failure.set(err)
		return
	}
	isWriting := false
	l.unstored(t, func(c *tableChanges) { isWriting = isWriting || c.heldRecords > 0 })
	t.audit.sawEnd(end, isWriting)
	// With transactions, only a commit shows that nobody else had taken the partition over.
	if owned := l.commit.status().committedAt; owned.Before(at) {
		at = owned
	}
	if at.Sub(t.verified) > time.Minute {
		t.verified = at
		l.failure.set(t.CaughtUp(at))
	}
}
