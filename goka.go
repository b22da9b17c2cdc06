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
	"context"

	"github.com/goka/goka/emitter"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/processor"
)

// A Processor is one instance of a group. Partitions run in parallel, and one
// partition's handlers run one at a time, in order.
type Processor struct{ engine *processor.Processor }

// NewProcessor validates g and the options. It does no I/O. Later changes to g
// have no effect on the processor.
func NewProcessor[S any](brokers []string, g *Graph[S], options ...Option) (*Processor, error) {
	var p plan.Plan
	if err := graph.Compile(g, &p); err != nil {
		return nil, err
	}
	kind := config.Processor
	if p.Table == nil {
		kind = config.Stateless
	}
	cfg, err := config.New(kind, brokers, options)
	if err != nil {
		return nil, err
	}
	return &Processor{processor.New(cfg, p)}, nil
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

// NewEmitter validates the options. The emitter connects at its first message,
// and must be closed.
func NewEmitter(brokers []string, options ...Option) (*Emitter, error) {
	cfg, err := config.New(config.Emitter, brokers, options)
	if err != nil {
		return nil, err
	}
	return emitter.New(cfg), nil
}
