package rdkafka

// #include "api.h"
import "C"

import (
	"context"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// SetOffsets commits from outside a group. The binding's own method never frees its list of partitions.
func SetOffsets(ctx context.Context, admin *ck.AdminClient, group string, commits []record.Commit) error {
	client, err := handleOf(admin)
	if err != nil {
		return err
	}
	name := C.CString(group)
	defer C.free(unsafe.Pointer(name))
	return withList(commits, func(list *C.rd_kafka_topic_partition_list_t) error {
		request, queue := C.rd_kafka_AlterConsumerGroupOffsets_new(name, list), C.rd_kafka_queue_new(client)
		defer C.rd_kafka_AlterConsumerGroupOffsets_destroy(request)
		C.rd_kafka_AlterConsumerGroupOffsets(client, new(request), 1, nil, queue)
		return await(ctx, queue, func(event *C.rd_kafka_event_t) error {
			var count C.size_t
			answers := C.rd_kafka_AlterConsumerGroupOffsets_result_groups(event, &count)
			for _, answer := range unsafe.Slice(answers, count) {
				if _, err := readList(C.rd_kafka_group_result_partitions(answer)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
