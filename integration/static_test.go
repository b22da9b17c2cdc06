package integration_test

import (
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

// A static member that comes back within its session is given its former assignment, whatever it subscribes to.

// static starts a graph without a table, which notes the values that it reads.
func (a *app) static(id string, seen *list[string], inputs ...goka.Stream[string]) *instance {
	g := goka.Stateless(a.group)
	for _, in := range inputs {
		g.Input(goka.On(in, func(_ *goka.Context[goka.None], value string) error {
			seen.add(value)
			return nil
		}).StartAt(goka.Earliest))
	}
	// The session outlasts the test's patience, so that its end cannot help.
	return start(a, g, goka.WithProperty("group.instance.id", id), goka.WithProperty("session.timeout.ms", "120000"))
}

func TestAStaticMemberRestartsWithAnInputFewer(t *testing.T) {
	a := newApp(t, 1)
	dropped := a.stream("dropped", 1)
	var seen list[string]
	first := a.static("one", &seen, a.in, dropped)
	must(t, first.WaitReady(t.Context()))
	first.stop()
	a.Produce(kafkatest.Record(dropped.Name(), 0, "k", "dropped"), kafkatest.Record(a.in.Name(), 0, "k", "kept"))
	second := a.static("one", &seen, a.in)
	second.caughtUp()
	second.stop()
	equal(t, "what was read", seen.all(), []string{"kept"})
}

func TestAnInputThatAStaticMemberDropsGoesToOneThatStillReadsIt(t *testing.T) {
	a := newApp(t, 1)
	dropped := a.stream("dropped", 4)
	var byOld, byNew list[string]
	first, old := a.static("one", &byNew, a.in, dropped), a.static("two", &byOld, a.in, dropped)
	first.until("both have partitions", func() bool {
		groups, err := a.Admin.DescribeGroups(t.Context(), a.group)
		partitions := 0
		groups.AssignedPartitions().Each(func(string, int32) { partitions++ })
		return err == nil && partitions == 5 && len(first.states.all()) > 0 && len(old.states.all()) > 0
	})
	first.stop()
	for number := range int32(4) {
		a.Produce(kafkatest.Record(dropped.Name(), number, "k", "v"))
	}
	a.static("one", &byNew, a.in).until("the other member has read all partitions", byOld.has(4))
}

func TestAStaticMemberRestartsWithMoreToRead(t *testing.T) {
	t.Parallel()
	for _, more := range []string{"an input", "a partition"} {
		t.Run(more, func(t *testing.T) {
			a := newApp(t, 1)
			var seen list[string]
			inputs := []goka.Stream[string]{a.in}
			first := a.static("one", &seen, inputs...)
			must(t, first.WaitReady(t.Context()))
			first.stop()
			if more == "an input" {
				inputs = append(inputs, a.stream("added", 2))
			} else {
				a.Grow(a.in.Name(), 2)
			}
			a.Produce(kafkatest.Record(a.in.Name(), 0, "k", "old"), kafkatest.Record(inputs[len(inputs)-1].Name(), 1, "k", "new"))
			second := a.static("one", &seen, inputs...)
			second.caughtUp(inputs[len(inputs)-1].Name())
			second.stop()
			equal(t, "the messages that were read", len(seen.all()), 2)
		})
	}
}
