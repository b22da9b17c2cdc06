package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// A Resender is a producer for a writer that has no input to replay. It keeps
// each record until its report, and sends those of a batch that was too large, or throttled, again.
//
// librdkafka would let later records overtake them. So its producer is told to
// halt at any refusal, and a new one sends what is left, in the first order.
//
// That holds up all topics. So one that has refused a record for another reason
// than its size moves to a plain producer, which neither halts nor sends again.
type Resender struct {
	cfg        config.Config
	batchBytes int
	current    atomic.Pointer[generation]
	sequence   atomic.Int64

	halted    wait.Signal
	ctx       context.Context // ends at Close
	cancel    context.CancelCauseFunc
	replacing sync.WaitGroup
	plain     *Producer // nil until a topic needs it; only run's goroutine touches it

	mu       sync.Mutex
	unsent   []*keptWrite      // in the order of their reports
	arrivals map[Partition]int // how many were unsent when a write last arrived there
	refusing map[string]bool   // the topics that belong on the plain producer
}

// A generation is one producer's time.
type generation struct {
	*Producer
	moved    map[string]*Producer // the topics that use the plain producer instead
	replaced chan struct{}
}

func (g *generation) write(ctx context.Context, w *keptWrite) error {
	if plain := g.moved[w.Topic]; plain != nil {
		return plain.Write(ctx, &w.Outgoing, w.ack)
	}
	return g.Write(ctx, &w.Outgoing, w)
}

type keptWrite struct {
	record.Outgoing
	resender *Resender
	ack      record.Acker
	sequence int64
	written  time.Time // before its first try
	failure  error     // of its latest try
}

// NewResender returns a resender for the topics that [NewProducer] would serve.
func NewResender(cfg config.Config, batchBytes int) (*Resender, error) {
	first, err := newProducer(withGapless(cfg, "true"), batchBytes, newBatchLimits(cfg.Logger), idempotentSettings(cfg))
	if err != nil {
		return nil, err
	}
	r := &Resender{cfg: cfg, batchBytes: batchBytes, halted: wait.NewSignal(), arrivals: map[Partition]int{}, refusing: map[string]bool{}}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.current.Store(&generation{Producer: first, replaced: make(chan struct{})})
	r.replacing.Go(r.run)
	return r, nil
}

func withGapless(cfg config.Config, enabled string) config.Config {
	cfg.Properties = maps.Clone(cfg.Properties)
	cfg.Properties["enable.gapless.guarantee"] = enabled
	return cfg
}

// MaxRecordBytes is [Producer.MaxRecordBytes].
func (r *Resender) MaxRecordBytes() int { return r.current.Load().maxRecordBytes }

// Write is [Producer.Write]. It keeps the record's key and headers.
func (r *Resender) Write(ctx context.Context, out *record.Outgoing, ack record.Acker) error {
	w := &keptWrite{Outgoing: *out, resender: r, ack: ack, sequence: r.sequence.Add(1)}
	w.Value = bytes.Clone(w.Value) // a codec may have lent it
	for {
		g := r.current.Load()
		w.written = time.Now()
		err := g.write(ctx, w)
		if isHalted(err) {
			r.halted.Notify()
		} else if !errors.Is(err, ErrClosed) {
			return err
		}
		select {
		case <-g.replaced:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
}

// isHalted reports whether a write was not sent because another had been refused.
func isHalted(err error) bool { return hasCode(err, ck.ErrGaplessGuarantee) }

// mayFitLater reports whether a write was refused for what the next try can avoid.
func mayFitLater(err error) bool { return errors.Is(err, errBatchTooLarge) || isThrottled(err) }

func (w *keptWrite) Ack(offset int64, err error) {
	r := w.resender
	if isHalted(err) || mayFitLater(err) {
		r.keep(err, w)
		r.halted.Notify()
		return
	}
	if err == nil {
		r.noteArrival(w.partition())
	} else if !record.IsTransient(err) && !isTooLarge(err) {
		r.noteRefusal(w.Topic)
	}
	w.ack.Ack(offset, err)
}

func (w *keptWrite) partition() Partition { return Partition{w.Topic, w.Partition} }

func (r *Resender) keep(failure error, writes ...*keptWrite) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range writes {
		w.failure = failure
	}
	r.unsent = append(r.unsent, writes...)
}

func (r *Resender) noteArrival(p Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unsent) > 0 {
		r.arrivals[p] = len(r.unsent)
	}
}

func (r *Resender) noteRefusal(topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusing[topic] = true
}

// A broker that knows nothing of a producer may refuse its first batch and take
// the second, if that is on its way already.
var errOvertaken = errors.New("it cannot be sent again in order, since a later write has arrived")

// takeUnsent returns the writes that can be sent again, in their first order, and fails the others.
func (r *Resender) takeUnsent() (writes []*keptWrite) {
	r.mu.Lock()
	unsent, arrivals := r.unsent, r.arrivals
	r.unsent, r.arrivals = nil, map[Partition]int{}
	r.mu.Unlock()
	for i, w := range unsent {
		if i < arrivals[w.partition()] && mayFitLater(w.failure) {
			w.ack.Ack(record.NoOffset, fmt.Errorf("%w: %w", errOvertaken, w.failure))
		} else {
			writes = append(writes, w)
		}
	}
	slices.SortFunc(writes, func(a, b *keptWrite) int { return cmp.Compare(a.sequence, b.sequence) })
	return writes
}

func (r *Resender) run() {
	for r.ctx.Err() == nil {
		select {
		case <-r.halted:
			if err := r.replace(); err != nil {
				r.cancel(fmt.Errorf("%w: %w", ErrBroken, err)) // no effect after Close
			}
		case <-r.ctx.Done():
		}
	}
	r.current.Load().Close()
	if r.plain != nil {
		r.plain.Close()
	}
	for _, w := range r.takeUnsent() {
		w.ack.Ack(record.NoOffset, fmt.Errorf("%w, and the write was not acknowledged", context.Cause(r.ctx)))
	}
}

// replace lets writers go on only when a new producer has all that was unsent.
func (r *Resender) replace() error {
	old := r.current.Load()
	if old.handle.FatalError() == nil {
		return nil // the signal was for its predecessor
	}
	for g := old; ; {
		g.closeAfterInFlight(r.ctx)
		err := r.ctx.Err()
		if err == nil {
			g, err = r.newGeneration(old.limits)
		}
		if err != nil {
			return err
		}
		if r.resend(g) {
			r.current.Store(g)
			close(old.replaced)
			return nil
		}
	}
}

// newGeneration is the only time at which a topic can move, since none of its writes is under way.
func (r *Resender) newGeneration(limits *BatchLimits) (g *generation, err error) {
	r.mu.Lock()
	refusing := maps.Clone(r.refusing)
	r.mu.Unlock()
	if len(refusing) > 0 && r.plain == nil {
		if r.plain, err = newProducer(withGapless(r.cfg, "false"), r.batchBytes, limits, idempotentSettings(r.cfg)); err != nil {
			return nil, err
		}
	}
	g = &generation{moved: map[string]*Producer{}, replaced: make(chan struct{})}
	for topic := range refusing {
		g.moved[topic] = r.plain
	}
	g.Producer, err = newProducer(withGapless(r.cfg, "true"), r.batchBytes, limits, idempotentSettings(r.cfg))
	return g, err
}

var errTimedOut = classify(ck.NewError(ck.ErrMsgTimedOut, "", false))

// resend returns false if the producer halts, or the resender closes, before it has taken all.
func (r *Resender) resend(g *generation) bool {
	writes := r.takeUnsent()
	for i, w := range writes {
		err := errTimedOut // each new producer would give it the whole timeout again
		if g.timeout == 0 || time.Since(w.written) < g.timeout {
			err = g.write(r.ctx, w)
		} else if isThrottled(w.failure) {
			err = fmt.Errorf("%w, after: %w", err, w.failure)
		}
		if err != nil && (isHalted(err) || r.ctx.Err() != nil) {
			r.keep(err, writes[i:]...)
			return false
		}
		if err != nil {
			w.ack.Ack(record.NoOffset, err)
		}
	}
	return true
}

// Close is [Producer.Close].
func (r *Resender) Close() {
	r.cancel(ErrClosed)
	r.replacing.Wait()
}
