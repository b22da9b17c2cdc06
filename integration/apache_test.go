package integration_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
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

// These tests are about what Apache Kafka does with its own defaults.

// creatingApp returns an app on brokers that create topics for producers. Like KRaft, kfake
// then says for a while that such a topic is unknown. setting is what it tells of that.
func creatingApp(t *testing.T, setting string) *app {
	t.Parallel()
	if os.Getenv("GOKA_BROKERS") != "" {
		a := appOn(t, kafkatest.New(t), 1)
		brokers, err := a.Admin.ListBrokers(t.Context())
		must(t, err)
		described, err := a.Admin.DescribeBrokerConfigs(t.Context(), brokers[0].NodeID)
		must(t, err)
		if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "auto.create.topics.enable" && c.MaybeValue() == setting }) {
			t.Skipf("needs brokers with auto.create.topics.enable=%s", setting)
		}
		return a
	}
	a := appOn(t, kafkatest.NewFake(t, kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": setting})), 1)
	var creating sync.WaitGroup
	t.Cleanup(creating.Wait)
	a.Fake.ControlKey(kmsg.Metadata.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if request := r.(*kmsg.MetadataRequest); request.AllowAutoTopicCreation && t.Context().Err() == nil {
			for _, topic := range request.Topics {
				if name := topic.Topic; name != nil {
					creating.Go(func() {
						time.Sleep(100 * time.Millisecond)                        // the controller's work
						_, _ = a.Admin.CreateTopic(t.Context(), 1, 1, nil, *name) // it may exist
					})
				}
			}
		}
		return nil, nil, false
	})
	return a
}

func TestMessagesArriveInTopicsThatTheBrokersCreateForThem(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"true", "untold"} {
		t.Run("emitter, "+setting, func(t *testing.T) {
			a := creatingApp(t, setting)
			out := goka.NewStream(a.Name("new"), codec.String())
			must(t, a.emitter().EmitSync(t.Context(), out.Message("k", "v")))
			equal(t, "the records", values(a.Read(out.Name())), []string{"v"})
		})
		t.Run("outputs, "+setting, func(t *testing.T) {
			a := creatingApp(t, setting)
			topics := map[string]string{}
			for _, key := range keys(5, 5) {
				topics[key] = a.Name("chosen-" + key)
			}
			declared := goka.NewStream(a.Name("declared"), codec.String())
			a.send(keys(5, 5)...)
			a.catchUp(a.graph(func(ctx *goka.Context[int64], _ string) error {
				ctx.Forward(declared)
				ctx.Forward(goka.NewStream(topics[ctx.Key()], codec.String()))
				return nil
			}).Output(declared).OutputPattern("chosen-.*").OnError(func(f goka.Failure) goka.Action {
				t.Errorf("a message is skipped: %v", f.Err)
				return goka.Skip()
			}))
			equal(t, "the declared output", len(a.Read(declared.Name())), 5)
			for _, topic := range topics {
				equal(t, topic, values(a.Read(topic)), []string{"v"})
			}
		})
	}
}

// They would have the brokers' settings, and take writes that are lost when they are replaced by proper ones.
func TestAProcessorNeverHasTheBrokersCreateItsDeletedTableOrLoop(t *testing.T) {
	t.Parallel()
	for name, topic := range map[string]func(*app) string{"table": func(a *app) string { return a.counts.Name() }, "loop": (*app).loop} {
		t.Run(name, func(t *testing.T) {
			a := creatingApp(t, "true")
			a.send("k")
			p := a.start(a.rekeyedTo("all", count), goka.WithOutageDeadline(3*time.Second), goka.WithShutdownTimeout(time.Second))
			p.until("both are written", func() bool { return len(p.in(goka.PartitionRunning)) > 0 && a.Table(a.counts.Name())["all"] == "1" })
			a.Delete(topic(a))
			a.send("k")
			mentions(t, p.result(), "WithOutageDeadline")
			topics, err := a.Admin.ListTopics(t.Context())
			must(t, err)
			equal(t, "it is back", topics.Has(topic(a)), false)
		})
	}
}

func TestTheBrokersCreateADeletedOutputAgain(t *testing.T) {
	t.Parallel()
	for mode, option := range modes {
		t.Run(mode, func(t *testing.T) {
			a := creatingApp(t, "true")
			out := a.stream("out", 1)
			p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
				ctx.Forward(out)
				return nil
			}).Output(out), option)
			a.send("before")
			p.caughtUp()
			id := func() kadm.TopicID {
				topics, err := a.Admin.ListTopics(t.Context())
				must(t, err)
				return topics[out.Name()].ID
			}
			former := id()
			_, err := a.Admin.DeleteTopic(t.Context(), out.Name())
			must(t, err)
			eventually(t, "it is gone, or back already", func() bool { return id() != former })
			a.send("after")
			p.caughtUp()
			equal(t, "the output has the later message", slices.ContainsFunc(a.Read(out.Name()), func(r *kgo.Record) bool { return string(r.Key) == "after" }), true)
		})
	}
}

func TestAMissingTopicIsNotAwaitedIfTheApplicationLetsNoBrokersCreateIt(t *testing.T) {
	a := creatingApp(t, "true")
	e := a.emitter(goka.WithProperty("allow.auto.create.topics", "false"))
	patient, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	defer cancel()
	mentions(t, e.EmitSync(patient, goka.NewStream(a.Name("new"), codec.String()).Message("k", "v")), "no such topic")
	must(t, patient.Err())
}

func TestAPurgedLoopFreesItsDisk(t *testing.T) {
	t.Parallel()
	for _, existing := range []bool{false, true} {
		t.Run(fmt.Sprint("existing=", existing), func(t *testing.T) {
			const segmentBytes, recordBytes = 50 << 20, 900_000
			a := newApp(t, 1)
			if existing {
				a.Create(a.loop(), 1)
			}
			p := a.start(a.rekeyedTo("all", count))
			p.runs(1)
			if a.Fake == nil && !existing { // kfake has no disk
				records := make([]*kgo.Record, segmentBytes/recordBytes+5)
				for i := range records {
					records[i] = kafkatest.Record(a.in.Name(), 0, "k", strings.Repeat("x", recordBytes))
				}
				a.Produce(records...)
				p.caughtUp()
				p.until("the loop's disk is freed", func() bool {
					dirs, err := a.Admin.DescribeAllLogDirs(t.Context(), kadm.TopicsSet{a.loop(): {0: {}}})
					must(t, err)
					var bytes int64
					dirs.Each(func(dir kadm.DescribedLogDir) { bytes = max(bytes, dir.Size()) })
					return bytes > 0 && bytes < segmentBytes/2
				})
			}
			equal(t, "the segments", a.settingsOf(a.loop(), "segment.bytes"), []string{fmt.Sprint(segmentBytes)})
		})
	}
}

// Apache Kafka answers DeleteRecords for a compacted topic with a policy violation.
func TestALoopThatWasCreatedWithCompactionIsChangedAtTheStart(t *testing.T) {
	a := newApp(t, 1)
	a.Create(a.loop(), 1, "cleanup.policy=compact")
	if a.Fake != nil {
		defer a.Fired(a.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteRecords}, Err: kerr.PolicyViolation, Count: -1}), 1)
	}
	a.start(a.rekeyedTo("all", count), goka.WithOutageDeadline(10*time.Second)).runs(1)
	equal(t, "the loop", a.settingsOf(a.loop(), "cleanup.policy"), []string{"delete"})
}

func TestADeployThatChangesTheGroupProtocolRollsOrSaysThatAllMustStop(t *testing.T) {
	t.Parallel()
	for _, protocols := range [][2]string{{"classic", "consumer"}, {"consumer", "classic"}} {
		for _, withTable := range []bool{true, false} {
			t.Run(fmt.Sprint(protocols[0], " to ", protocols[1], ", table=", withTable), func(t *testing.T) {
				a := newApp(t, 3)
				if a.Fake != nil && protocols[1] == "classic" {
					t.Skip("kfake lets no classic member into a KIP-848 group")
				}
				var seen list[int64]
				version := func(protocol string) *instance {
					option := goka.WithProperty("group.protocol", protocol)
					if !withTable {
						return start(a, a.noting(&seen, goka.Earliest), option)
					}
					return a.another(a.graph(func(ctx *goka.Context[int64], v string) error {
						seen.add(ctx.Offset())
						return count(ctx, v)
					}), option)
				}
				owns := func(p *instance) bool { return len(p.in(goka.PartitionRunning)) > 0 }
				first := version(protocols[0])
				first.runs(3)
				second := version(protocols[0]) // in this rebalance the assignor has data of its own
				second.until("it has a partition", func() bool { return owns(second) })

				updated := version(protocols[1])
				eventually(t, "the new version has a partition, or has ended", func() bool { return owns(updated) || updated.ended() })
				refused := updated.ended()
				if refused {
					mentions(t, updated.err, "group.protocol", "stop all instances of the old version")
				}
				a.send(keys(40, 40)...)
				first.caughtUp()
				first.stop()
				second.stop()
				if refused {
					updated = version(protocols[1])
				}
				a.send(keys(40, 40)...)
				updated.caughtUp()
				equal(t, "all are handled", len(seen.all()) >= 80, true) // the brokers refuse a commit while they convert the group
				if withTable {
					a.wantTable(each(keys(40, 40), "2"))
				}
			})
		}
	}
}
