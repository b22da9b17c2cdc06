package kafka

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// Brokers with auto.create.topics.enable create a topic when a producer asks for it. Meanwhile KRaft
// answers that the topic is unknown, as brokers without that setting do. So we also read the setting.

const autoCreateProperty = "allow.auto.create.topics"

// A creation is what comes of asking for a missing topic.
type creation int

const (
	notCreated creation = iota
	beingCreated
	maybeCreated // the brokers do not tell their setting
)

// AutoCreate asks for a topic as any producer would. It reports whether the brokers are known to create it, or have it.
func (a *Admin) AutoCreate(ctx context.Context, name string) (bool, error) {
	outcome, err := a.askFor(ctx, name)
	return outcome == beingCreated, err
}

// awaitCreation asks for a missing topic. Its error is transient for as long as the topic may yet appear.
func (a *Admin) awaitCreation(ctx context.Context, name string) (map[string]Topic, error) {
	outcome, err := a.askFor(ctx, name)
	if err != nil {
		return nil, err
	}
	if outcome == notCreated || outcome == maybeCreated && !a.asked.mayYetAppear(name, time.Now()) {
		return nil, fmt.Errorf("topic %s: %w", name, ErrNoTopic)
	}
	return a.Await(ctx, name)
}

func (a *Admin) askFor(ctx context.Context, name string) (creation, error) {
	if a.createsNone {
		return notCreated, nil
	}
	var found *ck.Metadata
	if err := a.request(ctx, "ask for topic "+name, func(context.Context) (err error) {
		found, err = a.admin.GetMetadata(&name, false, int(requestTimeout.Milliseconds()))
		return err
	}); err != nil {
		return notCreated, err
	}
	switch topic, listed := found.Topics[name]; {
	case !listed, hasCode(topic.Error, ck.ErrTopicAuthorizationFailed):
		return notCreated, nil
	case !hasCode(topic.Error, ck.ErrUnknownTopicOrPart):
		return beingCreated, nil
	case len(found.Brokers) == 0:
		return maybeCreated, nil
	}
	var enabled string
	a.note(a.request(ctx, "read the configuration of a broker", func(ctx context.Context) error {
		broker := ck.ConfigResource{Type: ck.ResourceBroker, Name: strconv.Itoa(int(found.Brokers[0].ID))}
		results, err := a.admin.DescribeConfigs(ctx, []ck.ConfigResource{broker})
		if err == nil && len(results) > 0 {
			enabled = results[0].Config["auto.create.topics.enable"].Value
		}
		return err
	}))
	switch {
	case isTrue(enabled):
		return beingCreated, nil
	case isFalse(enabled):
		return notCreated, nil
	default:
		return maybeCreated, ctx.Err()
	}
}

const (
	// creationPatience is how long a topic is awaited from brokers that may not create any.
	creationPatience = 10 * time.Second

	// A topic that has not appeared is not awaited again for missingMemory, or each message for it would wait.
	missingMemory, maxMissingTopics = 5 * time.Minute, 1000
)

// askedTopics holds when missing topics were first asked for. The zero value has none.
type askedTopics struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (t *askedTopics) mayYetAppear(name string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if waited := now.Sub(t.since[name]); waited < missingMemory {
		return waited < creationPatience
	}
	if t.since == nil || len(t.since) >= maxMissingTopics {
		t.since = map[string]time.Time{}
	}
	t.since[name] = now
	return true
}
