package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

func (a *app) loop() string { return a.Own(a.group + "-loop") }

func (a *app) rekeyedTo(key string, handler func(*goka.Context[int64], string) error) *goka.Graph[int64] {
	a.loop()
	return goka.Define(a.group, a.counts).Input(goka.On(a.in, handler).Rekey(func(string, string) string { return key }))
}

func dated(r *kgo.Record, at time.Time) *kgo.Record {
	r.Timestamp = at
	return r
}

// kept counts the records that a topic still holds.
func (a *app) kept(topic string) (records int64) {
	starts, err := a.Admin.ListStartOffsets(a.t.Context(), topic)
	must(a.t, err, starts.Error())
	for p, end := range a.Ends(topic) {
		records += end - starts[topic][p].Offset
	}
	return records
}

// applyRetention returns when the brokers have looked at all topics, as a record that is due shows.
func (a *app) applyRetention() {
	for pass := range 2 { // the first may have begun too early
		control := a.stream(fmt.Sprint("control", pass), 1).Name()
		a.Produce(dated(kafkatest.Record(control, 0, "k", "v"), time.Now().Add(-8*24*time.Hour)))
		eventually(a.t, "retention has removed an old record", func() bool {
			if a.Fake != nil {
				a.Fake.ApplyRetention()
			}
			return a.kept(control) == 0
		})
	}
}

func TestTheLoopKeepsWhatIsNotHandledAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, existing := range []bool{false, true} {
		t.Run(fmt.Sprint("existing=", existing), func(t *testing.T) {
			a := newApp(t, 2)
			a.in = a.stream("history", 2, "retention.ms=-1")
			if existing {
				a.Create(a.loop(), 2, "cleanup.policy=delete")
			}
			other := 1 - kafkatest.Keyed("", 2, "all", "").Partition
			records := make([]*kgo.Record, 1000)
			for i := range records {
				records[i] = dated(kafkatest.Record(a.in.Name(), other, "k", "v"), time.Now().Add(-8*24*time.Hour))
			}
			a.Produce(records...)
			var reading atomic.Bool
			g := a.rekeyedTo("all", func(ctx *goka.Context[int64], v string) error {
				if !reading.Load() {
					return codec.ErrUnavailable
				}
				return count(ctx, v)
			})
			a.catchUp(g)
			a.applyRetention()
			equal(t, "the records in the loop", a.kept(a.loop()), 1000)

			reading.Store(true)
			p := a.start(g)
			p.until("the loop is purged", func() bool { return a.kept(a.loop()) == 0 })
			a.wantTable(map[string]string{"all": "1000"})
		})
	}
}

func TestALoopThatMayNotBeChangedOrPurgedGetsWarningsAndWorks(t *testing.T) {
	a := newFaultyApp(t, 1)
	a.Create(a.loop(), 1, "retention.ms=3600000")
	refusals := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs, kmsg.DeleteRecords}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	a.send("k")
	p := a.start(a.rekeyedTo("all", count))
	p.logged("retention.ms:-1")
	p.logged("an inner topic grows")
	equal(t, "both requests were refused", refusals.Hits() >= 2, true)
	a.wantTable(map[string]string{"all": "1"})
}

func TestAHandlersMessageIsNotBackdatedInALoopThatStillExpires(t *testing.T) {
	a := newFaultyApp(t, 1)
	a.Create(a.loop(), 1, "retention.ms=3600000")
	a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs, kmsg.DeleteRecords}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	at, loop := time.Now().Add(-24*time.Hour).Truncate(time.Millisecond), goka.NewLoop(a.group, codec.String())
	a.Produce(dated(kafkatest.Record(a.in.Name(), 0, "k", "v"), at))
	var seen list[time.Time]
	a.start(a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.Emit(loop.Message("other", v))
		return nil
	}).Loop(goka.On(loop, func(ctx *goka.Context[int64], _ string) error {
		seen.add(ctx.EventTime())
		return nil
	}))).until("the message has passed", seen.has(1))
	equal(t, "its event time", seen.all()[0].Equal(at), true)
	equal(t, "its record is new", a.Read(a.loop())[0].Timestamp.After(at.Add(time.Hour)), true)
}

func TestEventTimesAndLargeRecordsPassALoopWithOtherSettings(t *testing.T) {
	t.Parallel()
	for _, existing := range []bool{false, true} {
		t.Run(fmt.Sprint("existing=", existing), func(t *testing.T) {
			a := newApp(t, 1)
			a.in = a.stream("large", 1, "max.message.bytes=3000000")
			if existing {
				a.Create(a.loop(), 1, "message.timestamp.type=LogAppendTime")
			}
			at := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
			large := dated(kafkatest.Record(a.in.Name(), 0, "k", strings.Repeat("x", 2_999_800)), at)
			must(t, a.Client(kgo.ProducerBatchMaxBytes(4<<20)).ProduceSync(t.Context(), large).FirstErr())
			var seen list[string]
			p := a.start(a.rekeyedTo("all", func(ctx *goka.Context[int64], v string) error {
				seen.add(fmt.Sprint(ctx.EventTime().UnixMilli(), len(v)))
				return nil
			}))
			p.until("the record has passed", seen.has(1))
			equal(t, "its time and size", seen.all()[0], fmt.Sprint(at.UnixMilli(), len(large.Value)))
			described, err := a.Admin.DescribeTopicConfigs(t.Context(), a.loop())
			must(t, err)
			equal(t, "the loop has its own type of timestamp", slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool {
				return c.Key == "message.timestamp.type" && c.MaybeValue() == "CreateTime" && c.Source == kmsg.ConfigSourceDynamicTopicConfig
			}), true)
		})
	}
}

func TestOddTimestampsAreCarriedThroughTheLoopAForwardAndADeadLetter(t *testing.T) {
	a := newApp(t, 1)
	settings := []string{"retention.ms=-1"}
	if a.Fake == nil {
		settings = append(settings, "message.timestamp.after.max.ms=9223372036854775807")
	}
	a.in = a.stream("odd", 1, settings...)
	out, dead := a.stream("out", 1, "retention.ms=-1"), goka.NewStream(a.stream("dead", 1).Name(), codec.Bytes())
	// The last is as far ahead as microseconds are, but within what the tests' own client can write.
	want := []string{"-1", "0", "-5000", "1600000000000", "9220000000000"}
	for _, text := range want {
		ms, _ := strconv.ParseInt(text, 10, 64)
		a.Produce(dated(kafkatest.Record(a.in.Name(), 0, "k", text), time.UnixMilli(ms)))
	}
	a.Produce(kafkatest.Record(a.in.Name(), 0, "k", "v"))
	p := a.start(a.rekeyedTo("all", func(ctx *goka.Context[int64], _ string) error {
		ctx.Forward(out)
		return nil
	}).Output(out))
	p.caughtUp()
	p.caughtUp(a.loop())
	p.logged("goka-timestamp")
	equal(t, "no timestamp stays none", a.Read(out.Name())[0].Timestamp.UnixMilli(), -1)

	start(a, goka.Stateless(a.Name("failing")).Output(dead).Input(goka.On(out, func(*goka.Context[goka.None], string) error { return errors.New("no") })).
		OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(dead) })).
		until("all are set aside", func() bool { return a.Ends(dead.Name())[0] > int64(len(want)) })
	var got []string
	for _, letter := range a.Read(dead.Name())[:len(want)] {
		i := slices.IndexFunc(letter.Headers, func(h kgo.RecordHeader) bool { return h.Key == "goka-source-timestamp" })
		got = append(got, string(letter.Headers[i].Value))
	}
	equal(t, "the timestamps after two hops", got, want)
}

func TestATimerThatACrashWouldSetAnewDoesNotFire(t *testing.T) {
	a := newApp(t, 1)
	credits := goka.NewLoop(a.group, codec.String())
	a.loop()
	var crashing atomic.Bool
	g := goka.Define(a.group, a.counts).Loop(goka.On(credits, count)).Input(goka.On(a.in, func(ctx *goka.Context[int64], name string) error {
		if name == "stored" {
			ctx.SetTimer(name, ctx.Now().Add(2*time.Second))
			return nil
		}
		ctx.SetTimer(name, ctx.Now().Add(time.Millisecond))
		if !crashing.Swap(true) {
			ctx.Defer() // so that it is never stored
		}
		return nil
	})).OnTimer(func(ctx *goka.Context[int64], timer goka.Timer) error {
		ctx.Emit(credits.Message("receiver", timer.Name))
		return nil
	})
	a.Produce(kafkatest.Record(a.in.Name(), 0, "payer", "stored"))
	p := a.start(g, goka.WithDeferTimeout(3*time.Second), goka.WithAtLeastOnce())
	p.caughtUp()
	a.Produce(kafkatest.Record(a.in.Name(), 0, "payer", "not stored"))
	p.logged("WithDeferTimeout") // the partition starts again, as after a crash
	p.caughtUp()
	p.until("both timers are gone", func() bool {
		_, pending := a.Table(a.counts.Name())["payer"]
		return !pending
	})
	p.caughtUp(a.loop())
	equal(t, "the credits", a.Table(a.counts.Name())["receiver"], "2")
}

func TestAKeyThatAllMessagesGoToRemembersFewIDs(t *testing.T) {
	a := newApp(t, 4)
	a.send(keys(10_000, 100)...)
	p := a.start(a.rekeyedTo("all", count), goka.WithCommitInterval(time.Minute))
	p.until("all are counted", func() bool { return a.Ends(a.loop()) != nil && a.Table(a.counts.Name())["all"] == "10000" })
	for _, r := range a.Read(a.counts.Name()) {
		equal(t, "the key's record is small", len(r.Headers[0].Value) < 5000, true)
	}
}
