package rdkafka

// #include "leaders.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// Leaders makes an admin client's requests to the leaders of partitions. The binding's
// own methods for those can crash the process: see leaders.c. It lasts as long as that client.
type Leaders struct{ client *C.rd_kafka_t }

// LeadersOf reads the handle from a private field of the binding, which has no method for that.
// A handle of our own would cost each processor and view more threads, connections and logins.
func LeadersOf(admin *ck.AdminClient) (Leaders, error) {
	pointer := reflect.ValueOf(admin)
	for _, field := range []string{"handle", "rk"} {
		if pointer = pointer.Elem().FieldByName(field); pointer.Kind() != reflect.Pointer || pointer.IsNil() {
			return Leaders{}, errors.New("this version of confluent-kafka-go is not supported: use the one in goka's go.mod")
		}
	}
	return Leaders{(*C.rd_kafka_t)(pointer.UnsafePointer())}, nil
}

// ListOffsets is given a [ck.OffsetSpec] as each partition's offset. It returns
// the answers that it got, and an error if any partition has one.
func (l Leaders) ListOffsets(ctx context.Context, wanted []record.Commit, level ck.IsolationLevel) (found []record.Commit, err error) {
	event, err := await(ctx, wanted, func(list *C.rd_kafka_topic_partition_list_t) *C.rd_kafka_queue_t {
		return C.goka_list_offsets(l.client, list, C.rd_kafka_IsolationLevel_t(level))
	})
	if err != nil {
		return nil, err
	}
	defer C.rd_kafka_event_destroy(event)
	var count C.size_t
	answers := C.rd_kafka_ListOffsets_result_infos(event, &count)
	for _, answer := range unsafe.Slice(answers, count) {
		if p := C.rd_kafka_ListOffsetsResultInfo_topic_partition(answer); p.err != 0 {
			err = fmt.Errorf("topic %s partition %d: %w", C.GoString(p.topic), p.partition, codeError(p.err))
		} else {
			found = append(found, readPartition(p))
		}
	}
	return found, err
}

// DeleteRecords removes the records below each of the given offsets.
func (l Leaders) DeleteRecords(ctx context.Context, below []record.Commit) error {
	event, err := await(ctx, below, func(list *C.rd_kafka_topic_partition_list_t) *C.rd_kafka_queue_t {
		return C.goka_delete_records(l.client, list)
	})
	if err != nil {
		return err
	}
	defer C.rd_kafka_event_destroy(event)
	_, err = readList(C.rd_kafka_DeleteRecords_result_offsets(event))
	return err
}

// await returns the event of a request that has not failed as a whole. The caller destroys it.
func await(ctx context.Context, partitions []record.Commit, begin func(*C.rd_kafka_topic_partition_list_t) *C.rd_kafka_queue_t) (event *C.rd_kafka_event_t, err error) {
	const contextPoll = 50 * time.Millisecond
	err = withList(partitions, func(list *C.rd_kafka_topic_partition_list_t) error {
		queue := begin(list)
		defer C.rd_kafka_queue_destroy(queue)
		for ctx.Err() == nil {
			if event = C.rd_kafka_queue_poll(queue, milliseconds(contextPoll)); event != nil {
				return eventError(event)
			}
		}
		return ctx.Err()
	})
	if err != nil && event != nil {
		C.rd_kafka_event_destroy(event)
		event = nil
	}
	return event, err
}
