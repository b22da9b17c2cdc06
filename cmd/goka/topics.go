package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
)

// A topic is what the brokers said of one, with a log for each partition.
type topic struct {
	kafka.Topic
	logs []record.Log
}

// A topicSpec is what it takes to create a topic again.
type topicSpec struct {
	Name       string         `json:"name"`
	Partitions int32          `json:"partitions"`
	Replicas   int            `json:"replicas"`
	Settings   kafka.Settings `json:"settings"`
}

func (s topicSpec) String() string {
	text := fmt.Sprintf("partitions=%d replicas=%d", s.Partitions, s.Replicas)
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		text += " " + name + "=" + s.Settings[name]
	}
	return text
}

func notYet(format string, args ...any) error {
	return &record.TransientError{Err: fmt.Errorf(format, args...)}
}

// lookUp returns a topic without partitions if there is none of that name.
func (c *cluster) lookUp(ctx context.Context, name string) (kafka.Topic, error) {
	found, err := ask(ctx, c, func() (map[string]kafka.Topic, error) { return c.admin.Describe(ctx, name) })
	return found[name], err
}

// topicIfAny is lookUp with the logs.
func (c *cluster) topicIfAny(ctx context.Context, name string) (topic, error) {
	found, err := c.lookUp(ctx, name)
	if err != nil || found.Partitions == 0 {
		return topic{Topic: found}, err
	}
	return c.withLogs(ctx, found)
}

// topic returns a topic that must exist.
func (c *cluster) topic(ctx context.Context, name string) (topic, error) {
	found, err := c.topicIfAny(ctx, name)
	if err == nil && found.Partitions == 0 {
		return topic{}, fmt.Errorf("topic %s: %w", name, kafka.ErrNoTopic)
	}
	return found, err
}

// wholeTable refuses one that is being copied back. The ends are read last, since the copy may just be finishing.
func (c *cluster) wholeTable(ctx context.Context, name string) (topic, error) {
	table, err := c.topic(ctx, name)
	if err != nil {
		return topic{}, err
	}
	refusal, err := ask(ctx, c, func() (refusal, err error) {
		if err = (replica.Clients{Admin: c.admin}).CheckFilled(ctx, table.Topic); errors.Is(err, replica.ErrNotFilled) {
			return err, nil
		}
		return nil, err
	})
	if err = cmp.Or(err, refusal); err != nil {
		return topic{}, err
	}
	return c.withLogs(ctx, table.Topic)
}

func (c *cluster) withLogs(ctx context.Context, t kafka.Topic) (topic, error) {
	logs, err := ask(ctx, c, func() ([]record.Log, error) { return c.admin.Logs(ctx, t, t.Numbers()...) })
	return topic{t, logs}, err
}

func (c *cluster) topics(ctx context.Context, names []string) ([]topic, error) {
	topics := make([]topic, len(names))
	for i, name := range names {
		var err error
		if topics[i], err = c.topic(ctx, name); err != nil {
			return nil, err
		}
	}
	return topics, nil
}

// tableWithID returns a topic without partitions if none has the id. librdkafka
// cannot ask by id, so this tries the customary name and then all others.
func (c *cluster) tableWithID(ctx context.Context, id string) (kafka.Topic, error) {
	names, err := ask(ctx, c, func() ([]string, error) { return c.admin.TopicNames(ctx) })
	if err != nil {
		return kafka.Topic{}, err
	}
	if i := slices.Index(names, c.customaryTableName()); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	for some := range slices.Chunk(names, 100) {
		found, err := ask(ctx, c, func() (map[string]kafka.Topic, error) { return c.admin.Describe(ctx, some...) })
		if err != nil {
			return kafka.Topic{}, err
		}
		for _, t := range found {
			if err := checkHasID(t); err != nil {
				return kafka.Topic{}, err
			}
			if t.ID == id {
				return t, nil
			}
		}
	}
	return kafka.Topic{}, nil
}

func (c *cluster) specOf(ctx context.Context, t kafka.Topic) (topicSpec, error) {
	if err := checkHasID(t); err != nil {
		return topicSpec{}, err
	}
	settings, err := ask(ctx, c, func() (kafka.Settings, error) { return c.admin.OwnSettings(ctx, t.Name) })
	return topicSpec{t.Name, t.Partitions, t.Replicas, settings}, err
}

func (c *cluster) settings(ctx context.Context, name string) (kafka.Settings, error) {
	return ask(ctx, c, func() (kafka.Settings, error) { return c.admin.Settings(ctx, name) })
}

func (c *cluster) isCompacted(ctx context.Context, name string) (bool, error) {
	settings, err := c.settings(ctx, name)
	return strings.Contains(settings["cleanup.policy"], "compact"), err
}

// remove deletes a topic, if there is one, and waits until it is gone.
func (c *cluster) remove(ctx context.Context, name string) error {
	old, err := c.lookUp(ctx, name)
	if err != nil || old.Partitions == 0 {
		return err
	}
	if err := c.admin.Persist(ctx, func() error { return c.admin.Delete(ctx, name) }); err != nil {
		return err
	}
	return c.reach(ctx, "deleted topic "+name, func() error {
		found, err := c.admin.Describe(ctx, name)
		if err == nil && found[name].Partitions > 0 && found[name].ID == old.ID {
			return notYet("topic %s is not deleted yet", name)
		}
		return err
	})
}

func (c *cluster) removeAll(ctx context.Context, topics []string) error {
	for _, name := range topics {
		if err := c.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// recreate returns an empty topic with a new id, in place of any of its name.
func (c *cluster) recreate(ctx context.Context, want topicSpec) (topic, error) {
	if err := c.remove(ctx, want.Name); err != nil {
		return topic{}, err
	}
	created, err := ask(ctx, c, func() (kafka.Topic, error) {
		err := c.admin.Create(ctx, kafka.Topic{Name: want.Name, Partitions: want.Partitions, Replicas: want.Replicas}, want.Settings)
		if err != nil {
			return kafka.Topic{}, err
		}
		found, err := c.admin.Await(ctx, want.Name)
		return found[want.Name], err
	})
	if err != nil {
		return topic{}, err
	}
	got, err := c.specOf(ctx, created)
	if err != nil {
		return topic{}, err
	}
	t, err := c.withLogs(ctx, created)
	if err != nil {
		return topic{}, err
	}
	if got.String() != want.String() || t.size() > 0 {
		return topic{}, fmt.Errorf("another client has created or written to topic %s, which has %d records and %s, and should be empty with %s: stop that client",
			want.Name, t.size(), got, want)
	}
	return t, c.reached("created topic " + want.Name)
}

func (c *cluster) grow(ctx context.Context, name string, partitions int32) error {
	asked := false
	return c.reach(ctx, fmt.Sprintf("grew topic %s to %d partitions", name, partitions), func() error {
		found, err := c.admin.Describe(ctx, name)
		if err != nil || found[name].Partitions >= partitions {
			return err
		}
		if !asked {
			if err := c.admin.Grow(ctx, name, partitions); err != nil {
				return err
			}
			asked = true
		}
		return notYet("topic %s does not have its new partitions yet", name)
	})
}

// size counts the offsets in all partitions.
func (t topic) size() (offsets int64) {
	for _, log := range t.logs {
		offsets += log.End - log.Start
	}
	return offsets
}

// isKnown reports whether a topic id is a real one. Any other would match every topic.
func isKnown(id string) bool { return !record.SameTopic(id, "another") }

// checkHasID refuses a topic that exists and has no id.
func checkHasID(t kafka.Topic) error {
	if t.Partitions > 0 && !isKnown(t.ID) {
		return fmt.Errorf("topic %s has no id, without which it cannot be told from others: that needs Kafka 2.8 or later", t.Name)
	}
	return nil
}
