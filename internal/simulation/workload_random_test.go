package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goka/goka/internal/record"
)

// In the random workload, an app is drawn from all operators of package flow. Its outputs must be
// those of a batch computation over its inputs. The files that begin with random_ draw both.
type randomApp struct {
	*drawing
}

func newRandomApp(w *world) workload { return startRandomApp(w, design{seed: w.random.Uint64()}) }

func startRandomApp(w *world, first design) workload {
	d := drawApp(w, first)
	w.tell("the app has %d partitions, but for %v:\n%s", d.partitions, d.stagePartitions, strings.Join(d.lines, "\n"))
	for _, s := range d.sources {
		w.createTopic(s.topic, s.partitions)
	}
	for stage, partitions := range d.stagePartitions {
		w.createTopic(appName+"."+stage+".table", partitions)
	}
	g := w.deployApp(d.app, d.partitions, func(g *group) {
		g.maxRecordBytes = d.maxRecordBytes
		planDeploys(g, first)
	})
	for _, r := range d.relays {
		w.deployApp(r.app, r.partitions)
	}
	for _, l := range g.changelogs() {
		l.onAppend = l.checkHome
	}
	for _, o := range d.outputs {
		for _, l := range w.topics[o.topic] {
			l.onAppend = func(r record.Record) { w.must(o.take(r)) }
		}
	}
	produce(w, d.sources)
	return randomApp{d}
}

// checkHome requires a row to be where a view would look for it.
func (l *log) checkHome(r record.Record) {
	if stamp, _ := record.ParseStamp(record.FindStamp(r.Headers)); !stamp.Claim && !stamp.Entry {
		l.world.require(l.world.home(l.topic, string(r.Key)) == l, "key %s is in partition %d of %s", r.Key, l.partition, l.topic)
	}
}

func (a randomApp) missing() error {
	for _, o := range a.outputs {
		if err := o.missing(); err != nil {
			return err
		}
	}
	return nil
}

// An output holds a topic's records against a batch, as they arrive.
type output struct {
	batch
	topic   string
	awaited []event
	rows    rowSet // nil for a stream
}

func newOutput(topic string, b batch, isTable bool) *output {
	o := &output{batch: b, topic: topic, awaited: slices.Clone(b.events)}
	if isTable {
		o.rows, o.awaited = rowSet{}, nil
		if b.ordered {
			o.awaited = b.filter(rowSet{}.apply).events
		}
	}
	return o
}

func (o *output) take(r record.Record) error {
	got := event{key: string(r.Key), at: r.Timestamp.Sub(dayBefore), deleted: r.Value == nil}
	if !got.deleted {
		n, err := strconv.ParseUint(strings.TrimLeft(string(r.Value), "#$"), 10, 32)
		if got.n = uint32(n); err != nil {
			return fmt.Errorf("%s: %w", o.topic, err)
		}
	}
	if o.rows != nil && (!o.rows.apply(got) || !o.ordered) {
		return nil
	}
	hasKey := func(e event) bool { return e.key == got.key }
	i := slices.IndexFunc(o.awaited, func(e event) bool {
		return hasKey(e) && e.deleted == got.deleted && (e.n == got.n || e.deleted) && (e.at == got.at || !o.timed)
	})
	if i < 0 || o.ordered && i != slices.IndexFunc(o.awaited, hasKey) {
		return fmt.Errorf("%s gets %v, while it awaits %.300s", o.topic, got, fmt.Sprint(batch{events: o.awaited}.filter(hasKey).events))
	}
	o.awaited = slices.Delete(o.awaited, i, i+1)
	return nil
}

func (o *output) missing() error {
	if len(o.awaited) > 0 {
		return fmt.Errorf("%s lacks %d of its %d events, such as %v", o.topic, len(o.awaited), len(o.events), o.awaited[0])
	}
	if o.rows != nil && !maps.Equal(o.rows, o.finalRows()) {
		return fmt.Errorf("%s has the rows %v, and should have %v", o.topic, o.rows, o.finalRows())
	}
	return nil
}

func (e event) String() string {
	if e.deleted {
		return fmt.Sprintf("%s deleted at %s", e.key, e.at)
	}
	return fmt.Sprintf("%s=%d at %s", e.key, e.n, e.at)
}

func TestTheSeedsDrawEveryOperator(t *testing.T) {
	drawn := map[string]int{}
	for seed := uint64(1); seed <= *seeds; seed++ {
		if app, ok := newWorld(seed, nil).start(seed).(randomApp); ok {
			for _, name := range app.drawn {
				drawn[name]++
			}
		}
	}
	t.Logf("%d seeds draw these operators: %v", *seeds, drawn)
	for _, o := range slices.Concat(streamOperators, tableOperators, chainOperators) {
		if drawn[o.name] == 0 {
			t.Errorf("no seed has results of the operator %q", o.name)
		}
	}
}
