package table

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// A View is a read-only local copy of a whole table. It belongs to no group.
// Reads fail with [ErrRestoring] until it has first caught up, and from then on
// keep working through any outage.
type View[T any] struct {
	Reader[T] // so &view.Reader serves wherever a processor's own reader does
	observable
}

type observable = stats.Snapshotter

// NewView validates the table and the options, which are those of package goka. It does no I/O.
func NewView[T any](brokers []string, table graph.Table[T], options ...config.Option) (*View[T], error) {
	declared := topology.TopicOf(table)
	cfg, err := config.New(config.View, brokers, options)
	if err = cmp.Or(declared.Err, err); err != nil {
		return nil, err
	}
	cfg.Logger = cfg.Logger.With("view", declared.Name)
	v := new(View[T])
	v.Reader = Reader[T](replica.NewReader(replica.Typed[T]{Table: &replica.Standalone{Config: cfg, Topic: declared}, Topic: declared, Codec: table.Codec()}))
	v.observable = stats.NewSnapshotter(v.observe)
	return v, nil
}

func (v *View[T]) engine() replica.Engine { return v.source().Table.(replica.Engine) }

func (v *View[T]) observe() stats.Snapshot {
	status := v.Status()
	s := stats.Snapshot{View: &stats.View{Table: v.source().Topic.Name, State: string(status.State), Lag: status.Lag}}
	if status.State == Stopped || status.State == Restoring {
		s.Unready = "it is " + string(status.State)
	}
	v.engine().Observe(&s)
	return s
}

// Run keeps the copy current until ctx ends, and then returns nil. It waits for
// a missing topic and reconnects by itself. It may be called once.
func (v *View[T]) Run(ctx context.Context) error { return v.engine().Run(ctx) }

// CatchUp waits until the view holds all that the table holds at the time of the call.
// It is [View.Run] that reads the table, so without that it waits until ctx ends.
func (v *View[T]) CatchUp(ctx context.Context) error { return v.engine().CatchUp(ctx) }

// A Change is a key's new state.
type Change[T any] struct {
	Entry[T]
	Deleted bool
}

// OnChange has notify told of each change that the view stores, those of a
// restore too, but not of what its store held already. After a rebuild, each key
// that is gone is reported as deleted. It must be called before [View.Run]. Calls
// come one at a time, and the view waits for them. A value that cannot be
// decoded, or a panic, stops Run. Each change is told at least once: the next run
// on the same store begins with those that this one has left.
func (v *View[T]) OnChange(notify func(Change[T])) {
	v.engine().Watch(func(ctx context.Context, changes []record.Change) error {
		for _, stored := range changes {
			if err := ctx.Err(); err != nil {
				return err
			}
			err := engine.Guard(func() (err error) {
				c := Change[T]{Entry[T]{Key: stored.Key}, stored.Value == nil}
				if !c.Deleted {
					c.Value, err = v.decodePatiently(ctx, stored.Value)
				}
				if err == nil {
					notify(c)
				}
				return err
			})
			if err != nil {
				return v.source().Explain(stored.Key, err)
			}
		}
		return nil
	})
}

func (v *View[T]) decodePatiently(ctx context.Context, data []byte) (T, error) {
	for {
		value, err := v.source().Decode(data)
		if !errors.Is(err, codec.ErrUnavailable) || wait.Sleep(ctx, 250*time.Millisecond) != nil {
			return value, err
		}
	}
}

// A State says how far a view can be trusted.
type State string

// The states of a view.
const (
	Stopped   State = "stopped"   // Run has not begun, or has returned
	Restoring State = "restoring" // it has not caught up, and reads fail
	Current   State = "current"   // it follows the table
	Stale     State = "stale"     // reads work, but it is out of touch with the brokers, is stuck behind the table, or has yet to catch up
)

// A Status is how a view stands.
type Status struct {
	State State

	// Lag is how many offsets the view is behind the ends that the table had at
	// Checked. The brokers are asked every second.
	Lag     int64
	Checked time.Time
}

// Status never waits.
func (v *View[T]) Status() Status {
	progress, running := v.engine().Progress()
	s := Status{Current, progress.Lag, progress.Checked}
	switch _, _, err := v.engine().Readable(); {
	case !running:
		s.State = Stopped
	case errors.Is(err, ErrRestoring):
		s.State = Restoring
	case !progress.Warm || progress.Stalled || time.Since(progress.Checked) > replica.StaleAfter:
		s.State = Stale
	}
	return s
}
