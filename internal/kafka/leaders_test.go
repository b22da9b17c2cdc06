package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// The failure that this test looks for is a crash: see rdkafka/leaders.c.
func TestOffsetsAreListedAtOnceForTopicsWhoseLeadersAreUnknown(t *testing.T) {
	c := kafkatest.New(t)
	a, err := NewAdmin(quietConfig(t, c), "")
	kafkatest.Must(t, err)
	defer a.Close()
	missing := c.Name("missing")
	var askers sync.WaitGroup
	for asker := range 16 {
		askers.Go(func() {
			for i := range 100 * min(*rounds, 20) {
				topic := fmt.Sprint(missing, "-", asker, "-", i)
				if _, err := a.Ends(t.Context(), topic, []int32{0}); err == nil {
					t.Errorf("topic %s has an end", topic)
				}
			}
		})
	}
	askers.Wait()
}

func TestRequestsOfPartitionsThatHangDoNotHoldUpTheOthers(t *testing.T) {
	a, err := NewAdmin(quietConfig(t, kafkatest.New(t)), "")
	kafkatest.Must(t, err)
	defer a.Close()
	const partitions = 100
	ctx, stop := context.WithCancel(t.Context())
	var askers sync.WaitGroup
	defer askers.Wait()
	defer stop()
	var begun atomic.Int64
	for range partitions {
		askers.Go(func() {
			_ = a.requestForPartition(ctx, "hang", func(ctx context.Context) error {
				begun.Add(1)
				<-ctx.Done()
				return ctx.Err()
			})
		})
	}
	kafkatest.Must(t, wait.Until(ctx, func() bool { return begun.Load() >= 2 }))
	_, err = a.Describe(ctx, "any")
	kafkatest.Must(t, err)
	if n := begun.Load(); n == partitions {
		t.Errorf("it was answered only after all %d", n)
	}
}

// Its debug log says when librdkafka has to look for a leader, which it may do for seconds.
func TestLibrdkafkaNeverHasToLookForALeader(t *testing.T) {
	c := kafkatest.NewFake(t)
	cfg, topic := quietConfig(t, c), c.Create(c.Name("led"), 2)
	var log kafkatest.Log
	cfg.Logger, cfg.Properties["debug"] = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})), "metadata"
	cfg.Properties["metadata.max.age.ms"] = "1"
	a, err := NewAdmin(cfg, "")
	kafkatest.Must(t, err)
	defer a.Close()
	ends := func(partitions ...int32) error {
		_, err := a.Ends(t.Context(), topic, partitions)
		return err
	}
	kafkatest.Must(t, ends(0, 1))
	time.Sleep(10 * time.Millisecond) // past that age
	kafkatest.Must(t, ends(0, 1))
	restore := c.DropLeader(topic, 1)
	_, err = a.Describe(t.Context(), topic)
	kafkatest.Must(t, err)
	for range 3 {
		if err := ends(1); !record.IsTransient(err) {
			t.Errorf("a partition without a leader gives %v", err)
		}
		if stable, _ := a.StableEnds(t.Context(), topic, []int32{0, 1}); len(stable) != 1 {
			t.Errorf("the stable ends are %v, and one partition has a leader", stable)
		}
	}
	restore()
	kafkatest.Must(t, ends(0, 1))
	if a.DeleteRecords(t.Context(), []record.Commit{{Topic: "missing"}}) == nil {
		t.Error("a missing topic was purged")
	}
	a.Close()
	if text := log.String(); !strings.Contains(text, "describe topics") || strings.Contains(text, "query partition leaders") {
		t.Errorf("all metadata should come from describing topics:\n%s", text)
	}
}

func TestAnOldDescriptionIsNotTrusted(t *testing.T) {
	c := kafkatest.NewFake(t)
	a, err := NewAdmin(quietConfig(t, c), "")
	kafkatest.Must(t, err)
	defer a.Close()
	a.described.Store("gone", description{Topic{Name: "gone", Partitions: 1}, time.Now().Add(-2 * leadersTrusted)})
	err = a.askLeaders(t.Context(), []Partition{{"gone", 0}}, func([]Partition) error {
		t.Error("it asked about a leader that librdkafka may have forgotten")
		return nil
	})
	if err == nil {
		t.Error("a missing topic has a leader")
	}
}
