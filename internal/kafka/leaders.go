package kafka

import (
	"cmp"
	"context"
	"fmt"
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
func (a *Admin) askLeaders(ctx context.Context, name string, partitions []int32, ask func(led []int32) error) error {
	cached, _ := a.described.Load(name)
	topic, _ := cached.(description)
	led, leaderless := topic.led(partitions)
	if leaderless != nil || time.Since(topic.at) > leadersTrusted {
		topics := map[string]Topic{name: {Name: name}}
		if err := a.describe(ctx, topics); err != nil {
			return err
		}
		led, leaderless = topics[name].led(partitions)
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

// led returns those partitions that have a leader, and an error about one that has none.
func (t Topic) led(partitions []int32) (led []int32, err error) {
	for _, p := range partitions {
		switch {
		case p >= t.Partitions:
			err = fmt.Errorf("partition %d: %w", p, ck.NewError(ck.ErrUnknownTopicOrPart, "", false))
		case slices.Contains(t.Leaderless, p):
			err = fmt.Errorf("partition %d: %w", p, ck.NewError(ck.ErrLeaderNotAvailable, "", false))
		default:
			led = append(led, p)
		}
	}
	return led, err
}
