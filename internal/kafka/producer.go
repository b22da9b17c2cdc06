package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/wait"
)

const (
	// DefaultBatchBytes is the size that librdkafka's batches grow to.
	DefaultBatchBytes = 1_000_000

	maxRequestBytes = 100 << 20 // what a broker accepts by default

	// queuedMessageBytes is about what librdkafka and we hold for each write, beside its bytes.
	queuedMessageBytes = 512
)

// A Producer writes records in order, and reports on each.
type Producer struct {
	client
	handle         *ck.Producer
	maxRecordBytes int
	batchBytes     int
	timeout        time.Duration // of a message; zero for none
	limits         *BatchLimits
	transactional  bool
	unreported     sync.WaitGroup
	failures       atomic.Int64
	meter          *stats.WriteMeter
	probe          probe
}

// A probe times one write at a time.
type probe struct {
	record.Acker
	sent time.Time
	busy atomic.Bool
}

// NewProducer returns a producer for topics whose limits are all at least
// batchBytes. A limit applies to a whole batch, and librdkafka does not split
// one that is refused. Its writes fail as transient, and later batches are smaller.
func NewProducer(cfg config.Config, batchBytes int) (*Producer, error) {
	return newProducer(cfg, batchBytes, newBatchLimits(cfg.Logger), idempotentSettings(cfg))
}

func idempotentSettings(cfg config.Config) ck.ConfigMap {
	return ck.ConfigMap{"message.timeout.ms": int(min(cfg.OutageDeadline/2, 2*time.Minute).Milliseconds())}
}

func newProducer(cfg config.Config, batchBytes int, limits *BatchLimits, own ck.ConfigMap) (*Producer, error) {
	bufferBytes := int(cfg.Memory.Producer() / 2)
	own["enable.idempotence"] = true
	own["batch.size"] = min(batchBytes, DefaultBatchBytes)
	if integer(cfg.Properties["batch.size"]) > batchBytes {
		cfg.Properties = maps.Clone(cfg.Properties)
		cfg.Properties["batch.size"] = strconv.Itoa(batchBytes)
	}
	own["message.max.bytes"] = maxRequestBytes
	own["queue.buffering.max.kbytes"] = bufferBytes >> 10
	own["queue.buffering.max.messages"] = bufferBytes / queuedMessageBytes
	own["go.delivery.report.fields"] = "none"
	own["go.events.channel.size"] = 1024
	own["go.produce.channel.size"] = 0
	p := &Producer{transactional: own["transactional.id"] != nil, meter: cfg.Writes, limits: limits}
	var err error
	if p.handle, err = open(&p.client, cfg, producer, own, ck.NewProducer); err != nil {
		return nil, err
	}
	// A record that is larger than the buffer would wait for room for ever.
	p.maxRecordBytes = min(integer(own["message.max.bytes"]), integer(own["queue.buffering.max.kbytes"])<<10)
	p.batchBytes = integer(own["batch.size"])
	p.timeout = time.Duration(integer(own["message.timeout.ms"])) * time.Millisecond
	p.goroutines.Go(p.report)
	return p, nil
}

// BatchLimits is for topics that take smaller batches than the producer was made for.
func (p *Producer) BatchLimits() *BatchLimits { return p.limits }

// MaxRecordBytes returns the size of the largest record that the producer takes.
func (p *Producer) MaxRecordBytes() int { return p.maxRecordBytes }

// Write queues a copy of r, and waits while the buffer is full. Unless it
// returns an error, ack is called exactly once. An ack that blocks stalls all others.
func (p *Producer) Write(ctx context.Context, r *record.Outgoing, ack record.Acker) error {
	m := ck.Message{
		TopicPartition: ck.TopicPartition{Topic: &r.Topic, Partition: r.Partition},
		Key:            r.Key,
		Value:          r.Value,
		Timestamp:      r.Timestamp,
	}
	if len(r.Headers) > 0 {
		m.Headers = make([]ck.Header, len(r.Headers))
		for i, h := range r.Headers {
			m.Headers[i] = ck.Header(h)
		}
	}
	blocked := false
	for refreshed := false; ; {
		err := p.use(func() error { return p.produce(&m, r, ack) })
		switch {
		case err == nil:
			return nil
		case hasCode(err, ck.ErrUnknownPartition) && !refreshed:
			refreshed = true // the topic has grown, and librdkafka would take minutes to look
			_ = p.use(func() error { _, err := p.handle.GetMetadata(&r.Topic, false, 1000); return err })
		case !hasCode(err, ck.ErrQueueFull):
			meter := p.meter.Topic(r.Topic)
			meter.Written.Add(1)
			meter.Failed.Add(1)
			return err
		default:
			if !blocked {
				blocked = true
				p.meter.Blocked.Add(1)
				defer p.meter.Blocked.Add(-1)
			}
			if wait.Sleep(ctx, time.Millisecond) != nil {
				return context.Cause(ctx)
			}
		}
	}
}

var errNoRoom = ck.NewError(ck.ErrQueueFull, "the partition has a full batch under way", false)

func (p *Producer) produce(m *ck.Message, r *record.Outgoing, ack record.Acker) error {
	ack, admitted := p.limits.admit(r, ack, p.batchBytes)
	if !admitted {
		return errNoRoom
	}
	m.Opaque = ack
	meter := p.meter.Topic(r.Topic)
	probing := !p.probe.busy.Load() && p.probe.busy.CompareAndSwap(false, true)
	if probing {
		p.probe.Acker, p.probe.sent, m.Opaque = ack, time.Now(), &p.probe
	}
	p.unreported.Add(1)
	meter.Written.Add(1)
	err := p.handle.Produce(m, nil)
	if err != nil {
		if probing {
			p.probe.busy.Store(false)
		}
		p.limits.release(ack)
		meter.Written.Add(-1)
		p.unreported.Done()
		return p.explain(err)
	}
	return nil
}

// explain needs a live handle: errors of single messages carry only a code.
func (p *Producer) explain(err error) error {
	if hasCode(err, ck.ErrFatal, ck.ErrPurgeQueue, ck.ErrPurgeInflight) {
		if p.transactional {
			return &record.TransientError{Err: err} // its transactor finds the cause, and replaces it
		}
		if fatal := p.handle.GetFatalError(); fatal != nil {
			return fmt.Errorf("%w: %w", ErrBroken, fatal)
		}
		if p.closing.Load() {
			return fmt.Errorf("%w, and the write was not acknowledged", ErrClosed)
		}
	}
	return classify(err)
}

// errUnconfirmed is for a success without an offset. librdkafka takes a batch as
// written when a later one is. But a broker that knows nothing of a producer may
// refuse its first batch and take its second (KAFKA-15591).
var errUnconfirmed = &record.TransientError{Err: errors.New("the broker has acknowledged a later write, but not this one")}

func (p *Producer) report() {
	for event := range p.handle.Events() {
		switch e := event.(type) {
		case *ck.Message:
			p.acknowledge(e)
		case ck.Error:
			p.log.Debug(e.Error()) // librdkafka logs it too, and writes report what matters
		}
	}
}

func (p *Producer) acknowledge(m *ck.Message) {
	ack := m.Opaque.(record.Acker)
	if timed, ok := ack.(*probe); ok {
		p.meter.Latency.Observe(time.Since(timed.sent), 1)
		ack, timed.Acker = timed.Acker, nil
		timed.busy.Store(false)
	}
	err := p.outcome(m.TopicPartition, ack)
	meter := p.meter.Topic(*m.TopicPartition.Topic)
	if err != nil {
		p.failures.Add(1)
		meter.Failed.Add(1)
	} else {
		meter.Acknowledged.Add(1)
	}
	p.limits.release(ack)
	ack.Ack(int64(m.TopicPartition.Offset), err)
	p.unreported.Done()
}

func (p *Producer) outcome(report ck.TopicPartition, ack record.Acker) error {
	switch err := report.Error; {
	case err == nil && report.Offset < 0:
		return errUnconfirmed
	case err == nil:
		return nil
	case isTooLarge(err):
		return p.limits.refuse(*report.Topic, ack, p.batchBytes, err)
	case hasCode(err, invalidRecord...):
		return fmt.Errorf("%w: %w", record.ErrBatchRefused, err)
	default:
		return p.explain(err)
	}
}

// Close fails the writes that are not acknowledged yet, and returns when all
// have been reported.
func (p *Producer) Close() {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	p.closeAfterInFlight(now)
}

// closeAfterInFlight is Close, but until ctx ends it waits for the answers to what is on its way.
func (p *Producer) closeAfterInFlight(ctx context.Context) {
	p.close(func() {
		reported := make(chan struct{})
		go func() {
			p.unreported.Wait()
			close(reported)
		}()
		// A purge misses a message that is between two queues at that moment.
		for done := false; !done; {
			purged := ck.PurgeQueue | ck.PurgeNonBlocking
			if ctx.Err() != nil {
				purged |= ck.PurgeInFlight
			}
			if err := p.handle.Purge(purged); err != nil {
				p.log.Debug(err.Error())
			}
			select {
			case <-reported:
				done = true
			case <-time.After(100 * time.Millisecond):
			}
		}
		p.handle.Close()
	})
}
