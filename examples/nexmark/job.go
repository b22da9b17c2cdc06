package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/demo"
	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/flow"
)

const partitions = 4

// A job is one run of a query. Its name is the app's, and starts the names of all its topics.
// It has a plain Kafka client, since it must write to each partition, and read a stream to its end.
type job struct {
	query               queries.Query
	name, input, output string
	cluster             *demo.Cluster
	client              *kgo.Client
	admin               *kadm.Client
}

func newJob(c *demo.Cluster, q queries.Query, name string) (*job, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(300)) // since a busy broker learns of a new topic late
	return &job{query: q, name: name, input: name + ".events", output: name + ".rows", cluster: c, client: client, admin: kadm.NewClient(client)}, err
}

func (j *job) app() *flow.App { return j.query.App(j.name, j.input, j.output) }

// close leaves the job's topics for the cluster to delete. The brokers drop a group's offsets with their topics.
func (j *job) close() error {
	defer j.client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	topics, err := j.admin.ListTopics(ctx)
	for topic := range topics {
		if strings.HasPrefix(topic, j.name+".") {
			j.cluster.DeleteAtEnd(topic)
		}
	}
	return err
}

func (j *job) create(ctx context.Context, topic string) error {
	forever := map[string]*string{"retention.ms": new("-1")} // since the rows are dated by their events
	_, err := j.admin.CreateTopic(ctx, partitions, -1, forever, topic)
	return err
}

// send deals events out to the partitions.
func (j *job) send(ctx context.Context, events []queries.Event) error {
	values := make([][]byte, len(events))
	for i, e := range events {
		var err error
		if values[i], err = json.Marshal(e); err != nil {
			return err
		}
	}
	return j.produce(ctx, values)
}

// end closes the last windows, given the time of the latest event.
func (j *job) end(ctx context.Context, latest time.Time) error {
	return j.produce(ctx, slices.Repeat([][]byte{queries.End(latest)}, partitions))
}

func (j *job) produce(ctx context.Context, values [][]byte) error {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: j.input, Partition: int32(i % partitions), Value: value}
	}
	return j.client.ProduceSync(ctx, records...).FirstErr()
}

// rows reads the output up to its present end.
func (j *job) rows(ctx context.Context) (rows []string, err error) {
	ends, err := j.admin.ListEndOffsets(ctx, j.output)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := ends[j.output]
	maps.DeleteFunc(unread, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })

	var values [][]byte
	table := map[string][]byte{}
	for j.client.AddConsumeTopics(j.output); len(unread) > 0; {
		fetches := j.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= unread[r.Partition].Offset {
				delete(unread, r.Partition)
			}
			switch {
			case r.Attrs.IsControl(): // a transaction's marker, which is kept since a partition ends with one
			case j.query.Table:
				table[string(r.Key)] = r.Value
			default:
				values = append(values, r.Value)
			}
		}
	}
	for _, value := range slices.AppendSeq(values, maps.Values(table)) {
		some, err := j.query.Rows(value)
		if err != nil {
			return nil, err
		}
		rows = append(rows, some...)
	}
	return rows, nil
}
