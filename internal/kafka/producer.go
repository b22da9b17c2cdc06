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
	"github.com/goka/goka/internal/kafka/rdkafka"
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
	handle         *rdkafka.Producer
	maxRecordBytes int
	batchBytes     int
	timeout        time.Duration // of a message; zero for none
	limits         *BatchLimits
	transactional  bool
	unreported     sync.WaitGroup
	failures       atomic.Int64
	meter          *stats.WriteMeter
	probe          probe
	tickets        tickets
	buffer         buffer

	topics   atomic.Pointer[map[string]*producerTopic] // which is replaced, and never changed
	addTopic sync.Mutex

	reporting   sync.WaitGroup
	allReported atomic.Bool // and no more writes will come
	reported    []queuedWrite
}

type producerTopic struct {
	rdkafka.Topic
	name  string
	meter *stats.TopicMeter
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
	return newProducer(cfg, batchBytes, newBatchLimits(cfg.Logger), creatingNoTopics(idempotentSettings(cfg)))
}

// creatingNoTopics keeps a deleted table, loop or inbox from coming back with
// the brokers' settings, and taking writes whose input is then committed.
func creatingNoTopics(own properties) properties {
	own[autoCreateProperty] = false
	return own
}

func idempotentSettings(cfg config.Config) properties {
	return properties{"message.timeout.ms": int(min(cfg.OutageDeadline/2, 2*time.Minute).Milliseconds())}
}

func newProducer(cfg config.Config, batchBytes int, limits *BatchLimits, own properties) (*Producer, error) {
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
	p := &Producer{transactional: own["transactional.id"] != nil, meter: cfg.Writes, limits: limits}
	p.topics.Store(&map[string]*producerTopic{})
	var err error
	if p.handle, err = open(&p.client, cfg, producer, own, rdkafka.NewProducer); err != nil {
		return nil, err
	}
	p.buffer.limitBytes = int64(integer(own["queue.buffering.max.kbytes"])) << 10
	// A record that is larger than the buffer would wait for room for ever.
	p.maxRecordBytes = min(integer(own["message.max.bytes"]), int(p.buffer.limitBytes))
	p.batchBytes = integer(own["batch.size"])
	p.timeout = time.Duration(integer(own["message.timeout.ms"])) * time.Millisecond
	p.reporting.Go(p.report)
	return p, nil
}

// BatchLimits is for topics that take smaller batches than the producer was made for.
func (p *Producer) BatchLimits() *BatchLimits { return p.limits }

// MaxRecordBytes returns the size of the largest record that the producer takes.
func (p *Producer) MaxRecordBytes() int { return p.maxRecordBytes }

// Write queues a copy of r, and waits while the buffer is full. Unless it
// returns an error, ack is called exactly once. An ack that blocks stalls all others.
func (p *Producer) Write(ctx context.Context, r *record.Outgoing, ack record.Acker) error {
	blocked := false
	for refreshed := false; ; {
		err := p.use(func() error { return p.produce(r, ack) })
		switch {
		case err == nil:
			return nil
		case hasCode(err, ck.ErrUnknownPartition) && !refreshed:
			refreshed = true                                                               // the topic has grown, and librdkafka would take minutes to look
			_ = p.use(func() error { p.handle.Refresh(r.Topic, time.Second); return nil }) // the next try says if it is closed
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

var errNoRoom = ck.NewError(ck.ErrQueueFull, "the buffer is full, or the partition has a full batch under way", false)

func (p *Producer) produce(r *record.Outgoing, ack record.Acker) error {
	topic, err := p.topic(r.Topic)
	if err != nil {
		return err
	}
	bytes := queuedBytes(r)
	noteRecordBytes(bytes)
	if !p.buffer.take(bytes) {
		return errNoRoom
	}
	ack, admitted := p.limits.admit(r, ack, p.batchBytes)
	if !admitted {
		p.buffer.free(bytes)
		return errNoRoom
	}
	write := queuedWrite{ack, topic, bytes}
	probing := !p.probe.busy.Load() && p.probe.busy.CompareAndSwap(false, true)
	if probing {
		p.probe.Acker, p.probe.sent, write.ack = ack, time.Now(), &p.probe
	}
	p.unreported.Add(1)
	topic.meter.Written.Add(1)
	ticket := p.tickets.issue(write)
	if err := p.handle.Produce(topic.Topic, r, ticket); err != nil {
		if probing {
			p.probe.busy.Store(false)
		}
		p.tickets.cancel(ticket)
		p.buffer.free(bytes)
		p.limits.release(ack)
		topic.meter.Written.Add(-1)
		p.unreported.Done()
		return p.explain(err)
	}
	return nil
}

func (p *Producer) topic(name string) (*producerTopic, error) {
	if t := (*p.topics.Load())[name]; t != nil {
		return t, nil
	}
	p.addTopic.Lock()
	defer p.addTopic.Unlock()
	topics := maps.Clone(*p.topics.Load())
	if topics[name] == nil {
		handle, err := p.handle.Topic(name)
		if err != nil {
			return nil, err
		}
		topics[name] = &producerTopic{handle, name, p.meter.Topic(name)}
		p.topics.Store(&topics)
	}
	return topics[name], nil
}

// explain needs a live handle: errors of single messages carry only a code.
func (p *Producer) explain(err error) error {
	if hasCode(err, ck.ErrFatal, ck.ErrPurgeQueue, ck.ErrPurgeInflight) {
		if p.transactional {
			return &record.TransientError{Err: err} // its transactor finds the cause, and replaces it
		}
		if fatal := p.handle.FatalError(); fatal != nil {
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
	for !p.allReported.Load() {
		p.note(p.handle.Poll(time.Minute, p.acknowledgeAll).Err) // librdkafka logs it too, and writes report what matters
	}
}

func (p *Producer) acknowledgeAll(reports []rdkafka.Report) {
	p.reported = p.tickets.redeem(p.reported[:0], reports)
	var bytes int64
	for i, w := range p.reported {
		offset, err := reports[i].Result()
		p.acknowledge(w, offset, err)
		bytes += w.bytes
	}
	p.buffer.free(bytes)
	clear(p.reported)
	p.unreported.Add(-len(reports))
}

func (p *Producer) acknowledge(w queuedWrite, offset int64, err error) {
	if timed, ok := w.ack.(*probe); ok {
		p.meter.Latency.Observe(time.Since(timed.sent), 1)
		w.ack, timed.Acker = timed.Acker, nil
		timed.busy.Store(false)
	}
	if err = p.outcome(w, offset, err); err != nil {
		p.failures.Add(1)
		w.topic.meter.Failed.Add(1)
	} else {
		w.topic.meter.Acknowledged.Add(1)
	}
	p.limits.release(w.ack)
	w.ack.Ack(offset, err)
}

func (p *Producer) outcome(w queuedWrite, offset int64, err error) error {
	switch {
	case err == nil && offset < 0:
		return errUnconfirmed
	case err == nil:
		return nil
	case isTooLarge(err):
		return p.limits.refuse(w.topic.name, w.ack, p.batchBytes, err)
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
			p.note(p.handle.Purge(ctx.Err() != nil))
			select {
			case <-reported:
				done = true
			case <-time.After(100 * time.Millisecond):
			}
		}
		p.allReported.Store(true)
		p.handle.Wake()
		p.reporting.Wait()
		p.handle.Close()
	})
}
