package rdkafka

// #include "batch.h"
import "C"

import (
	"bytes"
	"cmp"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// A Consumer fetches, or takes part in a group. One goroutine at a time may poll it, and any may call the rest.
type Consumer struct {
	handle
	batch     *C.goka_batch // nil until the first Fetch
	runs      []Run
	headerKey string // the latest, which the next record most likely has too
}

// NewConsumer needs a group.id among its settings.
func NewConsumer(settings map[string]string, log Logger) (*Consumer, error) {
	c := new(Consumer)
	return c, c.open(C.RD_KAFKA_CONSUMER, settings, log)
}

// Poll is for a consumer that fetches nothing.
func (c *Consumer) Poll(timeout time.Duration) Event {
	return c.take(C.rd_kafka_queue_poll(c.queue, milliseconds(timeout)))
}

// HasEvents says whether Poll has something to take at once.
func (c *Consumer) HasEvents() bool { return C.rd_kafka_queue_length(c.queue) > 0 }

// Close gives serve the last events. It must answer a rebalance among them.
func (c *Consumer) Close(serve func(Event)) error {
	defer C.free(unsafe.Pointer(c.batch))
	if err := takeError(C.rd_kafka_consumer_close_queue(c.client, c.queue)); err != nil { // after a fatal error
		c.destroy(C.RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE)
		return err
	}
	for C.rd_kafka_consumer_closed(c.client) == 0 {
		serve(c.Poll(10 * time.Millisecond))
	}
	c.destroy(0)
	return nil
}

// Subscribe joins the group.
func (c *Consumer) Subscribe(topics []string) error {
	var all []record.Commit
	for _, topic := range topics {
		all = append(all, record.Commit{Topic: topic, Partition: -1})
	}
	return withList(all, func(list *C.rd_kafka_topic_partition_list_t) error {
		return codeError(C.rd_kafka_subscribe(c.client, list))
	})
}

// Unsubscribe leaves it.
func (c *Consumer) Unsubscribe() error { return codeError(C.rd_kafka_unsubscribe(c.client)) }

// Start begins to fetch partitions at their offsets.
func (c *Consumer) Start(partitions ...record.Commit) error {
	return withList(partitions, func(list *C.rd_kafka_topic_partition_list_t) error {
		return takeError(C.rd_kafka_incremental_assign(c.client, list))
	})
}

// Stop ends that, and drops what librdkafka holds of them.
func (c *Consumer) Stop(partitions ...record.Commit) error {
	return withList(partitions, func(list *C.rd_kafka_topic_partition_list_t) error {
		return takeError(C.rd_kafka_incremental_unassign(c.client, list))
	})
}

// EndRebalance answers a rebalance event, and fetches nothing.
func (c *Consumer) EndRebalance(e Event) error {
	switch eager := C.GoString(C.rd_kafka_rebalance_protocol(c.client)) == "EAGER"; {
	case eager && e.Assigned:
		return withList(nil, func(list *C.rd_kafka_topic_partition_list_t) error {
			return codeError(C.rd_kafka_assign(c.client, list))
		})
	case eager:
		return codeError(C.rd_kafka_assign(c.client, nil))
	case e.Assigned:
		return c.Start()
	default:
		return c.Stop()
	}
}

// AssignmentLost must be asked before EndRebalance.
func (c *Consumer) AssignmentLost() bool { return C.rd_kafka_assignment_lost(c.client) != 0 }

// An Identity is who a member is in one generation of its group.
type Identity struct {
	MemberID   string
	serialized []byte
}

// Identity returns the member's present one.
func (c *Consumer) Identity() (Identity, error) {
	metadata := C.rd_kafka_consumer_group_metadata(c.client)
	if metadata == nil {
		return Identity{}, ck.NewError(ck.ErrState, "the member has no group metadata", false)
	}
	defer C.rd_kafka_consumer_group_metadata_destroy(metadata)
	var serialized unsafe.Pointer
	var length C.size_t
	if err := takeError(C.rd_kafka_consumer_group_metadata_write(metadata, &serialized, &length)); err != nil {
		return Identity{}, err
	}
	defer C.rd_kafka_mem_free(nil, serialized)
	return Identity{C.GoString(C.rd_kafka_consumer_group_metadata_member_id(metadata)), bytes.Clone(borrow(serialized, length))}, nil
}

// Commit makes one attempt, and has no timeout of its own.
func (c *Consumer) Commit(commits []record.Commit) error {
	answers := C.rd_kafka_queue_new(c.client)
	defer C.rd_kafka_queue_destroy(answers)
	if err := withList(commits, func(list *C.rd_kafka_topic_partition_list_t) error {
		return codeError(C.rd_kafka_commit_queue(c.client, list, answers, nil, nil))
	}); err != nil {
		return err
	}
	answer := C.rd_kafka_queue_poll(answers, -1)
	if answer == nil {
		return ck.NewError(ck.ErrDestroy, "", false)
	}
	defer C.rd_kafka_event_destroy(answer)
	_, err := readList(C.rd_kafka_event_topic_partition_list(answer))
	return cmp.Or(eventError(answer), err)
}

// Committed returns the group's commit for each partition, in any order. An offset is negative if there is none.
func (c *Consumer) Committed(partitions []record.Commit, timeout time.Duration) (commits []record.Commit, err error) {
	err = withList(partitions, func(list *C.rd_kafka_topic_partition_list_t) (err error) {
		if err = codeError(C.rd_kafka_committed(c.client, list, milliseconds(timeout))); err == nil {
			commits, err = readList(list)
		}
		return err
	})
	return commits, err
}

// Watermarks returns what the latest answer to a fetch has said of a partition's log, without a request.
func (c *Consumer) Watermarks(topic string, partition int32) (start, end int64, err error) {
	name := C.CString(topic)
	defer C.free(unsafe.Pointer(name))
	var low, high C.int64_t
	err = codeError(C.rd_kafka_get_watermark_offsets(c.client, name, C.int32_t(partition), &low, &high))
	return int64(low), int64(high), err
}
