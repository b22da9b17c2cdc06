// Package emitter writes messages to Kafka from outside a processor.
// Applications use the aliases in package goka.
package emitter

import (
	"context"
	"errors"
	"fmt"
	"sync"

	gokacontext "github.com/goka/goka/context"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/hidden"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
)

// ErrClosed is returned for a message that is emitted after Close has begun.
var ErrClosed = errors.New("the emitter is closed")

// An Emitter writes messages to any topics. It is safe for concurrent use. It
// never drops a message: when its buffer is full, it waits.
//
// Messages for one partition arrive in the order of the calls. But a later one
// may arrive although an earlier one failed, and one that failed by a timeout
// may have arrived all the same. The messages of a batch that the broker finds
// too large are sent again in smaller ones, in their order, unless their topic has
// refused one as invalid or forbidden before. A message may arrive twice if the
// brokers refuse another, in any topic, while it is being retried.
type Emitter struct {
	observable
	routes *routes

	mu      sync.Mutex
	closed  bool
	flight  *flight          // takes new messages
	flights map[*flight]bool // those with unresolved messages
	failure error            // the first since the last Flush
}

type observable = stats.Snapshotter

// A flight is the messages that were emitted between two calls of Flush.
type flight struct {
	unresolved int
	landed     chan struct{}
}

// New validates the options, which are those of package goka. The emitter
// connects at its first message, and must be closed.
func New(brokers []string, options ...config.Option) (*Emitter, error) {
	cfg, err := config.New(config.Emitter, brokers, options)
	if err != nil {
		return nil, err
	}
	snapshot := func() stats.Snapshot { return stats.Snapshot{Emitter: &stats.Emitter{Writes: cfg.Writes.Read()}} }
	return &Emitter{observable: hidden.New(snapshot), routes: newRoutes(cfg), flights: map[*flight]bool{}}, nil
}

// Emit queues m. It waits only for room in the buffer, and for the brokers at
// the first message to each topic; ctx bounds that and nothing later.
//
// Unless Emit returns an error, done is called exactly once, with nil when m
// is acknowledged or with the reason why it is not. It runs on the emitter's
// goroutine, so it must be quick and must not call the emitter. It may be nil,
// since [Emitter.Flush] and [Emitter.Close] report failures too.
func (e *Emitter) Emit(ctx context.Context, m gokacontext.Message, done func(error)) error {
	return e.emit(ctx, m, &receipt{done: done, reportToFlush: true})
}

// EmitSync sends m and waits for its acknowledgement. If ctx ends first, m may
// still arrive.
func (e *Emitter) EmitSync(ctx context.Context, m gokacontext.Message) error {
	result := make(chan error, 1)
	if err := e.emit(ctx, m, &receipt{done: func(err error) { result <- err }}); err != nil {
		return err
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Flush waits until all messages emitted before the call are resolved. It
// returns the first failure of an [Emitter.Emit] that no Flush has returned yet.
func (e *Emitter) Flush(ctx context.Context) error {
	e.mu.Lock()
	e.flight = nil
	var awaited []chan struct{}
	for f := range e.flights {
		awaited = append(awaited, f.landed)
	}
	e.mu.Unlock()
	for _, landed := range awaited {
		select {
		case <-landed:
		case <-ctx.Done():
			return fmt.Errorf("flush: %w", ctx.Err())
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	failure := e.failure
	e.failure = nil
	return failure
}

// Close flushes, and frees the emitter. If ctx ends first, the messages that
// are still unacknowledged fail. Either way all are resolved when it returns.
func (e *Emitter) Close(ctx context.Context) error {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	err := e.Flush(ctx)
	e.routes.close()
	return errors.Join(err, e.Flush(context.WithoutCancel(ctx)))
}

func (e *Emitter) emit(ctx context.Context, m gokacontext.Message, r *receipt) error {
	draft := hidden.Get(record.Message(m))
	if draft.Err != nil {
		return draft.Err
	}
	if draft.Topic == "" {
		return errors.New("the message was not made by a stream or table")
	}
	r.emitter, r.topic = e, draft.Topic
	if err := e.board(r); err != nil {
		return err
	}
	route, err := e.routes.find(ctx, draft.Topic)
	if err == nil {
		err = route.Address(&draft.Outgoing, draft.Partitioner, 0)
	}
	if err == nil {
		r.route, r.partition = route, draft.Partition
		err = route.producer.Write(ctx, &draft.Outgoing, r)
		e.routes.check(route, err)
	}
	if err != nil {
		e.land(r, nil)
		return fmt.Errorf("emit to topic %s: %w", draft.Topic, err)
	}
	return nil
}

// A receipt follows one message.
type receipt struct {
	emitter       *Emitter
	flight        *flight
	route         *route
	topic         string
	partition     int32
	done          func(error)
	reportToFlush bool
}

func (r *receipt) Ack(_ int64, err error) {
	if err != nil {
		r.emitter.routes.check(r.route, err)
		err = fmt.Errorf("emit to topic %s partition %d: %w", r.topic, r.partition, err)
	}
	if r.done != nil {
		r.done(err)
	}
	r.emitter.land(r, err)
}

func (e *Emitter) board(r *receipt) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return ErrClosed
	}
	if e.flight == nil {
		e.flight = &flight{landed: make(chan struct{})}
		e.flights[e.flight] = true
	}
	r.flight = e.flight
	r.flight.unresolved++
	return nil
}

func (e *Emitter) land(r *receipt, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil && r.reportToFlush {
		e.failure = err
	}
	if r.flight.unresolved--; r.flight.unresolved == 0 {
		close(r.flight.landed)
		delete(e.flights, r.flight)
		if e.flight == r.flight {
			e.flight = nil
		}
	}
}
