// The admin requests that go to the leaders of partitions.
#pragma once
#include "api.h"

// Each copies the list, and returns a queue that will get one event. The caller destroys it.
rd_kafka_queue_t *goka_list_offsets(rd_kafka_t *, rd_kafka_topic_partition_list_t *, rd_kafka_IsolationLevel_t);
rd_kafka_queue_t *goka_delete_records(rd_kafka_t *, rd_kafka_topic_partition_list_t *);
