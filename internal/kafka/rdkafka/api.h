// The part of librdkafka's public API that we call. Its own header lies in another
// module, where cgo cannot find it. A test holds these declarations against that header.
#pragma once
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

#ifndef RD_KAFKA_VERSION
typedef struct rd_kafka_s rd_kafka_t;
typedef struct rd_kafka_conf_s rd_kafka_conf_t;
typedef struct rd_kafka_queue_s rd_kafka_queue_t;
typedef struct rd_kafka_op_s rd_kafka_event_t;
typedef struct rd_kafka_error_s rd_kafka_error_t;
typedef struct rd_kafka_topic_s rd_kafka_topic_t;
typedef struct rd_kafka_topic_conf_s rd_kafka_topic_conf_t;
typedef struct rd_kafka_headers_s rd_kafka_headers_t;
typedef struct rd_kafka_consumer_group_metadata_s rd_kafka_consumer_group_metadata_t;
typedef struct rd_kafka_AdminOptions_s rd_kafka_AdminOptions_t;
typedef struct rd_kafka_DeleteRecords_s rd_kafka_DeleteRecords_t;
typedef struct rd_kafka_AlterConsumerGroupOffsets_s rd_kafka_AlterConsumerGroupOffsets_t;
typedef struct rd_kafka_group_result_s rd_kafka_group_result_t;
typedef struct rd_kafka_ListOffsetsResultInfo_s rd_kafka_ListOffsetsResultInfo_t;
typedef int rd_kafka_resp_err_t, rd_kafka_type_t, rd_kafka_conf_res_t, rd_kafka_timestamp_type_t, rd_kafka_admin_op_t, rd_kafka_IsolationLevel_t;
struct rd_kafka_metadata;

typedef struct {
	rd_kafka_resp_err_t err;
	rd_kafka_topic_t *rkt;
	int32_t partition;
	void *payload;
	size_t len;
	void *key;
	size_t key_len;
	int64_t offset;
	void *_private; // of a delivery report, the opaque that was produced with it
} rd_kafka_message_t;

typedef struct {
	char *topic;
	int32_t partition;
	int64_t offset;
	void *metadata;
	size_t metadata_size;
	void *opaque;
	rd_kafka_resp_err_t err;
	void *_private;
} rd_kafka_topic_partition_t;

typedef struct {
	int cnt, size;
	rd_kafka_topic_partition_t *elems;
} rd_kafka_topic_partition_list_t;

enum {
	RD_KAFKA_PRODUCER = 0, RD_KAFKA_CONSUMER = 1, RD_KAFKA_CONF_UNKNOWN = -2, RD_KAFKA_ADMIN_OP_ANY = 0, RD_KAFKA_RESP_ERR__NOENT = -156,
	RD_KAFKA_EVENT_DR = 0x1, RD_KAFKA_EVENT_FETCH = 0x2, RD_KAFKA_EVENT_LOG = 0x4, RD_KAFKA_EVENT_ERROR = 0x8,
	RD_KAFKA_EVENT_REBALANCE = 0x10, RD_KAFKA_EVENT_OFFSET_COMMIT = 0x20, RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH = 0x100,
	RD_KAFKA_VTYPE_END = 0, RD_KAFKA_VTYPE_RKT = 2, RD_KAFKA_VTYPE_PARTITION = 3, RD_KAFKA_VTYPE_VALUE = 4, RD_KAFKA_VTYPE_KEY = 5,
	RD_KAFKA_VTYPE_OPAQUE = 6, RD_KAFKA_VTYPE_MSGFLAGS = 7, RD_KAFKA_VTYPE_TIMESTAMP = 8, RD_KAFKA_VTYPE_HEADERS = 10,
	RD_KAFKA_MSG_F_COPY = 0x2, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE = 0x8,
	RD_KAFKA_PURGE_F_QUEUE = 0x1, RD_KAFKA_PURGE_F_INFLIGHT = 0x2, RD_KAFKA_PURGE_F_NON_BLOCKING = 0x4,
};
#endif

// Clients
rd_kafka_conf_t *rd_kafka_conf_new(void);
void rd_kafka_conf_destroy(rd_kafka_conf_t *);
rd_kafka_conf_res_t rd_kafka_conf_set(rd_kafka_conf_t *, const char *name, const char *value, char *problem, size_t);
void rd_kafka_conf_set_events(rd_kafka_conf_t *, int);
rd_kafka_t *rd_kafka_new(rd_kafka_type_t, rd_kafka_conf_t *, char *problem, size_t);
void rd_kafka_destroy_flags(rd_kafka_t *, int);
rd_kafka_resp_err_t rd_kafka_fatal_error(rd_kafka_t *, char *text, size_t);
rd_kafka_resp_err_t rd_kafka_oauthbearer_set_token(rd_kafka_t *, const char *token, int64_t expiry_ms, const char *principal,
	const char **extensions, size_t, char *problem, size_t);
rd_kafka_topic_t *rd_kafka_topic_new(rd_kafka_t *, const char *name, rd_kafka_topic_conf_t *);
const char *rd_kafka_topic_name(const rd_kafka_topic_t *);
void rd_kafka_topic_destroy(rd_kafka_topic_t *);
rd_kafka_resp_err_t rd_kafka_metadata(rd_kafka_t *, int all, rd_kafka_topic_t *, const struct rd_kafka_metadata **, int ms);
void rd_kafka_metadata_destroy(const struct rd_kafka_metadata *);

// Errors and lists
rd_kafka_resp_err_t rd_kafka_error_code(const rd_kafka_error_t *);
const char *rd_kafka_error_string(const rd_kafka_error_t *);
int rd_kafka_error_is_fatal(const rd_kafka_error_t *);
int rd_kafka_error_txn_requires_abort(const rd_kafka_error_t *);
void rd_kafka_error_destroy(rd_kafka_error_t *);
rd_kafka_topic_partition_list_t *rd_kafka_topic_partition_list_new(int);
rd_kafka_topic_partition_t *rd_kafka_topic_partition_list_add(rd_kafka_topic_partition_list_t *, const char *topic, int32_t);
void rd_kafka_topic_partition_list_destroy(rd_kafka_topic_partition_list_t *);
void rd_kafka_topic_partition_destroy(rd_kafka_topic_partition_t *);

// Queues and events
rd_kafka_queue_t *rd_kafka_queue_new(rd_kafka_t *);
rd_kafka_queue_t *rd_kafka_queue_get_main(rd_kafka_t *);
rd_kafka_queue_t *rd_kafka_queue_get_consumer(rd_kafka_t *);
rd_kafka_resp_err_t rd_kafka_poll_set_consumer(rd_kafka_t *);
rd_kafka_resp_err_t rd_kafka_set_log_queue(rd_kafka_t *, rd_kafka_queue_t *);
size_t rd_kafka_queue_length(rd_kafka_queue_t *);
rd_kafka_event_t *rd_kafka_queue_poll(rd_kafka_queue_t *, int ms);
void rd_kafka_queue_cb_event_enable(rd_kafka_queue_t *, void (*)(rd_kafka_t *, void *), void *);
void rd_kafka_queue_yield(rd_kafka_queue_t *);
void rd_kafka_queue_destroy(rd_kafka_queue_t *);
int rd_kafka_event_type(const rd_kafka_event_t *);
rd_kafka_resp_err_t rd_kafka_event_error(rd_kafka_event_t *);
const char *rd_kafka_event_error_string(rd_kafka_event_t *);
int rd_kafka_event_error_is_fatal(rd_kafka_event_t *);
int rd_kafka_event_log(rd_kafka_event_t *, const char **tag, const char **text, int *level);
const rd_kafka_message_t *rd_kafka_event_message_next(rd_kafka_event_t *);
rd_kafka_topic_partition_t *rd_kafka_event_topic_partition(rd_kafka_event_t *);
rd_kafka_topic_partition_list_t *rd_kafka_event_topic_partition_list(rd_kafka_event_t *);
void rd_kafka_event_destroy(rd_kafka_event_t *);

// Messages
int64_t rd_kafka_message_timestamp(const rd_kafka_message_t *, rd_kafka_timestamp_type_t *);
rd_kafka_resp_err_t rd_kafka_message_headers(const rd_kafka_message_t *, rd_kafka_headers_t **);
size_t rd_kafka_header_cnt(const rd_kafka_headers_t *);
rd_kafka_resp_err_t rd_kafka_header_get_all(const rd_kafka_headers_t *, size_t index, const char **name, const void **value, size_t *);
rd_kafka_headers_t *rd_kafka_headers_new(size_t);
rd_kafka_resp_err_t rd_kafka_header_add(rd_kafka_headers_t *, const char *name, ssize_t, const void *value, ssize_t);
void rd_kafka_headers_destroy(rd_kafka_headers_t *);

// Consumers
rd_kafka_resp_err_t rd_kafka_subscribe(rd_kafka_t *, const rd_kafka_topic_partition_list_t *);
rd_kafka_resp_err_t rd_kafka_unsubscribe(rd_kafka_t *);
rd_kafka_resp_err_t rd_kafka_assign(rd_kafka_t *, const rd_kafka_topic_partition_list_t *);
rd_kafka_error_t *rd_kafka_incremental_assign(rd_kafka_t *, const rd_kafka_topic_partition_list_t *);
rd_kafka_error_t *rd_kafka_incremental_unassign(rd_kafka_t *, const rd_kafka_topic_partition_list_t *);
const char *rd_kafka_rebalance_protocol(rd_kafka_t *);
int rd_kafka_assignment_lost(rd_kafka_t *);
rd_kafka_resp_err_t rd_kafka_get_watermark_offsets(rd_kafka_t *, const char *topic, int32_t, int64_t *start, int64_t *end);
rd_kafka_resp_err_t rd_kafka_committed(rd_kafka_t *, rd_kafka_topic_partition_list_t *, int ms);
rd_kafka_resp_err_t rd_kafka_commit_queue(rd_kafka_t *, const rd_kafka_topic_partition_list_t *, rd_kafka_queue_t *,
	void (*)(rd_kafka_t *, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t *, void *), void *);
rd_kafka_error_t *rd_kafka_consumer_close_queue(rd_kafka_t *, rd_kafka_queue_t *);
int rd_kafka_consumer_closed(rd_kafka_t *);
rd_kafka_consumer_group_metadata_t *rd_kafka_consumer_group_metadata(rd_kafka_t *);
const char *rd_kafka_consumer_group_metadata_member_id(const rd_kafka_consumer_group_metadata_t *);
rd_kafka_error_t *rd_kafka_consumer_group_metadata_write(const rd_kafka_consumer_group_metadata_t *, void **bytes, size_t *);
rd_kafka_error_t *rd_kafka_consumer_group_metadata_read(rd_kafka_consumer_group_metadata_t **, const void *bytes, size_t);
void rd_kafka_consumer_group_metadata_destroy(rd_kafka_consumer_group_metadata_t *);
void rd_kafka_mem_free(rd_kafka_t *, void *);

// Producers
rd_kafka_resp_err_t rd_kafka_producev(rd_kafka_t *, ...);
rd_kafka_resp_err_t rd_kafka_purge(rd_kafka_t *, int flags);
rd_kafka_error_t *rd_kafka_init_transactions(rd_kafka_t *, int ms);
rd_kafka_error_t *rd_kafka_begin_transaction(rd_kafka_t *);
rd_kafka_error_t *rd_kafka_send_offsets_to_transaction(rd_kafka_t *, const rd_kafka_topic_partition_list_t *, const rd_kafka_consumer_group_metadata_t *, int ms);
rd_kafka_error_t *rd_kafka_commit_transaction(rd_kafka_t *, int ms);
rd_kafka_error_t *rd_kafka_abort_transaction(rd_kafka_t *, int ms);

// Admin requests
rd_kafka_AdminOptions_t *rd_kafka_AdminOptions_new(rd_kafka_t *, rd_kafka_admin_op_t);
rd_kafka_resp_err_t rd_kafka_AdminOptions_set_request_timeout(rd_kafka_AdminOptions_t *, int ms, char *problem, size_t);
rd_kafka_error_t *rd_kafka_AdminOptions_set_isolation_level(rd_kafka_AdminOptions_t *, rd_kafka_IsolationLevel_t);
void rd_kafka_AdminOptions_destroy(rd_kafka_AdminOptions_t *);
void rd_kafka_DescribeCluster(rd_kafka_t *, const rd_kafka_AdminOptions_t *, rd_kafka_queue_t *);
void rd_kafka_ListOffsets(rd_kafka_t *, rd_kafka_topic_partition_list_t *, const rd_kafka_AdminOptions_t *, rd_kafka_queue_t *);
const rd_kafka_ListOffsetsResultInfo_t **rd_kafka_ListOffsets_result_infos(const rd_kafka_event_t *, size_t *count);
const rd_kafka_topic_partition_t *rd_kafka_ListOffsetsResultInfo_topic_partition(const rd_kafka_ListOffsetsResultInfo_t *);
rd_kafka_DeleteRecords_t *rd_kafka_DeleteRecords_new(const rd_kafka_topic_partition_list_t *);
void rd_kafka_DeleteRecords_destroy(rd_kafka_DeleteRecords_t *);
void rd_kafka_DeleteRecords(rd_kafka_t *, rd_kafka_DeleteRecords_t **, size_t, const rd_kafka_AdminOptions_t *, rd_kafka_queue_t *);
const rd_kafka_topic_partition_list_t *rd_kafka_DeleteRecords_result_offsets(const rd_kafka_event_t *);
rd_kafka_AlterConsumerGroupOffsets_t *rd_kafka_AlterConsumerGroupOffsets_new(const char *group, const rd_kafka_topic_partition_list_t *);
void rd_kafka_AlterConsumerGroupOffsets_destroy(rd_kafka_AlterConsumerGroupOffsets_t *);
void rd_kafka_AlterConsumerGroupOffsets(rd_kafka_t *, rd_kafka_AlterConsumerGroupOffsets_t **, size_t, const rd_kafka_AdminOptions_t *, rd_kafka_queue_t *);
const rd_kafka_group_result_t **rd_kafka_AlterConsumerGroupOffsets_result_groups(const rd_kafka_event_t *, size_t *count);
const rd_kafka_topic_partition_list_t *rd_kafka_group_result_partitions(const rd_kafka_group_result_t *);
