package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// A Topic is what the brokers say of a topic. One that does not exist has no partitions.
type Topic struct {
	Name       string
	ID         string // empty if the brokers give topics none
	Partitions int32
	Replicas   int
	Leaderless []int32 // the numbers of those partitions
}

// Numbers returns the topic's partition numbers.
func (t Topic) Numbers() []int32 {
	numbers := make([]int32, t.Partitions)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

// AllPartitions returns all that it has.
func (t Topic) AllPartitions() []Partition { return partitionsOf(t.Name, t.Numbers()) }

// Describe returns the named topics.
func (a *Admin) Describe(ctx context.Context, names ...string) (map[string]Topic, error) {
	topics := map[string]Topic{}
	for _, name := range names {
		topics[name] = Topic{Name: name}
	}
	if len(names) == 0 {
		return topics, nil
	}
	return topics, a.request(ctx, fmt.Sprint("describe topics ", slices.Sorted(maps.Keys(topics))), func(ctx context.Context) error {
		return a.describe(ctx, topics)
	})
}

// describe fills in the given topics, and with that librdkafka's cache of their leaders.
func (a *Admin) describe(ctx context.Context, topics map[string]Topic) error {
	found, err := a.admin.DescribeTopics(ctx, ck.NewTopicCollectionOfTopicNames(slices.Sorted(maps.Keys(topics))))
	if err != nil {
		return err
	}
	for _, d := range found.TopicDescriptions {
		a.described.Delete(d.Name)
		if err := result(d.Error); err != nil && !hasCode(err, ck.ErrUnknownTopicOrPart) {
			return fmt.Errorf("topic %s: %w", d.Name, err)
		}
		t := Topic{Name: d.Name, Partitions: int32(len(d.Partitions))}
		if d.TopicID.GetMostSignificantBits() != 0 || d.TopicID.GetLeastSignificantBits() != 0 {
			t.ID = d.TopicID.String()
		}
		for _, p := range d.Partitions {
			t.Replicas = max(t.Replicas, len(p.Replicas))
			if p.Leader == nil || p.Leader.ID < 0 {
				t.Leaderless = append(t.Leaderless, int32(p.Partition))
			}
		}
		topics[d.Name] = t
		if t.Partitions > 0 {
			a.described.Store(t.Name, description{t, time.Now()})
		}
	}
	return nil
}

// Await is Describe for topics that were just created. News of them takes a
// moment to reach all brokers, so a missing one is a transient error.
func (a *Admin) Await(ctx context.Context, names ...string) (map[string]Topic, error) {
	for attempt := 0; ; attempt++ {
		topics, err := a.Describe(ctx, names...)
		missing := slices.IndexFunc(names, func(name string) bool { return topics[name].Partitions == 0 })
		if err != nil || missing < 0 {
			return topics, err
		}
		if attempt == 50 {
			return nil, MissingTopic(names[missing])
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// A NewTopic is one that is to be created. Zero replicas means the brokers' default.
type NewTopic struct {
	Topic
	Settings Settings
}

// maxCreatedRecords bounds what one request has the controller write: a record for each
// topic, partition and setting. Apache Kafka refuses more than 10,000.
const maxCreatedRecords = 5000

// Create makes a topic, unless it exists. Zero replicas means the brokers' default.
func (a *Admin) Create(ctx context.Context, t Topic, settings map[string]string) error {
	return a.createOrFail(ctx, false, NewTopic{t, settings})
}

func (a *Admin) createOrFail(ctx context.Context, validateOnly bool, topics ...NewTopic) error {
	forbidden, err := a.create(ctx, validateOnly, topics)
	for _, t := range topics {
		err = cmp.Or(err, forbidden[t.Name])
	}
	return err
}

// create returns the brokers' answer for each topic that they forbid, and any other failure as its error.
func (a *Admin) create(ctx context.Context, validateOnly bool, topics []NewTopic) (forbidden map[string]error, err error) {
	forbidden = map[string]error{}
	for _, some := range split(topics, maxCreatedRecords, func(t NewTopic) int { return 1 + int(t.Partitions) + len(t.Settings) }, nil) {
		var names []string
		var specs []ck.TopicSpecification
		for _, t := range some {
			names = append(names, t.Name)
			specs = append(specs, ck.TopicSpecification{Topic: t.Name, NumPartitions: int(t.Partitions), ReplicationFactor: t.Replicas, Config: t.Settings})
		}
		if err := a.request(ctx, "create "+nameTopics(names), func(ctx context.Context) error {
			results, err := a.admin.CreateTopics(ctx, specs, ck.SetAdminValidateOnly(validateOnly))
			for _, r := range results {
				switch failure := changeResult(r.Error); {
				case errors.Is(failure, errForbidden):
					forbidden[r.Topic] = fmt.Errorf("create topic %s: %w", r.Topic, failure)
				case failure != nil && !hasCode(failure, ck.ErrTopicAlreadyExists):
					err = cmp.Or(err, blame(r.Topic, names, failure))
				}
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return forbidden, nil
}

// blame names the topic that has failed, if a request was about several.
func blame(topic string, asked []string, err error) error {
	if err == nil || len(asked) == 1 {
		return err
	}
	return fmt.Errorf("topic %s: %w", topic, err)
}

// Delete removes topics. Those that do not exist are no error.
func (a *Admin) Delete(ctx context.Context, names ...string) error {
	return a.request(ctx, fmt.Sprint("delete topics ", names), func(ctx context.Context) error {
		results, err := a.admin.DeleteTopics(ctx, names)
		for _, r := range results {
			if err == nil && !hasCode(r.Error, ck.ErrUnknownTopicOrPart) {
				err = changeResult(r.Error)
			}
		}
		return err
	})
}
