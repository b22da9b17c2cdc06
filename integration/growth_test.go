package integration_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

func TestAPartitionThatWasAddedDuringAStopIsReadFromItsStart(t *testing.T) {
	a := newApp(t, 1)
	var handled list[string]
	g := func() *goka.Graph[goka.None] {
		return goka.Stateless(a.group).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], _ string) error {
			handled.add(ctx.Key())
			return nil
		}).StartAt(goka.Latest))
	}
	a.send("old")
	p := start(a, g())
	p.caughtUp()
	p.stop()
	a.Grow(a.in.Name(), 2)
	a.Produce(kafkatest.Record(a.in.Name(), 1, "new", ""))
	start(a, g()).caughtUp()
	equal(t, "the messages", handled.all(), []string{"new"})
}

func TestTheCopyOfADroppedLookupIsRemoved(t *testing.T) {
	a := newApp(t, 1)
	table := func(base string) goka.Table[string] {
		return goka.NewTable(a.Create(a.Name(base), 1, "cleanup.policy=compact"), codec.String())
	}
	dropped, kept := table("dropped"), table("kept")
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(a.dir, name))
		return err == nil
	}
	p := a.start(a.graph(count).Lookup(dropped, kept))
	p.runs(1)
	p.stop()
	foreign := "other@@" + dropped.Name()
	must(t, os.Mkdir(filepath.Join(a.dir, foreign), 0o700))
	equal(t, "whether there is a copy", exists(a.group+"@@"+dropped.Name()), true)

	p = a.start(a.graph(count).Lookup(kept), goka.WithCleanupDelay(time.Millisecond))
	p.until("the copy is removed", func() bool { return !exists(a.group + "@@" + dropped.Name()) })
	p.stop()
	equal(t, "whether the others remain", exists(a.group+"@@"+kept.Name()) && exists(foreign) && exists(a.counts.Name()), true)
}
