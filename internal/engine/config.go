package engine

import (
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

	Task     *topology.Task
	Bindings []Binding      // of each node of the topology
	Meters   []*stats.Meter // of each part of the task; see [NewMeters]
	Owner    record.Owner   // for its commits to name

	Committer *Committer
	Overdraft *Overdraft // nil if memory does not matter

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

// A Binding is what a node writes to and reads from, on this instance.
type Binding struct {
	Targets frame.Targets
	Store   storage.Store // nil without a table
}

// NewMeters returns one for each part of a task.
func NewMeters(task *topology.Task, handler *stats.Latency, errors *stats.ErrorLog) (meters []*stats.Meter) {
	shared := &stats.TaskMeter{Handler: handler, Errors: errors}
	for _, part := range task.Parts {
		meters = append(meters, stats.NewMeter(len(part.Inputs), shared))
	}
	if len(meters) == 0 { // an app has more tasks than any of its topics has partitions
		meters = append(meters, stats.NewMeter(0, shared))
	}
	return meters
}

func (c *Config) meter() *stats.TaskMeter { return c.Meters[0].TaskMeter }

// Name says which partition this is, for errors.
func (c *Config) Name() string {
	return fmt.Sprintf("topic %s partition %d", c.Task.Topic, c.Task.Number)
}
