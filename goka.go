// Package goka is stateful stream processing on Kafka.
//
// A [Graph] binds input topics to typed handlers, and gives each key a value in
// a [Table]. A [Processor] runs the graph as a member of a consumer group. It
// keeps the table on local disk, backed by a changelog topic.
//
// An input's offset is committed only once every SetValue and Emit of that
// message is acknowledged. So outputs are at least once, and a redelivered
// message never changes the table twice.
package goka

import (
	"cmp"
	"context"

	"github.com/goka/goka/emitter"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/processor"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/view"
)

// A Processor is one instance of a group. Partitions run in parallel, and one
// partition's handlers run one at a time, in order.
type Processor struct {
	observable
	engine *processor.Processor
}

// An Observable is a [Processor], a [View] or an [Emitter]. Packages metrics and web take them.
type Observable = stats.Observable

type observable = stats.Source

// NewProcessor validates g and the options. It does no I/O. Later changes to g
// have no effect on the processor.
func NewProcessor[S any](brokers []string, g *Graph[S], options ...Option) (*Processor, error) {
	var p plan.Plan
	if err := graph.Compile(g, &p); err != nil {
		return nil, err
	}
	kind := config.Processor
	if p.Table == nil && len(p.Copies()) > 0 {
		kind = config.Joining
	} else if p.Table == nil {
		kind = config.Stateless
	}
	cfg, err := config.New(kind, brokers, options)
	if err != nil {
		return nil, err
	}
	engine := processor.New(cfg, p)
	return &Processor{engine.Snapshot, engine}, nil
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

// Visit runs a function for every key that has a value in the processor's own
// partitions of its table, for a migration or a clean-up. The function gets a
// normal context, without middleware, and messages are handled in between. Visit
// returns when the effects are committed, with the number of keys visited.
//
// Each instance visits only its own partitions. An error of the function ends
// that partition's visit and not the processor. A visit that fails, also by a
// rebalance, may have reached some keys, so it must be safe to repeat.
func Visit[S any](ctx context.Context, p *Processor, table Table[S], visit func(*Context[S]) error) (int64, error) {
	return p.engine.Visit(ctx, table.Name(), graph.Visitor(table, visit))
}

// Local returns a reader of the processor's own partitions of its table, which
// needs no second copy. It sees a change once the changelog has acknowledged it.
func Local[S any](p *Processor, table Table[S]) (*Reader[S], error) {
	var declared plan.Topic
	values := graph.Declaration(table, &declared)
	source, err := p.engine.Local(declared)
	if err = cmp.Or(declared.Err, err); err != nil {
		return nil, err
	}
	return view.NewReader(source, declared, values), nil
}

// NewView validates the table and the options. It does no I/O.
func NewView[T any](brokers []string, table Table[T], options ...Option) (*View[T], error) {
	var declared plan.Topic
	values := graph.Declaration(table, &declared)
	cfg, err := config.New(config.View, brokers, options)
	if err = cmp.Or(declared.Err, err); err != nil {
		return nil, err
	}
	cfg.Logger = cfg.Logger.With("view", declared.Name)
	return view.New(&replica.Standalone{Config: cfg, Topic: declared}, declared, values), nil
}

// NewEmitter validates the options. The emitter connects at its first message,
// and must be closed.
func NewEmitter(brokers []string, options ...Option) (*Emitter, error) {
	cfg, err := config.New(config.Emitter, brokers, options)
	if err != nil {
		return nil, err
	}
	return emitter.New(cfg), nil
}
