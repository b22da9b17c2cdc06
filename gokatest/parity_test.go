package gokatest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

// A stage has the topics that all scenarios choose from.
type stage struct {
	group          string
	in, out, loop  goka.Stream[string]
	dead           goka.Stream[[]byte]
	state, profile goka.Table[string]
}

type ctx = goka.Context[string]

func appendTo(c *ctx, v string) error {
	c.SetValue(c.Value() + v)
	return nil
}

// Each scenario is sent these profiles, and then these messages.
var (
	profiles = map[string]string{"a": "Ann", "b": "Bob"}
	script   = [][2]string{{"a", "b"}, {"b", "a"}, {"a", "b"}, {"c", "bad"}, {"a", "c"}}
)

var scenarios = map[string]struct {
	define func(stage, *goka.Graph[string])
	table  map[string]string
	output []string // sorted; dead letters start with "!"
}{
	"join": {func(s stage, g *goka.Graph[string]) {
		g.Join(s.profile).Input(goka.On(s.in, func(c *ctx, _ string) error {
			name, _ := s.profile.Join(c)
			return appendTo(c, name)
		}))
	}, map[string]string{"a": "AnnAnnAnn", "b": "Bob", "c": ""}, nil},

	"lookup": {func(s stage, g *goka.Graph[string]) {
		g.Lookup(s.profile).Input(goka.On(s.in, func(c *ctx, v string) error {
			if name, found := s.profile.Lookup(c, v); found {
				c.SetValue(c.Value() + name)
			}
			return nil
		}))
	}, map[string]string{"a": "BobBob", "b": "Ann"}, nil},

	"loop": {func(s stage, g *goka.Graph[string]) {
		g.Loop(goka.On(s.loop, appendTo)).Input(goka.On(s.in, func(c *ctx, v string) error {
			c.Emit(s.loop.Message(v, c.Key()))
			return nil
		}))
	}, map[string]string{"a": "b", "b": "aa", "bad": "c", "c": "a"}, nil},

	"rekey": {func(s stage, g *goka.Graph[string]) {
		g.Input(goka.On(s.in, appendTo).Rekey(func(key, _ string) string { return strings.ToUpper(key) }))
	}, map[string]string{"A": "bbc", "B": "a", "C": "bad"}, nil},

	"dedup and a pattern": {func(s stage, g *goka.Graph[string]) {
		g.OutputPattern("out-.*").Input(goka.On(s.in, func(c *ctx, v string) error {
			c.Emit(s.out.Message(c.Key(), v))
			return appendTo(c, v)
		}).DedupBy(time.Hour, func(v string) string { return v }))
	}, map[string]string{"a": "bc", "b": "a", "c": "bad"}, []string{"a", "b", "bad", "c"}},

	"calls and dead letters": {func(s stage, g *goka.Graph[string]) {
		call := func(_ context.Context, _, v string) (string, error) {
			if v == "bad" {
				return "", errors.New("refused")
			}
			return strings.ToUpper(v), nil
		}
		g.Output(s.dead).Input(goka.OnAsync(s.in, 4, call, func(c *ctx, _, result string) error { return appendTo(c, result) }))
		g.OnError(func(f goka.Failure) goka.Action {
			if f.Attempt < 3 {
				return goka.Retry(time.Millisecond)
			}
			return goka.DeadLetter(s.dead)
		})
	}, map[string]string{"a": "BBC", "b": "A"}, []string{"!bad"}},
}

func TestScenariosAgreeInMemoryAndOnABroker(t *testing.T) {
	t.Parallel()
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.New(t)
			s := stage{
				group: c.Name("group"), in: goka.NewStream(c.Create(c.Name("in"), 3), codec.String()),
				out: goka.NewStream(c.Create(c.Name("out"), 3), codec.String()), dead: goka.NewStream(c.Create(c.Name("dead"), 3), codec.Bytes()),
				state: goka.NewTable(c.Name("state"), codec.String()), profile: goka.NewTable(c.Create(c.Name("profile"), 3), codec.String()),
			}
			s.loop = goka.NewLoop(s.group, codec.String())
			c.Create(c.Own(s.loop.Name()), 3)
			g := goka.Define(s.group, s.state)
			scenario.define(s, g)
			var messages []goka.Message
			for _, key := range slices.Sorted(maps.Keys(profiles)) {
				messages = append(messages, s.profile.Message(key, profiles[key]))
			}
			for _, m := range script {
				messages = append(messages, s.in.Message(m[0], m[1]))
			}
			for where, run := range map[string]func() (map[string]string, []string){
				"in memory":   func() (map[string]string, []string) { return inMemory(t, s, g, messages) },
				"on a broker": func() (map[string]string, []string) { return onBroker(t, c, s, g, messages) },
			} {
				table, output := run()
				slices.Sort(output)
				equal(t, []any{where, table, output}, []any{where, scenario.table, scenario.output})
			}
		})
	}
}

func inMemory(t *testing.T, s stage, g *goka.Graph[string], messages []goka.Message) (table map[string]string, output []string) {
	tt := gokatest.New(t, gokatest.WithPartitions(3))
	gokatest.Start(tt, g)
	tt.Send(messages...)
	for _, r := range gokatest.Records(tt, s.out) {
		output = append(output, r.Value)
	}
	for _, r := range gokatest.Records(tt, s.dead) {
		output = append(output, "!"+string(r.Value))
	}
	return gokatest.Values(tt, s.state), output
}

func onBroker(t *testing.T, c *kafkatest.Cluster, s stage, g *goka.Graph[string], messages []goka.Message) (table map[string]string, output []string) {
	quiet := goka.WithLogger(slog.New(slog.DiscardHandler))
	emitter, err := goka.NewEmitter(c.Brokers, quiet)
	kafkatest.Must(t, err)
	for _, m := range messages {
		kafkatest.Must(t, emitter.Emit(t.Context(), m, nil))
	}
	p, err := goka.NewProcessor(c.Brokers, g, quiet, goka.WithStateDir(t.TempDir()), goka.WithCommitInterval(20*time.Millisecond))
	kafkatest.Must(t, err, emitter.Close(t.Context()))
	running, stop := context.WithCancel(t.Context())
	defer stop()
	result := make(chan error, 1)
	go func() { result <- p.Run(running) }()
	kafkatest.Eventually(t, "all is committed", func() bool { return len(result) > 0 || c.Lag(s.group, s.in.Name(), s.loop.Name()) == 0 })
	stop()
	kafkatest.Must(t, <-result)
	for prefix, topic := range map[string]string{"": s.out.Name(), "!": s.dead.Name()} {
		for _, r := range c.Read(topic) {
			output = append(output, fmt.Sprint(prefix, string(r.Value)))
		}
	}
	return c.Table(s.state.Name()), output
}

func TestTheEmbeddedBrokerServesRealClients(t *testing.T) {
	t.Parallel()
	emitter, err := goka.NewEmitter(gokatest.StartBroker(t, 2, in, counts), goka.WithLogger(slog.New(slog.DiscardHandler)))
	kafkatest.Must(t, err, emitter.EmitSync(t.Context(), counts.Message("k", 1)))
	mentions(t, emitter.EmitSync(t.Context(), out.Message("k", "")), "no such topic")
	kafkatest.Must(t, emitter.Close(t.Context()))
}
