#include "leaders.h"

// ListOffsets and DeleteRecords begin to look up leaders on the caller's thread, and librdkafka's
// main thread carries that on whenever metadata arrives. In 2.15.1 nothing keeps the two apart, so
// the main thread can free a lookup under the caller. Begun on the main thread, it has only one user.

typedef struct {
	rd_kafka_topic_partition_list_t *partitions;
	rd_kafka_AdminOptions_t *options;
	rd_kafka_queue_t *answer;
} request;

// begin_on_main_thread returns when begin has. A request that has no time fails on the main thread
// without being sent, and a queue's callback runs on the thread that fills the queue. The callback
// holds only the lock of that queue, which begin does not use.
static void begin_on_main_thread(rd_kafka_t *client, void (*begin)(rd_kafka_t *, void *), request *r) {
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
	rd_kafka_queue_cb_event_enable(queue, begin, r);
	rd_kafka_AdminOptions_t *no_time = rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY);
	rd_kafka_AdminOptions_set_request_timeout(no_time, 0, NULL, 0);
	rd_kafka_DescribeCluster(client, no_time, queue);
	rd_kafka_event_destroy(rd_kafka_queue_poll(queue, -1));
	rd_kafka_queue_cb_event_enable(queue, NULL, NULL);
	rd_kafka_AdminOptions_destroy(no_time);
	rd_kafka_queue_destroy(queue);
}

static void list_offsets(rd_kafka_t *client, void *opaque) {
	request *r = opaque;
	rd_kafka_ListOffsets(client, r->partitions, r->options, r->answer);
}

rd_kafka_queue_t *goka_list_offsets(rd_kafka_t *client, rd_kafka_topic_partition_list_t *partitions, rd_kafka_IsolationLevel_t level) {
	request r = {partitions, rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_ANY), rd_kafka_queue_new(client)};
	rd_kafka_error_destroy(rd_kafka_AdminOptions_set_isolation_level(r.options, level)); // both levels are valid
	begin_on_main_thread(client, list_offsets, &r);
	rd_kafka_AdminOptions_destroy(r.options);
	return r.answer;
}

static void delete_records(rd_kafka_t *client, void *opaque) {
	request *r = opaque;
	rd_kafka_DeleteRecords_t *below = rd_kafka_DeleteRecords_new(r->partitions);
	rd_kafka_DeleteRecords(client, &below, 1, r->options, r->answer);
	rd_kafka_DeleteRecords_destroy(below);
}

rd_kafka_queue_t *goka_delete_records(rd_kafka_t *client, rd_kafka_topic_partition_list_t *partitions) {
	request r = {partitions, NULL, rd_kafka_queue_new(client)};
	begin_on_main_thread(client, delete_records, &r);
	return r.answer;
}
