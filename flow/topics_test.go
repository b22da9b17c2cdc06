package flow_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

// alert has an app look at its topics ten times a second.
func alert(app *flow.App) *flow.App { return app.IdleTimeout(200 * time.Millisecond) }

func TestStagesWhoseTopicsKafkaTakesForOneAreRefused(t *testing.T) {
	app := flow.NewApp("shop")
	rows := flow.FromTable(app, regions)
	keep := func(n int64, _ string) int64 { return n }
	flow.Regroup("totals", rows, byValue, keep, keep, codec.Int64())
	rows.Store("totals_rows")
	_, err := flow.NewProcessor([]string{"127.0.0.1:1"}, app)
	failsWith(t, err, "shop.totals.rows.", "shop.totals_rows.", "rename a stage")
}

func TestASourceGrowsUnderTwoBusyInstances(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 2)
	var first, second share
	instances := []*instance{s.start(alert(s.chain(in, 2)), classic, first.follow()).ready(), s.start(alert(s.chain(in, 2)), classic, second.follow())}
	instances[0].until("both run", func() bool { return first.of(in.Name()) == 1 && second.of(in.Name()) == 1 })

	stop := s.Load(in.Name(), 2)
	instances[0].until("they are busy", func() bool { return s.Committed(s.name, in.Name())[0] > 0 })
	s.Grow(in.Name(), 5)
	stopWider := s.Load(in.Name(), 5)
	for _, p := range instances {
		p.until("it has noticed", func() bool { return p.log.Has("has grown to 5 partitions") })
	}
	instances[0].until("a new partition is read", func() bool { return s.Committed(s.name, in.Name())[4] > 0 })
	stop()
	stopWider()
	instances[0].caughtUp()
	instances[1].ready()
	equal(t, "the counts", s.Table(s.tableOf(1)), s.Counts(in.Name()))
	equal(t, "the stages' partitions", len(s.Ends(s.tableOf(1))), 2)
}

func TestAStageKeepsThePartitionsOfATableThatWasMadeForIt(t *testing.T) {
	for _, partitions := range []int32{1, 5} {
		for _, stagesBefore := range []int{0, 1} {
			t.Run(fmt.Sprintf("%d partitions after %d stages", partitions, stagesBefore), func(t *testing.T) {
				s := newSite(t)
				in := s.stream("in", 3)
				if stagesBefore > 0 {
					s.start(s.chain(in, stagesBefore)).ready().stop()
				}
				s.Create(s.tableOf(1), partitions, "cleanup.policy=compact")
				for round := range 2 {
					s.sendToKeys(in, 20)
					p := s.start(s.chain(in, 3)).ready()
					p.until("all is written", func() bool { return len(s.Read(s.Name("out"))) >= 20*(round+1) })
					p.stop()
					for stage := range 3 {
						s.hasCounted(stage, 20, round+1)
					}
				}
				for _, r := range s.Read(s.tableOf(1)) {
					if key := string(r.Key); strings.HasPrefix(key, "key-") {
						equal(t, "the partition of "+key, r.Partition, kafkatest.Keyed(r.Topic, partitions, key, "").Partition)
					}
				}
			})
		}
	}
}

func TestAChainedStageWhoseTableIsDeletedNeverStartsEmpty(t *testing.T) {
	for _, running := range []bool{false, true} {
		for _, recreated := range []bool{false, true} {
			t.Run(fmt.Sprint("running=", running, ",recreated=", recreated), func(t *testing.T) {
				s := newSite(t)
				in := s.stream("in", 2)
				s.sendToKeys(in, 4)
				p := s.start(alert(s.chain(in, 2)), goka.WithOutageDeadline(3*time.Second), goka.WithShutdownTimeout(time.Second)).caughtUp()
				if !running {
					p.stop()
				}
				s.Delete(s.tableOf(1))
				if recreated {
					s.Create(s.tableOf(1), 2, "cleanup.policy=compact")
				}
				if running {
					kafkatest.Eventually(t, "it stops", p.hasEnded)
					failsWith(t, p.err, s.tableOf(1))
				}
				s.start(s.chain(in, 2)).isRefused(s.tableOf(1), "keys would miss their state")
			})
		}
	}
}

func (in *instance) hasEnded() bool {
	select {
	case <-in.ended:
		return true
	default:
		return false
	}
}

func TestAFormerInboxMayBeDeletedWhileTheAppRuns(t *testing.T) {
	s := newSite(t)
	in, before := s.stream("in", 2), flow.NewApp(s.name)
	countInStages(flow.From(before, in), 2, rekeyed).To(s.outputOfChain())
	s.sendToKeys(in, 6)
	s.start(before).caughtUp().stop()

	p := s.start(alert(s.chain(in, 2))).caughtUp()
	s.Delete(s.name + ".stage-1.in")
	p.until("it has noticed", func() bool { return p.log.Has("former inbox") })
	s.sendToKeys(in, 6)
	p.caughtUp().stop()
	s.hasCounted(1, 6, 2)
}

func TestEventsKeepTheirOrderWhenAKeyByComesAndGoes(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 2)
	const keys, events = 6, 20
	concat := func(all, event string) string { return all + event + " " }
	version := func(steps func(*flow.Stream[string]) *flow.Stream[string], add func(all, event string) string) *instance {
		app := flow.NewApp(s.name)
		flow.Aggregate("trail", steps(flow.From(app, in).ToTable("latest").Updates()), add, codec.String())
		return s.start(app)
	}
	trail := ""
	send := func() {
		var records []*kgo.Record
		for range events {
			event := fmt.Sprint(strings.Count(trail, " "))
			trail = concat(trail, event)
			for key := range keys {
				records = append(records, kafkatest.Keyed(in.Name(), 2, fmt.Sprint(key), event))
			}
		}
		s.Produce(records...)
	}
	replace := func(old, next *instance) *instance {
		next.until("it waits", func() bool { return next.log.Has("by other ways") })
		send()
		old.stop()
		send()
		return next.caughtUp()
	}

	send()
	p := version(asTheyAre, concat).caughtUp()
	p = replace(p, version(rekeyed, concat))
	p = replace(p, version(asTheyAre, concat))
	p.stop()

	// A version whose last stage fails leaves a backlog in the inbox.
	send()
	<-version(rekeyed, func(string, string) string { panic("a bug") }).ended
	committed := s.Committed(s.name, s.name+".trail.in")
	waits := func(r *kgo.Record) bool { return r.Offset >= committed[r.Partition] }
	equal(t, "the inbox has a backlog", slices.ContainsFunc(s.Read(s.name+".trail.in"), waits), true)
	send()
	p = version(asTheyAre, concat).caughtUp()
	p.until("the inbox is drained", func() bool { return s.Lag(s.name, s.name+".trail.in") == 0 })
	equal(t, "the trails", slices.Collect(maps.Values(s.Table(s.name+".trail.table"))), slices.Repeat([]string{trail}, keys))
}
