package rdkafka

/*
#cgo noescape goka_produce
#cgo nocallback goka_produce
#include "batch.h"
*/
import "C"

import (
	"encoding/binary"
	"fmt"
	"sync"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// A Producer writes records. One goroutine at a time may poll it, and any may call the rest.
type Producer struct {
	handle
	reports [C.goka_batch_reports]Report

	mu     sync.Mutex
	topics []Topic
}

// NewProducer starts to connect in the background.
func NewProducer(settings map[string]string, log Logger) (*Producer, error) {
	p := new(Producer)
	return p, p.open(C.RD_KAFKA_PRODUCER, settings, log)
}

// Close drops the reports that have not been polled.
func (p *Producer) Close() {
	for _, t := range p.topics {
		C.rd_kafka_topic_destroy(t.handle)
	}
	p.destroy(0)
}

// A Topic is one that a producer writes to. It lasts as long as that does.
type Topic struct{ handle *C.rd_kafka_topic_t }

// Topic is to be called once for each name.
func (p *Producer) Topic(name string) (Topic, error) {
	t := Topic{p.newTopic(name)}
	if t.handle == nil {
		return t, ck.NewError(ck.ErrInvalidArg, fmt.Sprintf("librdkafka refuses topic %q, or its settings", name), false)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.topics = append(p.topics, t)
	return t, nil
}

// Produce queues a copy of r. Unless it fails, a [Report] with the ticket follows.
//
// It is one call of C and allocates nothing. librdkafka's own call for a batch takes no headers or timestamps.
func (p *Producer) Produce(t Topic, r *record.Outgoing, ticket int) error {
	if len(r.Headers) > maxHeaders {
		return fmt.Errorf("the record has %d headers, and no more than %d can be read", len(r.Headers), maxHeaders)
	}
	var timestamp int64 // zero stands for now
	if !r.Timestamp.IsZero() {
		timestamp = r.Timestamp.UnixMilli()
	}
	var room [256]byte
	headers := room[:0]
	for _, h := range r.Headers {
		headers = binary.NativeEndian.AppendUint32(headers, uint32(len(h.Key)))
		headers = binary.NativeEndian.AppendUint32(headers, uint32(lengthOf(h.Value)))
		headers = append(append(headers, h.Key...), h.Value...)
	}
	return codeError(C.goka_produce(p.client, t.handle, C.int32_t(r.Partition), C.int64_t(timestamp), C.uintptr_t(ticket),
		lend(r.Key), lengthOf(r.Key), lend(r.Value), lengthOf(r.Value), lend(headers), C.size_t(len(r.Headers))))
}

func lend(data []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(data))) }

func lengthOf(data []byte) C.ssize_t {
	if data == nil {
		return -1
	}
	return C.ssize_t(len(data))
}

// A Report is the fate of one record.
type Report struct{ c C.goka_report }

// Ticket returns the one that the record was produced with.
func (r *Report) Ticket() int { return int(r.c.ticket) }

// Result returns a negative offset if the broker has given none.
func (r *Report) Result() (offset int64, err error) { return int64(r.c.offset), codeError(r.c.err) }

// Poll passes the reports of one event to report, some at a time. It returns an event of another kind.
func (p *Producer) Poll(timeout time.Duration, report func([]Report)) Event {
	event := C.rd_kafka_queue_poll(p.queue, milliseconds(timeout))
	if event == nil || C.rd_kafka_event_type(event) != C.RD_KAFKA_EVENT_DR {
		return p.take(event)
	}
	defer C.rd_kafka_event_destroy(event)
	for count := len(p.reports); count == len(p.reports); {
		count = int(C.goka_next_reports(event, &p.reports[0].c))
		report(p.reports[:count])
	}
	return Event{}
}

// Purge fails the records that are queued, and if asked also those that are on their way. It does not wait.
func (p *Producer) Purge(inFlight bool) error {
	flags := C.int(C.RD_KAFKA_PURGE_F_QUEUE | C.RD_KAFKA_PURGE_F_NON_BLOCKING)
	if inFlight {
		flags |= C.RD_KAFKA_PURGE_F_INFLIGHT
	}
	return codeError(C.rd_kafka_purge(p.client, flags))
}

// InitTransactions ends any open transaction of a predecessor.
func (p *Producer) InitTransactions(timeout time.Duration) error {
	return takeError(C.rd_kafka_init_transactions(p.client, milliseconds(timeout)))
}

// BeginTransaction makes no request.
func (p *Producer) BeginTransaction() error { return takeError(C.rd_kafka_begin_transaction(p.client)) }

// SendOffsets adds a member's commits to the transaction.
func (p *Producer) SendOffsets(commits []record.Commit, member Identity, timeout time.Duration) error {
	var metadata *C.rd_kafka_consumer_group_metadata_t
	if err := takeError(C.rd_kafka_consumer_group_metadata_read(&metadata, unsafe.Pointer(lend(member.serialized)), C.size_t(len(member.serialized)))); err != nil {
		return err
	}
	defer C.rd_kafka_consumer_group_metadata_destroy(metadata)
	return withList(commits, func(list *C.rd_kafka_topic_partition_list_t) error {
		return takeError(C.rd_kafka_send_offsets_to_transaction(p.client, list, metadata, milliseconds(timeout)))
	})
}

// CommitTransaction needs the producer to be polled meanwhile.
func (p *Producer) CommitTransaction(timeout time.Duration) error {
	return takeError(C.rd_kafka_commit_transaction(p.client, milliseconds(timeout)))
}

// AbortTransaction does too.
func (p *Producer) AbortTransaction(timeout time.Duration) error {
	return takeError(C.rd_kafka_abort_transaction(p.client, milliseconds(timeout)))
}
