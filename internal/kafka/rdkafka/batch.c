#include "batch.h"

#include <string.h>

goka_header goka_header_at(const rd_kafka_headers_t *headers, size_t index) {
	goka_header h = {0};
	if (rd_kafka_header_get_all(headers, index, &h.name, &h.value, &h.value_len) == 0) {
		h.name_len = strlen(h.name);
	}
	return h;
}

void goka_fetch(rd_kafka_queue_t *queue, int timeout_ms, size_t max_bytes, goka_batch *batch) {
	batch->count = batch->drained = 0;
	batch->other = NULL;
	for (size_t bytes = 0; batch->count < goka_batch_messages && bytes < max_bytes; timeout_ms = 0) {
		rd_kafka_event_t *event = rd_kafka_queue_poll(queue, timeout_ms);
		if (event == NULL || rd_kafka_event_type(event) != RD_KAFKA_EVENT_FETCH) {
			batch->other = event;
			batch->drained = event == NULL;
			return;
		}
		const rd_kafka_message_t *message = rd_kafka_event_message_next(event);
		goka_fetched *f = &batch->messages[batch->count++];
		*f = (goka_fetched){.event = event, .message = message, .timestamp = rd_kafka_message_timestamp(message, NULL)};
		rd_kafka_resp_err_t err = rd_kafka_message_headers(message, &f->headers);
		f->headers_unreadable = err != 0 && err != RD_KAFKA_RESP_ERR__NOENT;
		if (err == 0) {
			f->header_count = rd_kafka_header_cnt(f->headers);
			f->first_header = goka_header_at(f->headers, 0);
		}
		bytes += message->key_len + message->len + f->first_header.value_len;
	}
}

void goka_release(goka_batch *batch) {
	for (int i = 0; i < batch->count; i++) {
		rd_kafka_event_destroy(batch->messages[i].event);
	}
	batch->count = 0;
}

// librdkafka tells empty from null by the pointer alone.
static const char *pointer_to(const char *bytes, ssize_t len) { return len < 0 ? NULL : len == 0 ? "" : bytes; }

static size_t length_of(ssize_t len) { return len < 0 ? 0 : (size_t)len; }

static rd_kafka_headers_t *unpack_headers(const char *packed, size_t count) {
	rd_kafka_headers_t *headers = count > 0 ? rd_kafka_headers_new(count) : NULL;
	for (size_t i = 0; i < count; i++) {
		int32_t len[2];
		memcpy(len, packed, sizeof len);
		const char *name = packed + sizeof len, *value = name + len[0];
		rd_kafka_header_add(headers, name, len[0], pointer_to(value, len[1]), length_of(len[1]));
		packed = value + length_of(len[1]);
	}
	return headers;
}

rd_kafka_resp_err_t goka_produce(rd_kafka_t *client, rd_kafka_topic_t *topic, int32_t partition, int64_t timestamp, uintptr_t ticket,
	const char *key, ssize_t key_len, const char *value, ssize_t value_len, const char *packed_headers, size_t header_count) {
	rd_kafka_headers_t *headers = unpack_headers(packed_headers, header_count);
	rd_kafka_resp_err_t err = rd_kafka_producev(client,
		RD_KAFKA_VTYPE_RKT, topic,
		RD_KAFKA_VTYPE_PARTITION, partition,
		RD_KAFKA_VTYPE_TIMESTAMP, timestamp,
		RD_KAFKA_VTYPE_OPAQUE, (void *)ticket,
		RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
		RD_KAFKA_VTYPE_KEY, pointer_to(key, key_len), length_of(key_len),
		RD_KAFKA_VTYPE_VALUE, pointer_to(value, value_len), length_of(value_len),
		RD_KAFKA_VTYPE_HEADERS, headers,
		RD_KAFKA_VTYPE_END);
	if (err != 0 && headers != NULL) { // it takes them over only if it succeeds
		rd_kafka_headers_destroy(headers);
	}
	return err;
}

int goka_next_reports(rd_kafka_event_t *event, goka_report reports[goka_batch_reports]) {
	int count = 0;
	const rd_kafka_message_t *message;
	while (count < goka_batch_reports && (message = rd_kafka_event_message_next(event)) != NULL) {
		reports[count++] = (goka_report){(uintptr_t)message->_private, message->offset, message->err};
	}
	return count;
}
