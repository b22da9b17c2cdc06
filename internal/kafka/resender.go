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

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/bell"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
)

// A Resender is a producer for a writer that has no input to replay. It keeps
// each record until its report, and sends those of a batch that was too large again.
//
// librdkafka would let later records overtake them. So its producer is told to
// halt at any refusal, and a new one sends what is left, in the first order.
type Resender struct {
	cfg        config.Config
	batchBytes int
	current    atomic.Pointer[generation]
	sequence   atomic.Int64

	halted    bell.Bell
	ctx       context.Context // ends at Close
	cancel    context.CancelCauseFunc
	replacing sync.WaitGroup

	mu       sync.Mutex
	unsent   []*keptWrite      // in the order of their reports
	arrivals map[Partition]int // how many were unsent when a write last arrived there
}

// A generation is one producer's time.
type generation struct {
	*Producer
	replaced chan struct{}
}

type keptWrite struct {
	record.Outgoing
	resender *Resender
	ack      record.Acker
	sequence int64
	failure  error // of its latest try
}

// NewResender returns a resender for the topics that [NewProducer] would serve.
func NewResender(cfg config.Config, batchBytes int) (*Resender, error) {
	cfg.Properties = maps.Clone(cfg.Properties)
	cfg.Properties["enable.gapless.guarantee"] = "true"
	first, err := NewProducer(cfg, batchBytes)
	if err != nil {
		return nil, err
	}
	r := &Resender{cfg: cfg, batchBytes: batchBytes, halted: bell.New(), arrivals: map[Partition]int{}}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.current.Store(&generation{first, make(chan struct{})})
	r.replacing.Go(r.run)
	return r, nil
}

// MaxRecordBytes is [Producer.MaxRecordBytes].
func (r *Resender) MaxRecordBytes() int { return r.current.Load().maxRecordBytes }

// Write is [Producer.Write]. It keeps the record's key and headers.
func (r *Resender) Write(ctx context.Context, out *record.Outgoing, ack record.Acker) error {
	w := &keptWrite{Outgoing: *out, resender: r, ack: ack, sequence: r.sequence.Add(1)}
	w.Value = bytes.Clone(w.Value) // a codec may have lent it
	for {
		g := r.current.Load()
		err := g.Write(ctx, &w.Outgoing, w)
		if isHalted(err) {
			r.halted.Ring()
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

func (w *keptWrite) Ack(offset int64, err error) {
	r := w.resender
	if isHalted(err) || errors.Is(err, errBatchTooLarge) {
		r.keep(err, w)
		r.halted.Ring()
		return
	}
	if err == nil {
		r.noteArrival(w.partition())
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
		if i < arrivals[w.partition()] && errors.Is(w.failure, errBatchTooLarge) {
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
	for _, w := range r.takeUnsent() {
		w.ack.Ack(record.NoOffset, fmt.Errorf("%w, and the write was not acknowledged", context.Cause(r.ctx)))
	}
}

// replace lets writers go on only when a new producer has all that was unsent.
func (r *Resender) replace() error {
	old := r.current.Load()
	if old.handle.GetFatalError() == nil {
		return nil // the bell was for its predecessor
	}
	for p := old.Producer; ; {
		p.closeAfterInFlight(r.ctx)
		err := r.ctx.Err()
		if err == nil {
			p, err = newProducer(r.cfg, r.batchBytes, old.limits, idempotentSettings(r.cfg))
		}
		if err != nil {
			return err
		}
		if r.resend(p) {
			r.current.Store(&generation{p, make(chan struct{})})
			close(old.replaced)
			return nil
		}
	}
}

// resend returns false if the producer halts, or the resender closes, before it has taken all.
func (r *Resender) resend(p *Producer) bool {
	writes := r.takeUnsent()
	for i, w := range writes {
		err := p.Write(r.ctx, &w.Outgoing, w)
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
