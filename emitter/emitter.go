// Package emitter writes messages to Kafka from outside a processor.
// Applications use the aliases in package goka.
package emitter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	gokacontext "github.com/goka/goka/context"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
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
// may have arrived all the same. The messages of a batch that the broker throttles
// or finds too large are sent again, in their order, unless their topic has
// refused one as invalid or forbidden before. A message may arrive twice if the
// brokers refuse another, in any topic, while it is being retried.
type Emitter struct {
	observable
	clients *clients

	mu        sync.Mutex
	closed    bool
	current   *flushGroup          // takes new messages
	unflushed map[*flushGroup]bool // those with unresolved messages
	groups    int                  // how many there have been
	flushes   map[*flush]bool      // those that wait

	failure     error // the first that is still owed to a Flush
	lastFailed  int   // the number of the latest group that has had one
	lastFailure error // that group's first
}

type observable = stats.Snapshotter

// A flushGroup is the messages that were emitted between two calls of Flush.
type flushGroup struct {
	number     int
	unresolved int
	resolved   chan struct{}
}

// A flush is one call of Flush.
type flush struct {
	lastGroup int // the number of the last that it waits for
	failure   error
}

// New validates the options, which are those of package goka. The emitter
// connects at its first message, and must be closed.
func New(brokers []string, options ...config.Option) (*Emitter, error) {
	cfg, err := config.New(config.Emitter, brokers, options)
	if err != nil {
		return nil, err
	}
	snapshot := func() stats.Snapshot { return stats.Snapshot{Emitter: &stats.Emitter{Writes: cfg.Writes.Read()}} }
	return &Emitter{observable: stats.NewSnapshotter(snapshot), clients: newClients(cfg), unflushed: map[*flushGroup]bool{}, flushes: map[*flush]bool{}}, nil
}

// Emit queues m. It waits only for room in the buffer, and for the brokers at
// the first message to each topic; ctx bounds that and nothing later.
//
// Unless Emit returns an error, done is called exactly once, with nil when m
// is acknowledged or with the reason why it is not. It runs on the emitter's
// goroutine, so it must be quick and must not call the emitter. It may be nil,
// since [Emitter.Flush] and [Emitter.Close] report failures too.
func (e *Emitter) Emit(ctx context.Context, m gokacontext.Message, done func(error)) error {
	return e.emit(ctx, m, &delivery{done: done, reportToFlush: true})
}

// EmitSync sends m and waits for its acknowledgement. If ctx ends first, m may
// still arrive.
func (e *Emitter) EmitSync(ctx context.Context, m gokacontext.Message) error {
	result := make(chan error, 1)
	if err := e.emit(ctx, m, &delivery{done: func(err error) { result <- err }}); err != nil {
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
// returns the first failure of an [Emitter.Emit] that no Flush had returned
// before the call. So calls that overlap all get it.
//
// It cannot tell its callers apart. A writer that shares the emitter learns of its
// own failures from its callbacks, which have all run unless ctx ends first.
func (e *Emitter) Flush(ctx context.Context) error {
	e.mu.Lock()
	e.current = nil
	f := &flush{e.groups, e.failure}
	e.flushes[f] = true
	awaited := slices.Collect(maps.Keys(e.unflushed))
	e.mu.Unlock()
	err := awaitAll(ctx, awaited)
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.flushes, f)
	if err != nil {
		return fmt.Errorf("flush: %w", err)
	}
	if e.lastFailed <= f.lastGroup {
		e.failure = nil
	} else if e.failure != nil { // a later message has failed, whose writer has yet to hear of it
		e.failure = e.lastFailure
	}
	return f.failure
}

func awaitAll(ctx context.Context, groups []*flushGroup) error {
	for _, group := range groups {
		select {
		case <-group.resolved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Close flushes, and frees the emitter. If ctx ends first, the messages that
// are still unacknowledged fail. Either way all are resolved when it returns.
func (e *Emitter) Close(ctx context.Context) error {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	err := e.Flush(ctx)
	e.clients.close()
	return errors.Join(err, e.Flush(context.WithoutCancel(ctx)))
}

func (e *Emitter) emit(ctx context.Context, m gokacontext.Message, d *delivery) error {
	draft := record.Message(m).Draft()
	if draft.Err != nil {
		return draft.Err
	}
	if draft.Topic == "" {
		return errors.New("the message was not made by a stream or table")
	}
	d.emitter, d.topic = e, draft.Topic
	if err := e.track(d); err != nil {
		return err
	}
	route, err := e.clients.route(ctx, draft.Topic)
	if err == nil {
		route.Times.Fit(&draft.Outgoing, time.Now)
		err = route.Address(&draft.Outgoing, draft.Partitioner, 0)
	}
	if err == nil {
		d.route, d.partition = route, draft.Partition
		err = route.Resender.Write(ctx, &draft.Outgoing, d)
		e.clients.check(route, err)
	}
	if err != nil {
		e.resolve(d, nil)
		return fmt.Errorf("emit to topic %s: %w", draft.Topic, err)
	}
	return nil
}

// A delivery follows one message.
type delivery struct {
	emitter       *Emitter
	group         *flushGroup
	route         *kafka.Route
	topic         string
	partition     int32
	done          func(error)
	reportToFlush bool
}

func (d *delivery) Ack(_ int64, err error) {
	if err != nil {
		d.emitter.clients.check(d.route, err)
		err = fmt.Errorf("emit to topic %s partition %d: %w", d.topic, d.partition, err)
	}
	if d.done != nil {
		d.done(err)
	}
	d.emitter.resolve(d, err)
}

func (e *Emitter) track(d *delivery) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return ErrClosed
	}
	if e.current == nil {
		e.groups++
		e.current = &flushGroup{number: e.groups, resolved: make(chan struct{})}
		e.unflushed[e.current] = true
	}
	d.group = e.current
	d.group.unresolved++
	return nil
}

func (e *Emitter) resolve(d *delivery, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil && d.reportToFlush {
		e.failure = cmp.Or(e.failure, err)
		if d.group.number > e.lastFailed {
			e.lastFailed, e.lastFailure = d.group.number, err
		}
		for f := range e.flushes {
			if d.group.number <= f.lastGroup {
				f.failure = cmp.Or(f.failure, err)
			}
		}
	}
	if d.group.unresolved--; d.group.unresolved == 0 {
		close(d.group.resolved)
		delete(e.unflushed, d.group)
		if e.current == d.group {
			e.current = nil
		}
	}
}
