package rdkafka

// #include "api.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// Errors are the binding's, so that package kafka has one kind to classify.

// An abortable error ends a transaction, and not its producer.
type abortable struct{ error }

func (e abortable) Unwrap() error { return e.error }

// RequiresAbort reports whether the producer can go on once the transaction is aborted.
func RequiresAbort(err error) bool {
	_, ok := errors.AsType[abortable](err)
	return ok
}

func codeError(code C.rd_kafka_resp_err_t) error {
	if code == 0 {
		return nil
	}
	return ck.NewError(ck.ErrorCode(code), "", false)
}

func eventError(event *C.rd_kafka_event_t) error {
	if code := C.rd_kafka_event_error(event); code != 0 {
		return ck.NewError(ck.ErrorCode(code), C.GoString(C.rd_kafka_event_error_string(event)), false)
	}
	return nil
}

// takeError destroys its argument, which may be nil.
func takeError(e *C.rd_kafka_error_t) error {
	if e == nil {
		return nil
	}
	defer C.rd_kafka_error_destroy(e)
	err := ck.NewError(ck.ErrorCode(C.rd_kafka_error_code(e)), C.GoString(C.rd_kafka_error_string(e)), C.rd_kafka_error_is_fatal(e) != 0)
	if C.rd_kafka_error_txn_requires_abort(e) != 0 {
		return abortable{err}
	}
	return err
}

// withList lends use a list of partitions, with their offsets and metadata.
func withList(partitions []record.Commit, use func(*C.rd_kafka_topic_partition_list_t) error) error {
	list := C.rd_kafka_topic_partition_list_new(C.int(len(partitions)))
	defer C.rd_kafka_topic_partition_list_destroy(list)
	for _, p := range partitions {
		topic := C.CString(p.Topic)
		entry := C.rd_kafka_topic_partition_list_add(list, topic, C.int32_t(p.Partition))
		C.free(unsafe.Pointer(topic))
		entry.offset = C.int64_t(p.Offset)
		if p.Metadata != "" { // which the list frees
			entry.metadata, entry.metadata_size = unsafe.Pointer(C.CString(p.Metadata)), C.size_t(len(p.Metadata))
		}
	}
	return use(list)
}

// readList also returns the first of the entries' errors. The list may be nil.
func readList(list *C.rd_kafka_topic_partition_list_t) (partitions []record.Commit, err error) {
	if list == nil {
		return nil, nil
	}
	entries := unsafe.Slice(list.elems, list.cnt)
	for i := range entries {
		p := readPartition(&entries[i])
		if failure := codeError(entries[i].err); err == nil && failure != nil {
			err = fmt.Errorf("topic %s partition %d: %w", p.Topic, p.Partition, failure)
		}
		partitions = append(partitions, p)
	}
	return partitions, err
}

func readPartition(p *C.rd_kafka_topic_partition_t) record.Commit {
	return record.Commit{
		Topic: C.GoString(p.topic), Partition: int32(p.partition), Offset: int64(p.offset),
		Metadata: string(borrow(p.metadata, p.metadata_size)),
	}
}

// borrow returns C memory as it is, or nil for NULL.
func borrow(bytes unsafe.Pointer, length C.size_t) []byte {
	if bytes == nil {
		return nil
	}
	if length == 0 {
		return []byte{}
	}
	return unsafe.Slice((*byte)(bytes), length)
}
