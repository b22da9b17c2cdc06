package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

// Config is what a partition is given by its driver.
type Config struct {
	// Context ends when the partition is lost. From then on nothing more is written or committed.
	Context context.Context
	Options config.Config

	Plan    *topology.Plan
	Inputs  []topology.Input // all of the plan's, or one if it has no table
	Targets frame.Targets

	Partition  int32
	Partitions int32        // of the table, or else of the input
	Owner      record.Owner // for its commits to name

	Store     storage.Store // nil for a stateless graph
	Committer *Committer
	Overdraft *Overdraft // nil if memory does not matter
	Meter     *stats.Meter

	// Immediate is for a driver whose clock stands still. All is then sealed and
	// committed at once, and no input waits for another's event time.
	Immediate bool

	// Now is the time for handlers, timers and expiry. The engine's own delays
	// go by the time that the driver passes to each call.
	Now    func() time.Time
	Random func() uint64

	// TimeHeld reports whether the watermark must wait for an input that only another version of the graph has. It may be nil.
	TimeHeld func() bool

	// Wake asks for a call of Ready, after an acknowledgement or a commit. It is
	// called on any goroutine, and must not block.
	Wake func()
	// Woken reports whether the driver wants a turn, which ends a run of handlers.
	Woken func() bool
}

// Name says which partition this is, for errors.
func (c *Config) Name() string {
	return fmt.Sprintf("topic %s partition %d", cmp.Or(c.Targets.Table, c.Inputs[0].Name), c.Partition)
}
