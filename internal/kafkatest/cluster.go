// Package kafkatest gives tests a cluster: the one in GOKA_BROKERS, or else
// kfake. It talks to it through franz-go, so that tests never check the library
// with the library's own client.
package kafkatest

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/proxy"
	"github.com/goka/goka/internal/standin"
)

// Patience is how long a test waits for anything before it fails.
const Patience = 45 * time.Second

// A Cluster belongs to one test.
type Cluster struct {
	Brokers []string
	Fake    *kfake.Cluster // nil on real brokers
	Admin   *kadm.Client

	t       testing.TB
	options []kgo.Opt
	client  *kgo.Client
	suffix  string
	names   []string
}

// New returns the cluster in GOKA_BROKERS, or starts kfake.
func New(t testing.TB) *Cluster {
	if brokers := os.Getenv("GOKA_BROKERS"); brokers != "" {
		return Connect(t, strings.Split(brokers, ","))
	}
	return NewFake(t)
}

// NewFake starts kfake, for a test that injects faults. It skips the test when GOKA_BROKERS is set.
func NewFake(t testing.TB, options ...kfake.Opt) *Cluster {
	fake := StartFake(t, options...)
	c := Connect(t, fake.ListenAddrs())
	c.Fake = fake
	return c
}

// NewOnDisk is NewFake for a test with more records than should be held in memory.
func NewOnDisk(t testing.TB) *Cluster { return NewFake(t, kfake.DataDir(t.TempDir())) }

// StartFake is NewFake for a test that connects in its own way.
func StartFake(t testing.TB, options ...kfake.Opt) *kfake.Cluster {
	if os.Getenv("GOKA_BROKERS") != "" {
		t.Skip("injects faults, which needs the embedded broker")
	}
	fake, err := standin.Start(append([]kfake.Opt{
		kfake.NumBrokers(1),
		kfake.GroupMinSessionTimeout(time.Second),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "500"}),
	}, options...)...)
	Must(t, err)
	t.Cleanup(fake.Close)
	return fake
}

// NewProxied is NewFake with a proxy in front of the broker. The library's
// clients have the id "goka" unless a test gives them another.
func NewProxied(t testing.TB) (*Cluster, *proxy.Proxy) {
	p, err := proxy.New()
	Must(t, err)
	t.Cleanup(p.Close)
	return NewFake(t, kfake.ListenFn(func(string, string) (net.Listener, error) { return p.Listen() })), p
}

// Connect uses the given brokers.
func Connect(t testing.TB, brokers []string, options ...kgo.Opt) *Cluster {
	c := &Cluster{Brokers: brokers, options: options, t: t, suffix: "-" + strings.ToLower(rand.Text()[:8])}
	c.client = c.Client()
	c.Admin = kadm.NewClient(c.client)
	admin := c.Admin // one that Grow has made is closed before this cleanup
	t.Cleanup(func() {
		if c.Fake == nil && len(c.names) > 0 {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
			defer cancel()
			if _, err := admin.DeleteTopics(ctx, c.names...); err != nil {
				t.Log("topics are left behind:", err)
			}
		}
	})
	return c
}

// Client returns a new client that writes to the partitions that its records name.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.UnknownTopicRetries(20),
	}, append(options, c.options...)...)...)
	Must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// Name returns a name for a topic or group that no other test has.
func (c *Cluster) Name(base string) string {
	return c.Own(base + c.suffix)
}

// Own has a topic deleted when the test ends, and returns its name.
func (c *Cluster) Own(topic string) string {
	if !slices.Contains(c.names, topic) {
		c.names = append(c.names, topic)
	}
	return topic
}

// Create makes a topic with settings given as "name=value", and returns its name.
func (c *Cluster) Create(topic string, partitions int32, settings ...string) string {
	c.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	Eventually(c.t, "topic "+topic+" is created", func() bool {
		_, err := c.Admin.CreateTopic(c.t.Context(), partitions, -1, configs, topic)
		if !errors.Is(err, kerr.TopicAlreadyExists) { // its deletion may still be under way
			Must(c.t, err)
		}
		return err == nil
	})
	c.awaitPartitions(topic, partitions)
	return topic
}

// Grow adds partitions to a topic, up to the given count.
func (c *Cluster) Grow(topic string, partitions int32) {
	c.t.Helper()
	results, err := c.Admin.UpdatePartitions(c.t.Context(), int(partitions), topic)
	Must(c.t, err, results.Error())
	// The old client does not know the new partitions. Purged, it would start its sequence
	// numbers again, and the broker would drop its next records as duplicates.
	c.client = c.Client()
	c.Admin = kadm.NewClient(c.client)
	c.awaitPartitions(topic, partitions)
}

func (c *Cluster) awaitPartitions(topic string, partitions int32) {
	c.t.Helper()
	Eventually(c.t, "topic "+topic+" has its leaders", func() bool {
		ends, err := c.Admin.ListEndOffsets(c.t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

// Delete removes a topic, and waits until the brokers know. The controller answers
// before they do, and a topic that is created anew could still be described as the old one.
func (c *Cluster) Delete(topic string) {
	c.t.Helper()
	_, err := c.Admin.DeleteTopic(c.t.Context(), topic)
	Must(c.t, err)
	c.client.PurgeTopicsFromClient(topic)
	Eventually(c.t, "topic "+topic+" is gone", func() bool {
		listed, err := c.Admin.ListTopics(c.t.Context())
		return err == nil && !listed.Has(topic)
	})
}

// Must fails the test if there is an error.
func Must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
