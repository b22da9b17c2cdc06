package integration_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

const (
	unreadableSettings = "cannot read the configuration"
	smallerBatches     = "batches are made smaller"
)

// lingering makes batches fill, however slowly a test writes.
var lingering = goka.WithProperty("linger.ms", "100")

// withoutSettings are clusters that do not tell the configuration of the topics with the given base names.
var withoutSettings = map[string]func(*testing.T, ...string) *kafkatest.Cluster{
	"denied": func(t *testing.T, bases ...string) *kafkatest.Cluster {
		if os.Getenv("GOKA_BROKERS") != "" {
			c := kafkatest.New(t)
			for _, base := range bases {
				denyDescribeConfigs(t, c, c.Name(base))
			}
			return c
		}
		c := kafkatest.NewFake(t)
		c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
		return c
	},
	"no such request": func(t *testing.T, _ ...string) *kafkatest.Cluster {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.DescribeConfigs.Int16(), -1)
		return kafkatest.NewFake(t, kfake.MaxVersions(versions))
	},
}

func denyDescribeConfigs(t *testing.T, c *kafkatest.Cluster, topic string) {
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:*").AllowHosts("*").Operations(kadm.OpAll),
		kadm.NewACLs().Deny("User:*").DenyHosts("*").Operations(kadm.OpDescribeConfigs),
	} {
		acl.Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral)
		results, err := c.Admin.CreateACLs(t.Context(), acl)
		must(t, err)
		if errors.Is(results[0].Err, kerr.SecurityDisabled) {
			t.Skip("needs brokers with an authorizer")
		}
		t.Cleanup(func() {
			_, err := c.Admin.DeleteACLs(context.WithoutCancel(t.Context()), acl)
			must(t, err)
		})
	}
	eventually(t, "the denial holds", func() bool {
		_, err := c.Admin.DescribeTopicConfigs(t.Context(), topic)
		return errors.Is(err, kerr.TopicAuthorizationFailed)
	})
}

// padded returns a number as a value of 1 kB.
func padded(n int64) string { return fmt.Sprintf("%-1000d", n) }

// numbers reads the values that padded has made.
func (a *app) numbers(topic string) (numbers []int64) {
	for _, value := range values(a.Read(topic)) {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		must(a.t, err)
		numbers = append(numbers, n)
	}
	return numbers
}

func below(n int64) (numbers []int64) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

// wantEachOffset allows repeats only in the default mode.
func (a *app) wantEachOffset(out goka.Stream[string], n int64, mode string) {
	a.t.Helper()
	got := a.numbers(out.Name())
	if mode == "default" {
		slices.Sort(got)
		got = slices.Compact(got)
	}
	equal(a.t, "the outputs", got, below(n))
}

// padding counts each message in a value of 1 kB, and emits its offset.
func (a *app) padding(table goka.Table[string], out goka.Stream[string]) *goka.Graph[string] {
	return goka.Define(a.group, table).Input(goka.On(a.in, func(ctx *goka.Context[string], _ string) error {
		n, _ := strconv.ParseInt(strings.TrimSpace(ctx.Value()), 10, 64) // zero at first
		ctx.SetValue(padded(n + 1))
		ctx.Emit(out.Message(ctx.Key(), padded(ctx.Offset())))
		return nil
	}))
}

func (a *app) limitedTable(base, limit string) goka.Table[string] {
	return goka.NewTable(a.Create(a.Name(base), 1, "cleanup.policy=compact", "max.message.bytes="+limit), codec.String())
}

func (a *app) lowerLimit(topic, limit string) {
	results, err := a.Admin.AlterTopicConfigs(a.t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &limit}}, topic)
	must(a.t, err)
	must(a.t, results[0].Err)
	eventually(a.t, "the limit is lowered", func() bool {
		found, err := a.Admin.DescribeTopicConfigs(a.t.Context(), topic)
		return err == nil && slices.ContainsFunc(found[0].Configs, func(c kadm.Config) bool {
			return c.Key == "max.message.bytes" && c.MaybeValue() == limit
		})
	})
}

// A lendingCodec encodes without a copy.
type lendingCodec struct{ codec.Codec[[]byte] }

func (lendingCodec) Encode(v []byte) ([]byte, error) { return v, nil }

func logTo(log *kafkatest.Log) goka.Option {
	return goka.WithLogger(slog.New(slog.NewTextHandler(log, nil)))
}

func TestAProcessorWorksWithOneWarningIfItCannotReadSettings(t *testing.T) {
	t.Parallel()
	for cause, cluster := range withoutSettings {
		for mode, option := range modes {
			t.Run(cause+"/"+mode, func(t *testing.T) {
				t.Parallel()
				a := appOn(t, cluster(t, "table", "out"), 1)
				table, out := a.limitedTable("table", "262144"), a.stream("out", 1, "max.message.bytes=262144")
				a.send(keys(5000, 1000)...)
				p := start(a, a.padding(table, out).Output(out), option, goka.WithStateDir(a.dir))
				p.caughtUp()
				p.stop()
				equal(t, "the outputs", a.numbers(out.Name()), below(5000))
				equal(t, "the table", a.Table(table.Name()), each(keys(1000, 1000), padded(5)))
				equal(t, "warnings", strings.Count(p.log.String(), unreadableSettings), 1)

				view, _, _ := watch(a, table)
				must(t, view.CatchUp(t.Context()))
				equal(t, "the view", get(t, view, "key-7"), padded(5))
			})
		}
	}
}

func TestAnEmitterWorksWithOneWarningIfItCannotReadSettings(t *testing.T) {
	t.Parallel()
	for cause, cluster := range withoutSettings {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			a := appOn(t, cluster(t, "262144", "20000"), 1)
			var log kafkatest.Log
			e, err := goka.NewEmitter(a.Brokers, logTo(&log))
			must(t, err)
			defer e.Close(t.Context()) //nolint:errcheck // Flush has reported
			for _, limit := range []string{"262144", "20000"} {
				out := a.stream(limit, 1, "max.message.bytes="+limit)
				for i := range int64(2000) {
					must(t, e.Emit(t.Context(), out.Message("k", padded(i)), nil))
				}
				must(t, e.Flush(t.Context()))
				equal(t, "the records", a.numbers(out.Name()), below(2000))
			}
			equal(t, "warnings", strings.Count(log.String(), unreadableSettings), 1)
		})
	}
}

func TestAProcessorSendsRefusedBatchesAgainInSmallerOnes(t *testing.T) {
	t.Parallel()
	for _, lowered := range []string{"output", "table"} {
		for mode, option := range modes {
			t.Run(lowered+"/"+mode, func(t *testing.T) {
				a := newApp(t, 1)
				table, out := a.limitedTable("table", "1048588"), a.stream("out", 1)
				p := start(a, a.padding(table, out).Output(out), option, goka.WithStateDir(a.dir), goka.WithProperty("linger.ms", "20"))
				p.runs(1)
				a.lowerLimit(map[string]string{"output": out.Name(), "table": table.Name()}[lowered], "30000")
				a.send(keys(1200, 400)...)
				p.caughtUp()
				p.stop()
				equal(t, "a batch was refused", p.log.Has(smallerBatches), true)
				a.wantEachOffset(out, 1200, mode)
				equal(t, "the table", a.Table(table.Name()), each(keys(400, 400), padded(3)))
				latest := map[string]string{}
				for _, r := range a.Read(table.Name()) {
					equal(t, "the changelog's order", string(r.Value) >= latest[string(r.Key)], true)
					latest[string(r.Key)] = string(r.Value)
				}
			})
		}
	}
}

func TestAnOutputChosenByPatternGetsBatchesThatItTakes(t *testing.T) {
	t.Parallel()
	for mode, option := range modes {
		t.Run(mode, func(t *testing.T) {
			a := newApp(t, 1)
			out := a.stream("chosen", 1, "max.message.bytes=100000")
			a.send(keys(1000, 10)...)
			g := a.padding(a.limitedTable("table", "1048588"), out).OutputPattern("chosen.*")
			start(a, g, option, goka.WithStateDir(a.dir), goka.WithProperty("linger.ms", "20")).caughtUp()
			equal(t, "the outputs", a.numbers(out.Name()), below(1000))
		})
	}
}

func TestARecordThatIsTooLargeByItselfStopsRunAtItsOffset(t *testing.T) {
	t.Parallel()
	for mode, option := range modes {
		t.Run(mode, func(t *testing.T) {
			a := newApp(t, 1)
			out := a.stream("out", 1)
			p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
				value := "small"
				if ctx.Offset() == 50 {
					value = strings.Repeat("x", 100_000)
				}
				ctx.Emit(out.Message("k", value))
				return nil
			}).Output(out), option, lingering)
			p.runs(1)
			a.lowerLimit(out.Name(), "50000")
			a.send(keys(100, 100)...)
			failure := as[*goka.MessageError](t, p.result())
			equal(t, fmt.Sprint("the offset in ", failure), failure.Offset, 50)
			mentions(t, failure, out.Name(), "too large")
		})
	}
}

func TestAnEmitterSendsRefusedBatchesAgainInOrder(t *testing.T) {
	t.Parallel()
	// Several batches of a partition are in flight only if each has few records.
	for name, c := range map[string]struct {
		records int64
		bytes   int
		limit   string
	}{"small records": {3000, 2000, "30000"}, "large records": {40, 390_000, "400000"}} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 1)
			out, other := a.stream("out", 1), a.stream("other", 1)
			var log kafkatest.Log
			e, err := goka.NewEmitter(a.Brokers, logTo(&log))
			must(t, err)
			defer e.Close(t.Context()) //nolint:errcheck // Flush has reported
			must(t, e.EmitSync(t.Context(), out.Message("k", "0")), e.EmitSync(t.Context(), other.Message("k", "0")))
			a.lowerLimit(out.Name(), c.limit)

			var acks list[error]
			lending := goka.NewStream[[]byte](out.Name(), lendingCodec{codec.Bytes()})
			buffer := bytes.Repeat([]byte(" "), c.bytes) // which the caller may reuse
			// Only records that come within the linger time share a batch, so a slow machine may need more.
			sent := int64(1)
			for ; sent < c.records || sent < 10*c.records && !log.Has(smallerBatches); sent++ {
				copy(buffer, fmt.Sprint(sent))
				must(t, e.Emit(t.Context(), lending.Message("k", buffer[:c.bytes>>(sent%3)]), acks.add))
				must(t, e.Emit(t.Context(), other.Message("k", fmt.Sprint(sent)), nil))
			}
			must(t, e.Flush(t.Context()))
			equal(t, "a batch was refused", log.Has(smallerBatches), true)
			equal(t, "complaints in "+log.String(), log.Has("level=WARN") || log.Has("level=ERROR"), false)
			equal(t, "acknowledgements", acks.all(), make([]error, sent-1))

			mentions(t, e.EmitSync(t.Context(), out.Message("k", strings.Repeat("x", 500_000))), "too large")
			must(t, e.EmitSync(t.Context(), out.Message("k", fmt.Sprint(sent))))
			equal(t, "the records", a.numbers(out.Name()), below(sent+1))
			equal(t, "those of another topic", a.numbers(other.Name()), below(sent))
		})
	}
}

func TestATopicThatKeepsRefusingMessagesHoldsUpAnEmitterOnlyOnce(t *testing.T) {
	a := newFaultyApp(t, 1)
	healthy, refusing, e := a.stream("healthy", 1), a.stream("refusing", 1), a.emitter()
	producers := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Observe: true, Count: -1})
	fault := a.Refuse(refusing.Name(), kerr.InvalidRecord)
	for i := range 10 {
		mentions(t, e.EmitSync(t.Context(), refusing.Message("k", "refused")), refusing.Name())
		must(t, e.EmitSync(t.Context(), healthy.Message("k", fmt.Sprint(i))))
	}
	fault.Remove()
	must(t, e.EmitSync(t.Context(), refusing.Message("k", "0")))
	equal(t, "the producers", producers.Hits(), 3)
	equal(t, "the records", [][]int64{a.numbers(healthy.Name()), a.numbers(refusing.Name())}, [][]int64{below(10), below(1)})
}

func TestAMessageThatAnEmitterSendsAgainStillTimesOut(t *testing.T) {
	a := newFaultyApp(t, 1)
	stalled, refusing, e := a.stream("stalled", 1), a.stream("refusing", 1), a.emitter(goka.WithOutageDeadline(6*time.Second))
	a.Stall(stalled.Name())
	a.Refuse(refusing.Name(), kerr.MessageTooLarge)
	var results list[error]
	must(t, e.Emit(t.Context(), stalled.Message("k", ""), results.add))
	eventually(t, "the message is resolved", func() bool {
		mentions(t, e.EmitSync(t.Context(), refusing.Message("k", strings.Repeat("x", 1_000_000))), refusing.Name())
		return len(results.all()) > 0
	})
	mentions(t, e.Flush(t.Context()), stalled.Name(), "timed out")
}

func TestTheErrorForARefusedBatchCoversTheMessageThatCausedIt(t *testing.T) {
	t.Parallel()
	for mode, option := range modes {
		t.Run(mode, func(t *testing.T) {
			a := newApp(t, 1)
			out := a.stream("out", 1, "cleanup.policy=compact") // which takes no null key
			if a.Fake != nil {
				a.Refuse(out.Name(), kerr.InvalidRecord)
			}
			a.send(keys(100, 100)...)
			p := a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
				m := out.Message(ctx.Key(), v)
				if ctx.Offset() == 50 {
					m = m.WithoutKey()
				}
				ctx.Emit(m)
				return nil
			}).Output(out), option, lingering, goka.WithCommitInterval(time.Second), goka.WithOutageDeadline(5*time.Second))
			failure := as[*goka.MessageError](t, p.result())
			first, last := failure.Offset, failure.Offset
			if named := regexp.MustCompile(`offsets (\d+) to (\d+)`).FindStringSubmatch(failure.Error()); named != nil {
				first, _ = strconv.ParseInt(named[1], 10, 64)
				last, _ = strconv.ParseInt(named[2], 10, 64)
			}
			equal(t, fmt.Sprint("offset 50 is covered by ", failure), first <= 50 && 50 <= last && last < 100, true)
		})
	}
}
