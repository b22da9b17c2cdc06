package kafka

import (
	"context"
	"log/slog"
	"strings"
	"testing"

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
