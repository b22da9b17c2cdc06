package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/window"
)

// A windowDeploy runs versions of a graph with windows, and notes what becomes of the key "k".
type windowDeploy struct {
	*app
	began time.Time
	notes list[string]
}

func newWindowDeploy(t *testing.T) *windowDeploy {
	return &windowDeploy{app: newApp(t, 1), began: time.Now().Add(-3 * time.Hour).Truncate(time.Hour)}
}

func (d *windowDeploy) sendAt(key string, after time.Duration) {
	d.Produce(dated(kafkatest.Record(d.in.Name(), 0, key, "v"), d.began.Add(after)))
}

// run stops once all input is handled, and there are that many notes.
func (d *windowDeploy) run(windows window.Windows, grace time.Duration, notes int) {
	note := func(e goka.Event, text string) error {
		if e.Key() == "k" {
			d.notes.add(text)
		}
		return nil
	}
	spec := window.Count[string](windows, grace)
	spec.OnClose = func(e goka.Event, r window.Result[int64]) error { return note(e, fmt.Sprint("final ", r.Value)) }
	spec.OnLate = func(e goka.Event, _ string) error { return note(e, "late") }
	counts, err := window.NewAggregator(spec)
	must(d.t, err)
	p := start(d.app, goka.Define(d.group, goka.NewTable(d.counts.Name(), window.Codec(codec.Int64()))).
		Input(goka.On(d.in, counts.OnMessage)).OnTimer(counts.OnTimer), goka.WithStateDir(d.dir))
	p.caughtUp()
	p.until("the key's notes are in", d.notes.has(notes))
	p.stop()
}

func (d *windowDeploy) commit() kadm.Offset {
	found, err := d.Admin.FetchOffsets(d.t.Context(), d.group)
	must(d.t, err)
	commit, _ := found.Lookup(d.in.Name(), 0)
	return commit.Offset
}

func (d *windowDeploy) setCommit(commit kadm.Offset) {
	var offsets kadm.Offsets
	offsets.Add(commit)
	must(d.t, d.Admin.CommitAllOffsets(d.t.Context(), d.group, offsets))
}

func TestAWindowThatClosedJustBeforeACrashStaysClosedUnderMoreGrace(t *testing.T) {
	d := newWindowDeploy(t)
	for range 3 {
		d.sendAt("k", time.Second)
	}
	d.run(window.Tumbling(time.Minute), 0, 0)
	beforeCrash := d.commit()
	d.sendAt("other", 70*time.Second)
	d.run(window.Tumbling(time.Minute), 0, 1)
	d.setCommit(beforeCrash) // the changelog is now ahead of the commit

	d.sendAt("k", 2*time.Second)
	d.sendAt("other", time.Hour)
	d.run(window.Tumbling(time.Minute), time.Minute, 2)
	equal(t, "notes", d.notes.all(), []string{"final 3", "late"})
}

func TestASessionThatAnEarlierReleaseClosedIsNotOverlapped(t *testing.T) {
	d := newWindowDeploy(t)
	d.sendAt("other", 70*time.Second)
	d.run(window.Sessions(time.Minute), 0, 0)
	// That release stores no rule, and would have left nothing of a session of the key that ended at 60 s.
	commit := d.commit()
	m, _, err := record.ParseMetadata(commit.Metadata)
	must(t, err)
	commit.Metadata = record.Metadata{Offset: m.Offset, TopicID: m.TopicID, Lineage: m.Lineage, Epoch: m.Epoch, Watermark: m.Watermark, EventTime: m.EventTime,
		Tail: m.Tail, TableID: m.TableID, Partitions: m.Partitions}.Encode()
	d.setCommit(commit)

	d.sendAt("k", 50*time.Second)
	d.sendAt("k", 70*time.Second)
	d.sendAt("other", time.Hour)
	d.run(window.Sessions(time.Minute), 0, 2)
	equal(t, "notes", d.notes.all(), []string{"late", "final 1"})
}
