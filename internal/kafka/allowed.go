package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/wait"
)

// Hosted brokers forbid some settings, and cap others. Their refusal names the culprit
// only in a text of their own, so after one the settings are tried one at a time.

var errForbidden = errors.New("the brokers do not allow it")

// changeResult is [result] for a change to a topic. There a policy violation is final, and not a way to throttle.
func changeResult(e ck.Error) error {
	if hasCode(e, ck.ErrInvalidConfig, ck.ErrPolicyViolation, ck.ErrInvalidRequest) {
		return fmt.Errorf("%w: %s", errForbidden, e.String())
	}
	return result(e)
}

// CreateAsAllowed is [Admin.Create] for many topics, with as much of their settings as the brokers allow.
// It returns those by topic. Only compaction is never given up. A limit that is too high is lowered.
func (a *Admin) CreateAsAllowed(ctx context.Context, topics []NewTopic) (allowed map[string]Settings, err error) {
	forbidden, err := a.create(ctx, false, topics)
	if err != nil {
		return nil, err
	}
	allowed = map[string]Settings{}
	var again []NewTopic
	for i, t := range topics {
		if allowed[t.Name] = t.Settings; forbidden[t.Name] == nil {
			continue
		}
		twin := slices.IndexFunc(topics[:i], func(other NewTopic) bool {
			return forbidden[other.Name] != nil && maps.Equal(other.Settings, t.Settings)
		})
		if twin >= 0 {
			allowed[t.Name] = allowed[topics[twin].Name]
		} else if allowed[t.Name], err = allowedPart(t.Settings, RecordBytes(0), func(s Settings) error {
			return a.createOrFail(ctx, true, NewTopic{t.Topic, s})
		}); err != nil {
			return nil, err
		}
		if policy := t.Settings["cleanup.policy"]; policy != allowed[t.Name]["cleanup.policy"] && policy != "delete" {
			return nil, forbidden[t.Name]
		}
		again = append(again, NewTopic{t.Topic, allowed[t.Name]})
	}
	return allowed, a.createOrFail(ctx, false, again...)
}

// A Change is what came of asking for other settings of a topic.
type Change struct {
	Made Settings
	Err  error // nil only if that is all that was wanted
}

// ChangeSettings sets as much of each topic's wanted settings as the brokers allow, and leaves the rest.
// A topic's limit is never set below its present one.
func (a *Admin) ChangeSettings(ctx context.Context, wanted map[string]Settings, present map[string]Configuration) map[string]Change {
	changes := map[string]Change{}
	for topic, err := range a.alterSettings(ctx, wanted) {
		change := Change{Err: err}
		if err == nil {
			change.Made = wanted[topic]
		} else if errors.Is(err, errForbidden) {
			made, failure := allowedPart(wanted[topic], present[topic].MaxBatchBytes(), func(s Settings) error {
				return a.alterSettings(ctx, map[string]Settings{topic: s})[topic]
			})
			change = Change{made, errors.Join(err, failure)}
		}
		changes[topic] = change
	}
	a.awaitChanges(ctx, changes)
	return changes
}

// awaitChanges waits a while for the brokers to show them, since the controller answers before they do.
func (a *Admin) awaitChanges(ctx context.Context, changes map[string]Change) {
	topics := slices.DeleteFunc(slices.Collect(maps.Keys(changes)), func(topic string) bool { return len(changes[topic].Made) == 0 })
	patience, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_ = wait.Until(patience, func() bool { // the changes are made, whether or not they show
		actual, err := a.configurations(patience, topics)
		return err != nil || !slices.ContainsFunc(topics, func(topic string) bool {
			return actual[topic].denial == nil && len(changes[topic].Made.Beyond(actual[topic].Settings)) > 0
		})
	})
}

// Beyond returns those of the settings that others lack, or have with another value.
func (s Settings) Beyond(others Settings) Settings {
	beyond := maps.Clone(s)
	maps.DeleteFunc(beyond, func(name, value string) bool { return others[name] == value })
	return beyond
}

// allowedPart returns the settings that try has accepted, also with an error. In place
// of a limit that is forbidden it tries each lower power of two that is above lowestLimit.
func allowedPart(wanted Settings, lowestLimit int, try func(Settings) error) (Settings, error) {
	allowed := Settings{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) { // cleanup.policy, on which others depend, comes first
		values := []string{wanted[name]}
		if name == "max.message.bytes" {
			for limit := 1 << bits.Len(uint(wanted.Limit()-1)) / 2; limit > lowestLimit; limit /= 2 {
				values = append(values, strconv.Itoa(limit))
			}
		}
		for _, value := range values {
			trial := maps.Clone(allowed)
			trial[name] = value
			if err := try(trial); err == nil {
				allowed = trial
				break
			} else if !errors.Is(err, errForbidden) {
				return allowed, err
			}
		}
	}
	return allowed, nil
}

// alterSettings returns the result for each topic.
func (a *Admin) alterSettings(ctx context.Context, wanted map[string]Settings) map[string]error {
	if len(wanted) == 0 {
		return nil
	}
	topics, results := slices.Sorted(maps.Keys(wanted)), map[string]error{}
	resources := topicResources(topics)
	for i, topic := range topics {
		for name, value := range wanted[topic] {
			resources[i].Config = append(resources[i].Config, ck.ConfigEntry{Name: name, Value: value, IncrementalOperation: ck.AlterConfigOpTypeSet})
		}
	}
	err := a.request(ctx, "change the configuration of "+nameTopics(topics), func(ctx context.Context) error {
		answers, err := a.admin.IncrementalAlterConfigs(ctx, resources)
		for _, answer := range answers {
			if failure := changeResult(answer.Error); failure != nil {
				results[answer.Name] = fmt.Errorf("change the configuration of topic %s: %w", answer.Name, failure)
			}
		}
		return err
	})
	for _, topic := range topics {
		results[topic] = cmp.Or(err, results[topic])
	}
	return results
}
