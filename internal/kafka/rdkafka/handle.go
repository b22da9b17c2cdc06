// Package rdkafka calls the librdkafka that confluent-kafka-go links, for the clients that carry
// messages. That binding takes several calls and allocations for each, and does not lend its handles.
//
// All of the library's C is here. No C code keeps a Go pointer or calls back into Go, and nothing that
// is returned points into C memory. A handle must not be used during or after its Close: package kafka sees to that.
package rdkafka

// #include "api.h"
import "C"

import (
	"sync"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

const textBytes = 512

// A Logger takes librdkafka's log, while the handle is polled. The level is syslog's.
type Logger func(level int, tag, text string)

// A handle is what producers and consumers have in common. All its events come in one queue.
type handle struct {
	client *C.rd_kafka_t
	log    Logger

	waking sync.Mutex // lets Wake be called at any time
	queue  *C.rd_kafka_queue_t
}

func (h *handle) open(kind C.rd_kafka_type_t, settings map[string]string, log Logger) error {
	conf := C.rd_kafka_conf_new()
	var problem [textBytes]C.char
	set := func(name, value string) bool { return setProperty(conf, name, value, &problem) == 0 }
	const plugins = "plugin.library.paths" // which bring properties of their own
	ok := set("log.queue", "true") && (settings[plugins] == "" || set(plugins, settings[plugins]))
	for name, value := range settings {
		ok = ok && (name == plugins || set(name, value))
	}
	if ok {
		C.rd_kafka_conf_set_events(conf, C.RD_KAFKA_EVENT_DR|C.RD_KAFKA_EVENT_ERROR|C.RD_KAFKA_EVENT_LOG|
			C.RD_KAFKA_EVENT_REBALANCE|C.RD_KAFKA_EVENT_OFFSET_COMMIT|C.RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH)
		h.client = C.rd_kafka_new(kind, conf, &problem[0], textBytes)
	}
	if h.client == nil {
		C.rd_kafka_conf_destroy(conf)
		return ck.NewError(ck.ErrInvalidArg, C.GoString(&problem[0]), false)
	}
	if kind == C.RD_KAFKA_CONSUMER {
		C.rd_kafka_poll_set_consumer(h.client)
		h.queue = C.rd_kafka_queue_get_consumer(h.client)
	}
	if h.queue == nil {
		h.queue = C.rd_kafka_queue_get_main(h.client)
	}
	h.log = log
	C.rd_kafka_set_log_queue(h.client, h.queue)
	return nil
}

func setProperty(conf *C.rd_kafka_conf_t, name, value string, problem *[textBytes]C.char) C.rd_kafka_conf_res_t {
	cName, cValue := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(cName))
	defer C.free(unsafe.Pointer(cValue))
	return C.rd_kafka_conf_set(conf, cName, cValue, &problem[0], textBytes)
}

// IsProperty reports whether librdkafka knows a name.
func IsProperty(name string) bool {
	conf := C.rd_kafka_conf_new()
	defer C.rd_kafka_conf_destroy(conf)
	return setProperty(conf, name, "", new([textBytes]C.char)) != C.RD_KAFKA_CONF_UNKNOWN
}

func (h *handle) destroy(flags C.int) {
	h.waking.Lock()
	C.rd_kafka_queue_destroy(h.queue)
	h.queue = nil
	h.waking.Unlock()
	C.rd_kafka_destroy_flags(h.client, flags)
}

// Wake ends the wait of the present poll, or else of the next. It does nothing after Close.
func (h *handle) Wake() {
	h.waking.Lock()
	defer h.waking.Unlock()
	if h.queue != nil {
		C.rd_kafka_queue_yield(h.queue)
	}
}

// FatalError returns why the client must be replaced, or nil.
func (h *handle) FatalError() error {
	var text [textBytes]C.char
	if code := C.rd_kafka_fatal_error(h.client, &text[0], textBytes); code != 0 {
		return ck.NewError(ck.ErrorCode(code), C.GoString(&text[0]), true)
	}
	return nil
}

// Refresh asks the brokers for a topic's partitions and leaders now. If that fails, librdkafka does so later.
func (h *handle) Refresh(topic string, timeout time.Duration) {
	t := h.newTopic(topic)
	if t == nil {
		return
	}
	defer C.rd_kafka_topic_destroy(t)
	var answer *C.struct_rd_kafka_metadata
	if C.rd_kafka_metadata(h.client, 0, t, &answer, milliseconds(timeout)) == 0 {
		C.rd_kafka_metadata_destroy(answer)
	}
}

// newTopic returns nil if librdkafka refuses the name or the topic's settings.
func (h *handle) newTopic(name string) *C.rd_kafka_topic_t {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	return C.rd_kafka_topic_new(h.client, cName, nil)
}

// An Event is anything but a message or its report. At most one of its fields is set, apart from Partitions.
type Event struct {
	Err               error
	End               *record.Commit // a partition has been fetched up to its end, which is this offset
	Assigned, Revoked bool
	Partitions        []record.Commit // of those two
}

// take destroys the event, which may be nil.
func (h *handle) take(event *C.rd_kafka_event_t) (e Event) {
	if event == nil {
		return e
	}
	defer C.rd_kafka_event_destroy(event)
	switch kind, code := C.rd_kafka_event_type(event), ck.ErrorCode(C.rd_kafka_event_error(event)); {
	case kind == C.RD_KAFKA_EVENT_LOG:
		var tag, text *C.char
		var level C.int
		C.rd_kafka_event_log(event, &tag, &text, &level)
		h.log(int(level), C.GoString(tag), C.GoString(text))
	case kind == C.RD_KAFKA_EVENT_REBALANCE:
		e.Assigned, e.Revoked = code == ck.ErrAssignPartitions, code != ck.ErrAssignPartitions
		e.Partitions, _ = readList(C.rd_kafka_event_topic_partition_list(event)) // an assignment has no errors
	case kind != C.RD_KAFKA_EVENT_ERROR:
	case code == ck.ErrPartitionEOF:
		if p := C.rd_kafka_event_topic_partition(event); p != nil {
			e.End = new(readPartition(p))
			C.rd_kafka_topic_partition_destroy(p)
		}
	case C.rd_kafka_event_error_is_fatal(event) != 0:
		e.Err = h.FatalError()
	default:
		e.Err = eventError(event)
	}
	return e
}

func milliseconds(d time.Duration) C.int { return C.int(min(max(d.Milliseconds(), 0), 1<<31-1)) }
