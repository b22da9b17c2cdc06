package rdkafka

// #include "leaders.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// Leaders makes an admin client's requests to the leaders of partitions. The binding's
// own methods for those can crash the process: see leaders.c. It lasts as long as that client.
type Leaders struct{ client *C.rd_kafka_t }

// LeadersOf borrows the client's handle.
func LeadersOf(admin *ck.AdminClient) (Leaders, error) {
	client, err := handleOf(admin)
	return Leaders{client}, err
}

// handleOf reads the handle from a private field of the binding, which has no method for that.
// A handle of our own would cost each processor and view more threads, connections and logins.
func handleOf(admin *ck.AdminClient) (*C.rd_kafka_t, error) {
	pointer := reflect.ValueOf(admin)
	for _, field := range []string{"handle", "rk"} {
		if pointer = pointer.Elem().FieldByName(field); pointer.Kind() != reflect.Pointer || pointer.IsNil() {
			return nil, errors.New("this version of confluent-kafka-go is not supported: use the one in goka's go.mod")
		}
	}
	return (*C.rd_kafka_t)(pointer.UnsafePointer()), nil
}

// maxListed is how many partitions one request has, since librdkafka takes time by the square of that.
const maxListed = 128

// ListOffsets is given a [ck.OffsetSpec] as each partition's offset. It returns
// the answers that it got, and an error if any partition has one.
func (l Leaders) ListOffsets(ctx context.Context, wanted []record.Commit, level ck.IsolationLevel) (found []record.Commit, err error) {
	var queues []*C.rd_kafka_queue_t
	for some := range slices.Chunk(wanted, maxListed) {
		err = cmp.Or(err, withList(some, func(list *C.rd_kafka_topic_partition_list_t) error {
			queues = append(queues, C.goka_list_offsets(l.client, list, C.rd_kafka_IsolationLevel_t(level)))
			return nil
		}))
	}
	for _, queue := range queues {
		err = cmp.Or(err, await(ctx, queue, func(event *C.rd_kafka_event_t) (err error) {
			var count C.size_t
			answers := C.rd_kafka_ListOffsets_result_infos(event, &count)
			for _, answer := range unsafe.Slice(answers, count) {
				if p := C.rd_kafka_ListOffsetsResultInfo_topic_partition(answer); p.err != 0 {
					err = fmt.Errorf("topic %s partition %d: %w", C.GoString(p.topic), p.partition, codeError(p.err))
				} else {
					found = append(found, readPartition(p))
				}
			}
			return err
		}))
	}
	return found, err
}

// DeleteRecords removes the records below each of the given offsets.
func (l Leaders) DeleteRecords(ctx context.Context, below []record.Commit) error {
	return withList(below, func(list *C.rd_kafka_topic_partition_list_t) error {
		return await(ctx, C.goka_delete_records(l.client, list), func(event *C.rd_kafka_event_t) error {
			_, err := readList(C.rd_kafka_DeleteRecords_result_offsets(event))
			return err
		})
	})
}

// await has the answer to a request read, unless that has failed as a whole. It destroys the request's queue.
func await(ctx context.Context, queue *C.rd_kafka_queue_t, read func(*C.rd_kafka_event_t) error) error {
	const contextPoll = 50 * time.Millisecond
	defer C.rd_kafka_queue_destroy(queue)
	event := C.rd_kafka_queue_poll(queue, 0) // an earlier request may have used up the time
	for event == nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		event = C.rd_kafka_queue_poll(queue, milliseconds(contextPoll))
	}
	defer C.rd_kafka_event_destroy(event)
	if err := eventError(event); err != nil {
		return err
	}
	return read(event)
}
