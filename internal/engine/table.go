package engine

import (
	"time"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/storage"
)

// A table is a task's ownership of one partition of a changelog.
type table struct {
	*state.Partition // nil until the task knows where it resumes
	node             *node
	name, id         string
	stored           localstore.Partition

	// hasFences is set for a graph's. An app's tables and offsets change in one transaction, so its stamps name no inputs.
	hasFences bool

	hasEpoch  bool // its commits name one
	restoring Span
	claim     *record.Outgoing // the record that logs the epoch; nil once it is in a checkpoint
	logEnd    int64            // where the changelog ends once our writes are in
	audit     *audit           // nil unless it uses transactions
	verified  time.Time        // when the store was last known to hold the whole changelog

	limitBytes         int64 // its share of the task's cache
	earliestEventTimer int64 // among the keys that have changed since the last seal

	sweep   walk
	sweepAt time.Time
}

func newTable(n *node, store storage.Store, hasFences bool, now time.Time) *table {
	return &table{
		node: n, name: n.Table.Name, stored: localstore.Partition{Store: store, Number: n.Partition},
		hasFences: hasFences, verified: now, limitBytes: record.Never, earliestEventTimer: record.Never,
	}
}

// cursors returns those of the task's offsets that the table's stamps speak of.
func (t *table) cursors(through []int64) []int64 {
	if !t.hasFences {
		return nil
	}
	return through
}

func (t *table) trim() { t.Trim(t.limitBytes) }

// put makes a key dirty.
func (t *table) put(key string, state *frame.Keyed) {
	t.Put(key, state.State, &state.KeyMetadata)
	if len(state.Timers) == 0 {
		return
	}
	if timer, pending := state.Earliest(record.EventClock); pending {
		t.earliestEventTimer = min(t.earliestEventTimer, timer.Due)
	}
}

// needsClaim lets a quiet table go without any write to its changelog.
func (t *table) needsClaim(hasMoved bool) bool {
	return t.claim != nil && (t.DirtyBytes() > 0 || t.WantsClaim() || t.hasFences && hasMoved)
}
