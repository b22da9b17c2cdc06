package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// Settings are a topic's configuration.
type Settings map[string]string

// Number returns a numeric setting, or fallback if the broker does not have it.
func (s Settings) Number(name string, fallback int64) int64 {
	if n, err := strconv.ParseInt(s[name], 10, 64); err == nil {
		return n
	}
	return fallback
}

// Limit returns the topic's max.message.bytes, or zero if that is not known.
func (s Settings) Limit() int { return int(s.Number("max.message.bytes", 0)) }

// MaxBatchBytes returns the topic's limit on a batch of records, or else the brokers' default.
func (s Settings) MaxBatchBytes() int { return RecordBytes(s.Limit()) }

// RecordBytes returns how large a record may be under a [Settings.Limit].
func RecordBytes(limit int) int {
	const brokersDefault = 1048588
	return cmp.Or(limit, brokersDefault)
}

// BatchBytes returns how large a batch may grow under a [Settings.Limit]. Without
// one it is a size that hardly a topic refuses, since a refusal repeats work.
func BatchBytes(limit int) int { return cmp.Or(limit, 64<<10) }

// Expires reports whether the topic is known to have a retention, by time or by size.
func (s Settings) Expires() bool {
	return s.Number("retention.ms", -1) >= 0 || s.Number("retention.bytes", -1) >= 0
}

// DeleteRetention returns how long the topic keeps tombstones. A negative setting means for ever.
func (s Settings) DeleteRetention() time.Duration {
	const brokersDefault = 24 * 60 * 60 * 1000
	return s.duration("delete.retention.ms", brokersDefault)
}

// CompactionLag returns how old a record must be before compaction drops its key's earlier ones.
func (s Settings) CompactionLag() time.Duration { return s.duration("min.compaction.lag.ms", 0) }

// duration takes a negative setting for the longest.
func (s Settings) duration(name string, fallbackMillis int64) time.Duration {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	millis := s.Number(name, fallbackMillis)
	if millis < 0 || millis > longest {
		millis = longest
	}
	return time.Duration(millis) * time.Millisecond
}

// A Configuration is a topic's settings. It has none if the brokers will not tell.
type Configuration struct {
	Settings          // those in force
	Own      Settings // those that are set on the topic itself, without the brokers' defaults
	denial   error
}

// Settings returns a topic's configuration.
func (a *Admin) Settings(ctx context.Context, topic string) (Settings, error) {
	found, err := a.configurations(ctx, []string{topic})
	return found[topic].Settings, cmp.Or(err, found[topic].denial)
}

// OwnSettings returns what is set on a topic itself, without the brokers' defaults.
func (a *Admin) OwnSettings(ctx context.Context, topic string) (Settings, error) {
	found, err := a.configurations(ctx, []string{topic})
	return found[topic].Own, cmp.Or(err, found[topic].denial)
}

// SettingsIfAllowed is Settings, but returns none if the brokers will not tell.
func (a *Admin) SettingsIfAllowed(ctx context.Context, topic string) (Settings, error) {
	found, err := a.Configurations(ctx, topic)
	return found[topic].Settings, err
}

// Configurations reads those of any number of topics in one request. It warns once if the brokers will not tell.
func (a *Admin) Configurations(ctx context.Context, topics ...string) (map[string]Configuration, error) {
	found, err := a.configurations(ctx, topics)
	for _, topic := range topics {
		if denial := found[topic].denial; denial != nil {
			a.noSettings.Do(func() {
				a.outage.Log.Warn("cannot read the configuration of a topic (DescribeConfigs); for this and any other such topic, "+
					"batches are kept small, and a table's cleanup.policy is not checked", "topic", topic, "error", denial)
			})
		}
	}
	return found, err
}

// unreadable lists how brokers deny DescribeConfigs, or say that they lack it.
var unreadable = []ck.ErrorCode{
	ck.ErrTopicAuthorizationFailed, ck.ErrClusterAuthorizationFailed,
	ck.ErrUnsupportedFeature, ck.ErrUnsupportedVersion, ck.ErrInvalidRequest,
}

func (a *Admin) configurations(ctx context.Context, topics []string) (map[string]Configuration, error) {
	found, topics := map[string]Configuration{}, distinct(topics)
	if len(topics) == 0 {
		return found, nil
	}
	err := a.request(ctx, "read the configuration of "+nameTopics(topics), func(ctx context.Context) error {
		answers, err := a.admin.DescribeConfigs(ctx, topicResources(topics))
		for _, answer := range answers {
			c := configurationOf(answer)
			if hasCode(answer.Error, unreadable...) {
				c.denial = fmt.Errorf("read the configuration of topic %s: %w", answer.Name, classify(answer.Error))
			} else {
				err = cmp.Or(err, blame(answer.Name, topics, result(answer.Error)))
			}
			found[answer.Name] = c
		}
		return err
	})
	if !hasCode(err, unreadable...) {
		return found, err
	}
	for _, topic := range topics {
		found[topic] = Configuration{Settings{}, Settings{}, err}
	}
	return found, nil
}

func configurationOf(answer ck.ConfigResourceResult) Configuration {
	c := Configuration{Settings: Settings{}, Own: Settings{}}
	for name, entry := range answer.Config {
		if c.Settings[name] = entry.Value; entry.Source == ck.ConfigSourceDynamicTopic {
			c.Own[name] = entry.Value
		}
	}
	return c
}

func topicResources(topics []string) []ck.ConfigResource {
	resources := make([]ck.ConfigResource, len(topics))
	for i, topic := range topics {
		resources[i] = ck.ConfigResource{Type: ck.ResourceTopic, Name: topic}
	}
	return resources
}

// Output returns a topic that is to be written to, and its settings if they may be read.
func (a *Admin) Output(ctx context.Context, name string) (Topic, Settings, error) {
	described, err := a.Describe(ctx, name)
	if err == nil && described[name].Partitions == 0 {
		described, err = a.awaitCreation(ctx, name)
	}
	if err != nil {
		return Topic{}, nil, err
	}
	settings, err := a.SettingsIfAllowed(ctx, name)
	return described[name], settings, err
}
