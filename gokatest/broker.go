package gokatest

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/standin"
)

// StartBroker starts an in-process broker on loopback, for a test that runs
// real processors, views or emitters, and returns its addresses. It has the
// given topics, and stops when the test ends.
func StartBroker(t testing.TB, partitions int32, topics ...goka.Topic) []string {
	t.Helper()
	cluster, err := standin.Start(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	for _, topic := range topics {
		settings := map[string]string{}
		if _, isTable := topic.(goka.TableTopic); isTable {
			settings["cleanup.policy"] = "compact"
		}
		if err := cluster.CreateTopic(topic.Name(), partitions, settings); err != nil {
			t.Fatalf("create topic %s: %v", topic.Name(), err)
		}
	}
	return cluster.ListenAddrs()
}
