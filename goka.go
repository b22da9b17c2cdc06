package goka

import (
	"cmp"
	"context"
	"errors"

	"github.com/goka/goka/emitter"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/processor"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/table"
)

// A Processor is one instance of a group. Partitions run in parallel, and one
// partition's handlers run one at a time, in order.
type Processor struct {
	observable
	engine *processor.Processor
}

// An Observable is a *[Processor], a *[View] or an *[Emitter]: something that packages
// metrics and web can report on. No other type implements it.
type Observable = stats.Observable

type observable = stats.Snapshotter

// NewProcessor validates g and the options. It does no I/O. Later changes to g
// have no effect on the processor.
func NewProcessor[S any](brokers []string, g *Graph[S], options ...Option) (*Processor, error) {
	p, err := topology.Of(g)
	if err != nil {
		return nil, err
	}
	kind := config.Processor
	switch graph := p.Nodes[0]; {
	case p.IsApp() || graph.Table != nil:
	case len(graph.Copies()) > 0:
		kind = config.Joining
	default:
		kind = config.Stateless
	}
	cfg, err := config.New(kind, brokers, options)
	if err != nil {
		return nil, err
	}
	if p.IsApp() && cfg.Mode == record.AtLeastOnce {
		return nil, errors.New("option WithAtLeastOnce does not apply to an app, whose stages need transactions")
	}
	engine := processor.New(cfg, p)
	return &Processor{stats.NewSnapshotter(engine.Snapshot), engine}, nil
}

// Run waits for the input and output topics, creates the table's topic if it
// is missing, joins the group, and handles messages. It may be called once.
//
// When ctx ends, Run finishes the messages that it has begun, commits, and
// returns nil. It returns an error if that takes longer than
// [WithShutdownTimeout] allows; nothing is lost, but some messages will be
// delivered again.
//
// A failure stops Run in the same way, and is returned: see [MessageError],
// [TopicError] and [LostOffsetsError].
func (p *Processor) Run(ctx context.Context) error { return p.engine.Run(ctx) }

// WaitReady waits until the processor has joined its group, and the partitions
// that it has at that moment are restored and handling messages. That may be
// none, and more may follow. It fails once Run has returned.
func (p *Processor) WaitReady(ctx context.Context) error { return p.engine.WaitReady(ctx) }

// Commit waits until all messages that have been handled so far are
// acknowledged and committed. A handler that calls it would wait for itself.
func (p *Processor) Commit(ctx context.Context) error { return p.engine.Commit(ctx) }

// Visit runs a function for every key with a value or entries in the processor's own
// partitions of its table, for a migration or a clean-up. The function gets a
// normal context, without middleware, and messages are handled in between. Visit
// returns when the effects are committed, with the number of keys visited.
//
// Each instance visits only its own partitions. An error of the function ends
// that partition's visit and not the processor. A visit that fails, also by a
// rebalance, may have reached some keys, so it must be safe to repeat.
func Visit[S any](ctx context.Context, p *Processor, t Table[S], visit func(*Context[S]) error) (int64, error) {
	return p.engine.Visit(ctx, t.Name(), frame.Visitor(t.Codec(), visit))
}

// Local returns a reader of the processor's own partitions of its table, which
// needs no second copy. It sees a change once the changelog has acknowledged it.
func Local[S any](p *Processor, t Table[S]) (*Reader[S], error) {
	source, declared, err := p.engine.Local(topology.TopicOf(t))
	if err = cmp.Or(declared.Err, err); err != nil {
		return nil, err
	}
	return new(Reader[S](replica.NewReader(replica.Typed[S]{Table: source, Topic: declared, Codec: t.Codec()}))), nil
}

// NewView validates the table and the options. It does no I/O.
func NewView[T any](brokers []string, t Table[T], options ...Option) (*View[T], error) {
	return table.NewView(brokers, t, options...)
}

// NewEmitter validates the options. The emitter connects at its first message,
// and must be closed.
func NewEmitter(brokers []string, options ...Option) (*Emitter, error) {
	return emitter.New(brokers, options...)
}

// A PartitionState is what an instance is doing with a partition.
type PartitionState string

// The states of a partition. Later releases may add more.
const (
	// PartitionRestoring means that the partition is assigned to this instance, or starts
	// again after a failed write, and handles no messages yet.
	PartitionRestoring PartitionState = "restoring"

	// PartitionRunning means that it handles messages.
	PartitionRunning PartitionState = "running"

	// PartitionReleased means that it has drained, committed and been given up, at a
	// rebalance or a shutdown.
	PartitionReleased PartitionState = "released"

	// PartitionLost means that it was given up before it could drain and commit.
	PartitionLost PartitionState = "lost"

	// PartitionStandby means that another instance owns it, and the local copy has caught up.
	PartitionStandby PartitionState = "standby"
)

// A PartitionChange says that a partition has entered a state.
type PartitionChange struct {
	// Topic is the graph's table, which stands for that partition of all inputs
	// too. In a stateless graph it is one input, and in an app a source or a stage's table.
	Topic     string
	Partition int32
	State     PartitionState
}
