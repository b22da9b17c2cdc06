package kafka

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

// A refusal that comes after its request was given up empties librdkafka's cache behind our back.
// The next request must then look for a leader, which can crash on any thread but the main one.
func TestLeadersAreLookedUpOnlyOnTheMainThreadHoweverLateAnAnswerIs(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]func(context.Context, *Admin) error{
		"ListOffsets": func(ctx context.Context, a *Admin) error {
			_, err := a.Ends(ctx, "led", []int32{0})
			return err
		},
		"DeleteRecords": func(ctx context.Context, a *Admin) error {
			return a.DeleteRecords(ctx, []record.Commit{{Topic: "led"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.NewFake(t)
			c.Create("led", 1)
			relay, cfg := c.Relay(), quietConfig(t, c)
			var log kafkatest.Log
			cfg.Brokers, cfg.Properties["debug"] = relay.Brokers, "metadata"
			cfg.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			a, err := NewAdmin(cfg, "")
			kafkatest.Must(t, err)
			defer a.Close()

			relay.Hold(kmsg.ListOffsets)
			impatient, giveUp := context.WithCancel(t.Context())
			result := make(chan error)
			go func() {
				_, err := a.Ends(impatient, "led", []int32{0})
				result <- err
			}()
			kafkatest.Eventually(t, "the request is held", func() bool { return relay.Held.Load() > 0 })
			giveUp()
			<-result
			refusal := c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.NotLeaderForPartition})
			relay.Release()
			c.Fired(refusal, 1)

			const lookup = "query partition leaders"
			kafkatest.Eventually(t, "a leader is looked up", func() bool {
				kafkatest.Must(t, request(t.Context(), a))
				return log.Has(lookup)
			})
			for line := range strings.Lines(log.String()) {
				if strings.Contains(line, lookup) && !strings.Contains(line, "[thrd:main]") {
					t.Fatal(line)
				}
			}
		})
	}
}

// Callers give up at all moments of their requests, and refusals keep emptying the cache of leaders.
// This test is also meant for the address sanitizer.
func TestAnAdminIsClosedWhileItsRequestsAreRefusedAndGivenUp(t *testing.T) {
	t.Parallel()
	const callers = 8
	c := kafkatest.NewFake(t)
	c.Create("led", 2)
	var requests atomic.Int64
	refusals := c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.DeleteRecords}, Err: kerr.NotLeaderForPartition, Count: -1,
		When: func(kmsg.Request) bool { return requests.Add(1)%3 == 0 }})
	for round := range *rounds {
		a, err := NewAdmin(quietConfig(t, c), []string{"", "group"}[round%2])
		kafkatest.Must(t, err)
		var users sync.WaitGroup
		for caller := range callers {
			users.Go(func() {
				var err error
				for turn := caller; !errors.Is(err, ErrClosed); turn++ {
					impatient, cancel := context.WithTimeout(context.Background(), 100*time.Microsecond<<(turn%12))
					if caller%2 == 0 {
						_, err = a.Ends(impatient, "led", []int32{0, 1})
					} else {
						err = a.DeleteRecords(impatient, []record.Commit{{Topic: "led"}})
					}
					cancel()
				}
			})
		}
		c.Fired(refusals, refusals.Hits()+callers)
		a.Close()
		users.Wait()
	}
}
