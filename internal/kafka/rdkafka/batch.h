// The loops that spare Go a call, or several, for each message.
#pragma once
#include "api.h"

enum { goka_batch_messages = 256, goka_batch_reports = 1024 };

typedef struct {
	const char *name;
	const void *value; // NULL if it is null
	size_t name_len, value_len;
} goka_header;

// A fetched message points into its event.
typedef struct {
	rd_kafka_event_t *event;
	const rd_kafka_message_t *message;
	int64_t timestamp;
	rd_kafka_headers_t *headers;
	size_t header_count;
	goka_header first_header;
	int headers_unreadable;
} goka_fetched;

typedef struct {
	goka_fetched messages[goka_batch_messages];
	int count;
	rd_kafka_event_t *other; // the event of another kind that has ended the batch, if any
	int drained;             // the queue was empty
} goka_batch;

typedef struct {
	uintptr_t ticket;
	int64_t offset;
	rd_kafka_resp_err_t err;
} goka_report;

// goka_fetch waits for the first message only, and stops after about max_bytes.
void goka_fetch(rd_kafka_queue_t *, int timeout_ms, size_t max_bytes, goka_batch *);
void goka_release(goka_batch *);
goka_header goka_header_at(const rd_kafka_headers_t *, size_t index);

// goka_produce copies all that it is given. A length of -1 stands for null. Each
// header is the lengths of its name and its value, as native int32s, and then the two.
rd_kafka_resp_err_t goka_produce(rd_kafka_t *, rd_kafka_topic_t *, int32_t partition, int64_t timestamp, uintptr_t ticket,
	const char *key, ssize_t key_len, const char *value, ssize_t value_len, const char *headers, size_t header_count);

// goka_next_reports returns how many more of an event's it has taken.
int goka_next_reports(rd_kafka_event_t *, goka_report reports[goka_batch_reports]);
