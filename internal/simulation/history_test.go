package simulation

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// TestHistories plays the scripts in testdata, on one partition of a graph that counts
// each key's messages and emits the count. The flag -rewrite updates what they expect.
func TestHistories(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var story strings.Builder
		s := newScript(t, &story)
		datadriven.RunTest(t, path, func(t *testing.T, step *datadriven.TestData) string {
			story.Reset()
			s.do(t, step.Cmd, strings.Fields(step.Input))
			s.world.run(100 * time.Millisecond)
			must(t, s.world.violation)
			return story.String()
		})
	})
}

type script struct {
	world    *world
	group    *group
	machines map[string]*machine
}

func newScript(t *testing.T, story *strings.Builder) *script {
	t.Helper()
	w := newWorld(0, story)
	w.steady = true
	counts := graph.NewStream("out", codec.String())
	count := func(ctx *textContext, _ string) error {
		w.tell("%s handles offset %d", w.current.process.name, ctx.Offset())
		ctx.SetValue(ctx.Value() + "I")
		ctx.Emit(counts.Message(ctx.Key(), ctx.Value()))
		return nil
	}
	p, err := topology.Of(graph.Define("count", graph.NewTable("table", codec.String())).
		Input(graph.On(graph.NewStream("in", codec.String()), count)).Output(counts))
	must(t, err)
	return &script{world: w, group: w.deploy(p, 1), machines: map[string]*machine{}}
}

func (s *script) do(t *testing.T, command string, words []string) {
	t.Helper()
	w := s.world
	process := func() *process { return s.machines[words[0]].process }
	switch command {
	case "exactly-once":
		s.group.exactlyOnce = true
	case "start":
		s.machines[words[0]] = s.group.addMachine(words[0])
		s.machines[words[0]].boot()
		w.run(heartbeatInterval)
	case "send":
		for _, key := range words {
			w.topics["in"][0].append(record.Record{Key: []byte(key), Value: []byte("click")})
		}
	case "hold": // an instance's writes to a topic, from the first with a key on
		process().linkTo(w.topics[words[1]][0]).heldAt = words[2]
	case "release":
		for _, l := range process().links {
			l.heldAt = ""
			l.send()
		}
	case "crash":
		process().crash()
	case "freeze":
		process().freeze()
	case "thaw":
		process().thaw()
	case "move":
		s.group.move(0)
		w.run(2 * heartbeatInterval)
	case "wait":
		w.run(3 * time.Second)
	case "table":
		w.tell("%s", strings.TrimPrefix(fmt.Sprint(w.topics["table"][0].table.values), "map"))
	default:
		t.Fatalf("there is no command %q", command)
	}
}
