package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// ListOffsets and DeleteRecords go by librdkafka's cache of leaders. That would keep a topic's old partition count, or
// a partition's lack of a leader, for minutes. So we keep it fresh, and ask only about partitions that have a leader.

// librdkafka keeps an admin client's leaders for leadersCachedMs, whatever the application has set.
// We count on that for far less time.
const leadersCachedMs, leadersTrusted = 900_000, 10 * time.Second

// A description is a topic as librdkafka has cached it.
type description struct {
	Topic
	at time.Time
}

// requestForPartition is for what each partition asks for itself. Only one of those
// at a time waits for its turn, so that hundreds of them do not hold up the other requests.
func (a *Admin) requestForPartition(ctx context.Context, what string, call func(context.Context) error) error {
	leaveQueue := a.partitionQueue.enter(ctx)
	defer leaveQueue()
	return a.request(ctx, what, func(ctx context.Context) error {
		leaveQueue()
		return call(ctx)
	})
}

// askLeaders calls ask with those partitions that have a leader, and fails if any has none. It runs within a request.
func (a *Admin) askLeaders(ctx context.Context, partitions []Partition, ask func(led []Partition) error) error {
	partitions = slices.Compact(slices.SortedFunc(slices.Values(partitions), Partition.compare)) // librdkafka refuses a repeat
	topics, stale := map[string]Topic{}, map[string]Topic{}
	for _, p := range partitions {
		cached, _ := a.described.Load(p.Topic)
		topic, _ := cached.(description)
		if topics[p.Topic] = topic.Topic; topic.checkLeader(p) != nil || time.Since(topic.at) > leadersTrusted {
			stale[p.Topic] = Topic{Name: p.Topic}
		}
	}
	if len(stale) > 0 {
		if err := a.describe(ctx, stale); err != nil {
			return err
		}
		maps.Copy(topics, stale)
	}
	var led []Partition
	var leaderless error
	for _, p := range partitions {
		if err := topics[p.Topic].checkLeader(p); err != nil {
			leaderless = err
		} else {
			led = append(led, p)
		}
	}
	if len(led) == 0 {
		return leaderless
	}
	err := ask(led)
	if err != nil && ctx.Err() == nil {
		a.described.Clear() // librdkafka forgets leaders that refuse
	}
	return cmp.Or(leaderless, err)
}

// checkLeader returns an error unless one of the topic's partitions has a leader.
func (t Topic) checkLeader(p Partition) error {
	switch {
	case p.Number >= t.Partitions:
		return p.failure(ck.ErrUnknownTopicOrPart, "")
	case slices.Contains(t.Leaderless, p.Number):
		return p.failure(ck.ErrLeaderNotAvailable, "")
	}
	return nil
}
