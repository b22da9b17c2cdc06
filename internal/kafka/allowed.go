package kafka

import (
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

// CreateAsAllowed is [Admin.Create] with as much of the settings as the brokers allow, and returns
// those. Only compaction is never given up. A limit that is too high is lowered.
func (a *Admin) CreateAsAllowed(ctx context.Context, t Topic, wanted Settings) (Settings, error) {
	refusal := a.Create(ctx, t, wanted)
	if !errors.Is(refusal, errForbidden) {
		return wanted, refusal
	}
	allowed, err := allowedPart(wanted, RecordBytes(0), func(s Settings) error { return a.create(ctx, t, s, true) })
	if err != nil {
		return nil, err
	}
	if policy := wanted["cleanup.policy"]; policy != allowed["cleanup.policy"] && policy != "delete" {
		return nil, refusal
	}
	return allowed, a.Create(ctx, t, allowed)
}

// ChangeSettings sets as much of the wanted configuration as the brokers allow, and leaves the rest. It returns
// what it has set, and an error unless that is all. The topic's limit is never set below its present one.
//
// The controller answers before the brokers have the change, so it also waits a while for them to show it.
func (a *Admin) ChangeSettings(ctx context.Context, topic string, wanted Settings, presentLimit int) (changed Settings, err error) {
	alter := func(s Settings) error { return a.alterSettings(ctx, topic, s) }
	if err = alter(wanted); err == nil {
		changed = wanted
	} else if errors.Is(err, errForbidden) {
		var failure error
		changed, failure = allowedPart(wanted, presentLimit, alter)
		err = errors.Join(err, failure)
	}
	patience, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_ = wait.Until(patience, func() bool { // the change is made, whether or not it shows
		if len(changed) == 0 {
			return true
		}
		actual, err := a.Settings(patience, topic)
		return err != nil || len(changed.Beyond(actual)) == 0
	})
	return changed, errors.Join(err, ctx.Err())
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

func (a *Admin) alterSettings(ctx context.Context, topic string, settings Settings) error {
	resource := ck.ConfigResource{Type: ck.ResourceTopic, Name: topic}
	for name, value := range settings {
		resource.Config = append(resource.Config, ck.ConfigEntry{Name: name, Value: value, IncrementalOperation: ck.AlterConfigOpTypeSet})
	}
	return a.request(ctx, "change the configuration of topic "+topic, func(ctx context.Context) error {
		results, err := a.admin.IncrementalAlterConfigs(ctx, []ck.ConfigResource{resource})
		if err != nil {
			return err
		}
		return changeResult(results[0].Error)
	})
}
