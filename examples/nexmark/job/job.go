// Package job feeds a query its events, waits for its end, and reads its rows.
package job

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

// Partitions is how many a job's topics have.
const Partitions = 4

// A Job is one run of a query. Its name is the app's, and starts the names of all its topics.
// It has a plain Kafka client, since it must write to each partition, and read a stream to its end.
type Job struct {
	Query               queries.Query
	Name, Input, Output string
	Cluster             *demo.Cluster
	client              *kgo.Client
	admin               *kadm.Client
}

// New creates no topic.
func New(c *demo.Cluster, q queries.Query, name string) (*Job, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(300)) // since a busy broker learns of a new topic late
	return &Job{Query: q, Name: name, Input: name + ".events", Output: name + ".rows", Cluster: c, client: client, admin: kadm.NewClient(client)}, err
}

// App returns the query's pipeline on the job's topics.
func (j *Job) App() *flow.App { return j.Query.App(j.Name, j.Input, j.Output) }

// Close leaves the job's topics for the cluster to delete. The brokers drop a group's offsets with their topics.
func (j *Job) Close() error {
	defer j.client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	topics, err := j.admin.ListTopics(ctx)
	for topic := range topics {
		if strings.HasPrefix(topic, j.Name+".") {
			j.Cluster.DeleteAtEnd(topic)
		}
	}
	return err
}

// Create makes the input or the output.
func (j *Job) Create(ctx context.Context, topic string) error {
	forever := map[string]*string{"retention.ms": new("-1")} // since the rows are dated by their events
	_, err := j.admin.CreateTopic(ctx, Partitions, -1, forever, topic)
	return err
}

// Send deals events out to the partitions.
func (j *Job) Send(ctx context.Context, events []queries.Event) error {
	values := make([][]byte, len(events))
	for i, e := range events {
		var err error
		if values[i], err = json.Marshal(e); err != nil {
			return err
		}
	}
	return j.produce(ctx, values)
}

// End closes the last windows, given the time of the latest event.
func (j *Job) End(ctx context.Context, latest time.Time) error {
	return j.produce(ctx, slices.Repeat([][]byte{queries.End(latest)}, Partitions))
}

func (j *Job) produce(ctx context.Context, values [][]byte) error {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: j.Input, Partition: int32(i % Partitions), Value: value}
	}
	return j.client.ProduceSync(ctx, records...).FirstErr()
}

// Rows reads the output up to its present end.
func (j *Job) Rows(ctx context.Context) (rows []string, err error) {
	ends, err := j.admin.ListEndOffsets(ctx, j.Output)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := ends[j.Output]
	maps.DeleteFunc(unread, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })

	var values [][]byte
	table := map[string][]byte{}
	for j.client.AddConsumeTopics(j.Output); len(unread) > 0; {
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
			case j.Query.Table:
				table[string(r.Key)] = r.Value
			default:
				values = append(values, r.Value)
			}
		}
	}
	for _, value := range slices.AppendSeq(values, maps.Values(table)) {
		some, err := j.Query.Rows(value)
		if err != nil {
			return nil, err
		}
		rows = append(rows, some...)
	}
	return rows, nil
}
