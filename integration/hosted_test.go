package integration_test

import (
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
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

// These tests make kfake answer as hosted brokers do.

// settingsOf returns those of a topic's settings that are named.
func (a *app) settingsOf(topic string, names ...string) []string {
	a.t.Helper()
	described, err := a.Admin.DescribeTopicConfigs(a.t.Context(), topic)
	must(a.t, err)
	found := make([]string, len(names))
	for _, c := range described[0].Configs {
		if i := slices.Index(names, c.Key); i >= 0 {
			found[i] = c.MaybeValue()
		}
	}
	return found
}

// forbidSettings has the brokers refuse to create or change a topic with a setting that is forbidden.
func (a *app) forbidSettings(answer *kerr.Error, forbidden func(name, value string) bool) *kfake.FaultHandle {
	return a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics, kmsg.IncrementalAlterConfigs}, Err: answer, Count: -1, When: func(r kmsg.Request) bool {
		if create, ok := r.(*kmsg.CreateTopicsRequest); ok {
			return slices.ContainsFunc(create.Topics[0].Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return forbidden(c.Name, *c.Value) })
		}
		return slices.ContainsFunc(r.(*kmsg.IncrementalAlterConfigsRequest).Resources[0].Configs,
			func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) bool { return forbidden(c.Name, *c.Value) })
	}})
}

func TestTopicsGetTheSettingsThatTheBrokersAllow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer     *kerr.Error
		loopExists bool
	}{"policy": {kerr.PolicyViolation, false}, "invalid": {kerr.InvalidConfig, true}} {
		t.Run(name, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			a.in = a.stream("large", 1, "max.message.bytes=8388608")
			if c.loopExists {
				a.Create(a.loop(), 1)
			}
			refusals := a.forbidSettings(c.answer, func(name, value string) bool {
				bytes, _ := strconv.Atoi(value)
				return name == "min.compaction.lag.ms" || name == "delete.retention.ms" || name == "segment.bytes" || name == "max.message.bytes" && bytes > 8<<20
			})
			large := kafkatest.Record(a.in.Name(), 0, "k", strings.Repeat("x", 2<<20))
			must(t, a.Client(kgo.ProducerBatchMaxBytes(4<<20)).ProduceSync(t.Context(), large).FirstErr())
			p := a.start(a.rekeyedTo("all", count))
			p.runs(1)
			p.until("the record has passed the loop", func() bool { return a.Table(a.counts.Name())["all"] == "1" })
			a.Fired(refusals, 2)
			p.logged("the brokers do not allow some settings")
			equal(t, "the table", a.settingsOf(a.counts.Name(), "cleanup.policy"), []string{"compact"})
			equal(t, "the loop", a.settingsOf(a.loop(), "retention.ms", "max.message.bytes"), []string{"-1", "8388608"})
		})
	}
}

func TestATableIsNotCreatedWithoutCompaction(t *testing.T) {
	a := newFaultyApp(t, 1)
	a.forbidSettings(kerr.PolicyViolation, func(_, value string) bool { return value == "compact" })
	mentions(t, a.start(a.graph(count)).result(), "create topic "+a.counts.Name())
	equal(t, "the table", a.Fake.TopicInfo(a.counts.Name()), nil)
}

func withoutDeleteRecords(t *testing.T, partitions int32) *app {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.DeleteRecords.Int16(), -1)
	return appOn(t, kafkatest.NewFake(t, kfake.MaxVersions(versions)), partitions)
}

func TestWithoutDeleteRecordsARetentionBoundsTheLoopAndLosesNothingInSilence(t *testing.T) {
	a := withoutDeleteRecords(t, 2)
	a.in = a.stream("history", 2, "retention.ms=-1")
	var reading atomic.Bool
	var seen list[time.Time]
	g := a.rekeyedTo("all", func(ctx *goka.Context[int64], v string) error {
		if !reading.Load() {
			return codec.ErrUnavailable
		}
		seen.add(ctx.EventTime())
		return count(ctx, v)
	})
	retain := func(ms string) {
		_, err := a.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: &ms}}, a.loop())
		must(t, err)
	}
	at, other := time.Now().Add(-30*24*time.Hour).Truncate(time.Millisecond), 1-kafkatest.Keyed("", 2, "all", "").Partition
	send := func() { a.Produce(dated(kafkatest.Record(a.in.Name(), other, "k", "v"), at)) }

	send()
	first := a.catchUp(g)
	retain("3600000")
	a.Fake.ApplyRetention()
	equal(t, "the old events that wait in the loop", a.kept(a.loop()) > 0, true)
	equal(t, "it has named the way", first.log.Has("give them a retention.ms"), true)

	reading.Store(true)
	p := a.start(g)
	p.caughtUp(a.loop())
	p.stop()
	equal(t, "the event's time", seen.all()[0].Equal(at), true)
	equal(t, "the retention", a.settingsOf(a.loop(), "retention.ms"), []string{"3600000"})

	reading.Store(false)
	send()
	a.catchUp(g)
	retain("1")
	eventually(t, "the loop has expired", func() bool { a.Fake.ApplyRetention(); return a.kept(a.loop()) == 0 })
	mentions(t, as[*goka.LostOffsetsError](t, a.start(g).result()), a.loop())
}

func TestMessagesThatExpireInTheLoopBeforeItsFirstCommitAreNotLostInSilence(t *testing.T) {
	a := withoutDeleteRecords(t, 1)
	a.Create(a.loop(), 1, "retention.ms=1")
	a.Produce(kafkatest.Record(a.loop(), 0, "all", "v")) // as from a sender, while the partition had no owner
	eventually(t, "the loop has expired", func() bool { a.Fake.ApplyRetention(); return a.kept(a.loop()) == 0 })
	p := a.start(a.rekeyedTo("all", count))
	eventually(t, "it ends or runs", func() bool { return p.ended() || len(p.in(goka.PartitionRunning)) > 0 })
	equal(t, "it has ended", p.ended(), true)
	mentions(t, as[*goka.LostOffsetsError](t, p.err), a.loop())
}

func TestThrottlingByAPolicyViolationIsAnOutage(t *testing.T) {
	t.Parallel()
	for mode, option := range modes {
		for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets} {
			t.Run(fmt.Sprint(mode, " ", key.Name()), func(t *testing.T) {
				a := newFaultyApp(t, 1)
				a.send(keys(10, 10)...)
				throttle := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.PolicyViolation, Count: 2})
				p := a.start(a.graph(count), option)
				p.until("it has been throttled", func() bool { return throttle.Hits() == 2 })
				p.caughtUp()
				a.wantTable(each(keys(10, 10), "1"))
			})
		}
	}
}

func TestAThrottledEmitterSendsAgainInOrder(t *testing.T) {
	a := newFaultyApp(t, 1)
	e := a.emitter()
	must(t, e.EmitSync(t.Context(), a.in.Message("k", "key-0")))
	throttle := a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.PolicyViolation, Count: 2})
	for _, value := range keys(100, 100)[1:] {
		must(t, e.Emit(t.Context(), a.in.Message("k", value), nil))
	}
	must(t, e.Flush(t.Context()))
	a.Fired(throttle, 2)
	equal(t, "the records", values(a.Read(a.in.Name())), keys(100, 100))
}

func TestALoginThatIsRefusedForTooManyConnectsIsAnOutage(t *testing.T) {
	t.Parallel()
	fake := kafkatest.StartFake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "service", "right"))
	a := appOn(t, kafkatest.Connect(t, fake.ListenAddrs(), kgo.SASL(plain.Auth{User: "service", Pass: "right"}.AsMechanism())), 1)
	a.send("k")
	var admitting atomic.Bool
	fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if admitting.Load() {
			return nil, nil, false
		}
		fake.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("[5e1f0c3a]: Too many connects")
		return response, nil, true
	})
	p := a.start(a.graph(count), goka.WithProperty("security.protocol", "sasl_plaintext"), goka.WithProperty("sasl.mechanism", "PLAIN"),
		goka.WithProperty("sasl.username", "service"), goka.WithProperty("sasl.password", "right"),
		goka.WithProperty("socket.timeout.ms", "1000")) // which ends the first request soon
	p.logged("trying again")
	p.logged("Too many connects")
	admitting.Store(true)
	p.caughtUp()
}
