package upgrade_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

var recordTo = flag.String("record", "", "record what this release stores for an app, in new files under testdata that begin with this `name`")

// A layout gives the partition counts of a recording.
type layout struct {
	clicksAtFirst int32
	sources       map[string]int32
	tables        map[string]int32 // by stage, for those that are created before the app starts
}

var layouts = map[string]layout{
	"even": {3, map[string]int32{clicks.Name(): 3, views.Name(): 3, profiles.Name(): 3, orders.Name(): 3}, nil},
	"uneven": {
		2, map[string]int32{clicks.Name(): 3, views.Name(): 2, profiles.Name(): 3, orders.Name(): 1},
		map[string]int32{"stored": 4, "aliased": 2, "counted": 2, "coarse": 2, "totals": 1},
	},
}

// TestRecordAnApp runs an app as a process of its own, stops its inboxes one after another, and kills it.
// To record a release that lacks this folder, copy the folder into its source.
func TestRecordAnApp(t *testing.T) {
	if *recordTo == "" {
		t.Skip("needs -record")
	}
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &recorder{site: site{kafkatest.NewFake(t), t}, dir: t.TempDir()}
			r.deploy(l)
			r.playRound()
			r.playRound()
			r.playRound()
			r.stop()
			saved := r.capture()

			r.start("second")
			r.playRound() // the stores are now behind their changelogs
			r.fillInboxes()
			r.killInATransaction()
			r.keepTombstones()
			last := r.capture()
			last.Rounds = r.rounds
			for topic, earlier := range saved.Topics {
				for _, row := range earlier.visible() {
					if isTable(topic) {
						last.Topics[topic].Partitions[row.Partition].Saved = row.Offset
					}
				}
			}
			r.save(last, r.dir, filepath.Join("testdata", *recordTo+"-"+name+".zip"))
			wantWorkInFlight(t, last)
		})
	}
}

// program is the process that is recorded. Its arguments are the version, the broker and the state directory.
func program() {
	app, _, _ := firstVersion()
	if os.Args[1] == "second" {
		app = secondVersion()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	p, err := flow.NewProcessor(os.Args[2:3], app, goka.WithStateDir(os.Args[3]), goka.WithCommitInterval(100*time.Millisecond))
	if err == nil {
		err = p.Run(ctx)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

type recorder struct {
	site
	dir     string
	process *kafkatest.Process
	rounds  int
	blocked map[string]*kfake.FaultHandle // the inboxes that cannot be fetched
}

func (r *recorder) start(version string) {
	r.process = kafkatest.Program(r.t, version, r.Brokers[0], filepath.Join(r.dir, "state")).Launch()
}

func (r *recorder) stop() {
	if code := r.process.Signal(os.Interrupt); code != 0 {
		r.t.Fatal("the app ended with code ", code)
	}
}

// deploy runs the first version, and starts the second.
func (r *recorder) deploy(l layout) {
	const keep = "retention.ms=-1"
	r.Create(clicks.Name(), l.clicksAtFirst, keep)
	r.send(prologue, newYear)
	r.start("first")
	r.settle()
	r.stop()
	if count := l.sources[clicks.Name()]; count > l.clicksAtFirst {
		r.Grow(clicks.Name(), count)
	}
	r.Create(views.Name(), l.sources[views.Name()], keep)
	r.Create(profiles.Name(), l.sources[profiles.Name()], keep)
	r.Create(orders.Name(), l.sources[orders.Name()], keep)
	for _, topic := range outputs {
		r.Create(topic, 1, keep)
	}
	for stage, count := range l.tables {
		r.Create(tableOf(stage), count, "cleanup.policy=compact")
	}
	r.start("second")
}

func (r *recorder) playRound() {
	r.sendRound(r.rounds)
	r.rounds++
	r.settle()
}

// settle waits until the app has handled all that it can fetch. Lags are read one by one, so it looks until nothing has been written meanwhile.
func (r *recorder) settle() {
	r.process.Until("the app is at rest", func() bool {
		inputs := slices.DeleteFunc(slices.Sorted(maps.Keys(r.topicIDs())), func(topic string) bool {
			return isTable(topic) || slices.Contains(outputs, topic) || r.blocked[topic] != nil
		})
		ends := func() string {
			listed, err := r.Admin.ListEndOffsets(r.t.Context(), inputs...)
			must(r.t, err)
			return fmt.Sprint(listed)
		}
		earlier := ends()
		return r.Lag(group, inputs...) == 0 && ends() == earlier
	})
}

// fillInboxes blocks each inbox once all that it feeds are blocked, and sends some rounds after each step. So each
// stage is behind the one before it, and a message that overtook an inbox would change a result.
func (r *recorder) fillInboxes() {
	feeds := map[string][]string{}
	for _, c := range r.commits() {
		var metadata struct{ Stage struct{ Feeds string } }
		_, body, _ := strings.Cut(c.Metadata, " ")
		must(r.t, json.Unmarshal([]byte(body), &metadata))
		if isInbox(c.Topic) {
			feeds[c.Topic] = strings.Fields(metadata.Stage.Feeds)
		}
	}
	r.blocked = map[string]*kfake.FaultHandle{}
	for len(r.blocked) < len(feeds) {
		var next []string
		for inbox, fed := range feeds {
			if r.blocked[inbox] == nil && !slices.ContainsFunc(fed, func(later string) bool { return r.blocked[later] == nil }) {
				next = append(next, inbox)
			}
		}
		if len(next) == 0 {
			r.t.Fatal("the inboxes feed each other in a circle:", feeds)
		}
		for _, inbox := range next {
			r.blocked[inbox] = r.FailFetches(inbox, kerr.OffsetNotAvailable)
		}
		for _, inbox := range next {
			r.Fired(r.blocked[inbox], 1)
		}
		r.playRound()
		r.playRound()
		// Results of timers follow the watermark, which trails.
		r.process.Until(fmt.Sprint(next, " have messages"), func() bool {
			return !slices.ContainsFunc(next, func(inbox string) bool { return r.Lag(group, inbox) == 0 })
		})
		r.settle()
	}
}

// killInATransaction leaves a round unread, and records that were written for it and never committed.
func (r *recorder) killInATransaction() {
	stall := r.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.AddOffsetsToTxn}, Err: kerr.CoordinatorLoadInProgress, Count: -1})
	earlier := r.Ends(group + ".latest.in")
	r.sendRound(r.rounds)
	r.rounds++
	r.Fired(stall, 1)
	r.process.Until("the open transaction has records", func() bool { return !maps.Equal(r.Ends(group+".latest.in"), earlier) })
	r.process.Signal(os.Kill)
	for _, fault := range r.blocked {
		fault.Remove()
	}
}

// keepTombstones lets a store that is behind be used however old the recording gets.
func (r *recorder) keepTombstones() {
	const century = 100 * 365 * 24 * time.Hour
	tables := slices.DeleteFunc(slices.Collect(maps.Keys(r.topicIDs())), func(topic string) bool { return !isTable(topic) })
	_, err := r.Admin.AlterTopicConfigs(r.t.Context(), []kadm.AlterConfig{{Name: "delete.retention.ms", Value: new(fmt.Sprint(century.Milliseconds()))}}, tables...)
	must(r.t, err)
}
