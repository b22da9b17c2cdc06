package kafka

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/oauth"
	"github.com/goka/goka/internal/record"
)

// requestTimeout bounds one attempt, so that the caller can log and try again.
const requestTimeout = 5 * time.Second

// An Admin asks about topics and groups. It is the one client of confluent-kafka-go's.
type Admin struct {
	client
	admin       *ck.AdminClient
	leaders     rdkafka.Leaders
	closeHandle func()

	partitionQueue gate     // see [Admin.requestForPartition]
	described      sync.Map // the description of each topic that librdkafka has cached
	asked          askedTopics
	createsNone    bool // the application lets the brokers create no topic for it

	forGroups atomic.Pointer[Admin] // itself at first: see [Admin.requestOfCoordinator]
	another   func() (*Admin, error)
	replacing sync.Mutex

	brokers []string
	outage  backoff.Outage // copied for each use
	tokens  *oauth.Source

	trouble atomic.Pointer[ck.Error] // the latest connection failure since a success

	noSettings sync.Once // warns that configuration cannot be read
}

// NewAdmin starts to connect in the background. To ask about any group it must be given the name
// of one, which it never joins. librdkafka 2.15.1 crashes without, when the coordinator is not ready.
func NewAdmin(cfg config.Config, group string) (*Admin, error) {
	a := &Admin{brokers: cfg.Brokers, outage: backoff.New(cfg), tokens: cfg.Tokens, createsNone: isFalse(cfg.Properties[autoCreateProperty])}
	a.forGroups.Store(a)
	a.another = func() (*Admin, error) { return NewAdmin(cfg, group) }
	var err error
	a.admin, err = open(&a.client, cfg, admin, properties{}, func(settings map[string]string, log rdkafka.Logger) (*ck.AdminClient, error) {
		logs := make(chan ck.LogEvent, 64)
		own := ck.ConfigMap{"go.logs.channel.enable": true, "go.logs.channel": logs, autoCreateProperty: true}
		for name, value := range settings {
			own[name] = value
		}
		own["metadata.max.age.ms"] = leadersCachedMs
		client, closeHandle, err := a.borrowHandle(own, group)
		if err != nil {
			return nil, err
		}
		if a.leaders, err = rdkafka.LeadersOf(client); err != nil {
			a.closing.Store(true)
			closeHandle()
			return nil, err
		}
		a.closeHandle = func() {
			closeHandle()
			close(logs)
		}
		a.goroutines.Go(func() {
			for e := range logs {
				log(e.Level, e.Tag, e.Message)
			}
		})
		return client, nil
	})
	a.partitionQueue = newGate(1, requestTimeout)
	return a, err
}

// borrowHandle takes that of a producer or a consumer, since a bare admin client hides why it cannot connect.
func (a *Admin) borrowHandle(own ck.ConfigMap, group string) (_ *ck.AdminClient, closeHandle func(), _ error) {
	if group == "" {
		own["go.events.channel.size"], own["go.produce.channel.size"] = 16, 0
		producer, err := ck.NewProducer(&own)
		if err != nil {
			return nil, nil, err
		}
		a.goroutines.Go(func() {
			for event := range producer.Events() {
				a.noteTrouble(event)
			}
		})
		client, _ := ck.NewAdminClientFromProducer(producer) // fails only once that is closed
		return client, producer.Close, nil
	}
	own["group.id"], own["enable.auto.commit"] = group, false
	consumer, err := ck.NewConsumer(&own)
	if err != nil {
		return nil, nil, err
	}
	var polling sync.WaitGroup
	polling.Go(func() {
		for !a.closing.Load() {
			a.noteTrouble(consumer.Poll(100))
		}
	})
	client, _ := ck.NewAdminClientFromConsumer(consumer) // fails only once that is closed
	return client, func() {
		polling.Wait()
		_ = consumer.Close() // it has nothing to leave or commit
	}, nil
}

func (a *Admin) noteTrouble(event ck.Event) {
	if e, ok := event.(ck.Error); ok && !hasCode(e, ck.ErrAllBrokersDown, ck.ErrGroupAuthorizationFailed) {
		a.trouble.Store(&e)
	}
}

// Close waits for the requests under way, which end with their contexts.
func (a *Admin) Close() {
	a.close(a.closeHandle)
	if other := a.forGroups.Load(); other != a {
		other.Close()
	}
}

func (a *Admin) request(ctx context.Context, what string, call func(context.Context) error) error {
	defer a.requests.enter(ctx)()
	attempt, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := ctx.Err() // which ends the wait for its turn
	if err == nil {
		err = a.use(func() error { return call(attempt) })
	}
	trouble := a.trouble.Load()
	switch {
	case err == nil:
		a.trouble.Store(nil)
		return nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case attempt.Err() != nil:
		err = &record.TransientError{Err: fmt.Errorf("no answer from brokers %s", a.brokers)}
	default:
		err = classify(err)
	}
	if noToken := a.tokens.Trouble(); noToken != nil {
		err = fmt.Errorf("%w; %w", err, noToken)
	} else if trouble != nil {
		err = fmt.Errorf("%w; the last connection failed with: %s", err, trouble.String())
	}
	return fmt.Errorf("%s: %w", what, err)
}

// MayPass reports whether an error is transient, unless the brokers refuse our credentials, or we their certificate.
func (a *Admin) MayPass(err error) bool {
	trouble := a.trouble.Load()
	return record.IsTransient(err) && (trouble == nil || !isRejection(*trouble) || a.tokens.Trouble() != nil)
}

// Persist repeats requests that fail as transient, until the outage deadline.
// It gives up at once if we are rejected.
func (a *Admin) Persist(ctx context.Context, requests func() error) error {
	outage := a.outage
	return outage.Retry(ctx, a.MayPass, requests)
}
