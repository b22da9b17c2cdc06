package simulation

import (
	"fmt"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// In the settings workload, each message replaces or deletes its key's value, which may also
// expire. Now and then an operator stops all instances, changes the mode, or resets the offsets.
type settings struct {
	world      *world
	group      *group
	timeToLive time.Duration

	changes map[string]*setting
	latest  map[string]*setting // by key
	pass    int                 // over the input; a reset begins another
}

type setting struct {
	name     string
	deletes  bool
	previous *setting
	setAt    time.Time // the first time
}

var settingChanges = graph.NewStream("settings", codec.String())

func newSettings(w *world) workload {
	s := &settings{world: w, changes: map[string]*setting{}, latest: map[string]*setting{}}
	table := graph.NewTable("settings-table", codec.String())
	if w.oneIn(3) {
		s.timeToLive = 3 * time.Second
		table = graph.NewTable(table.Name(), codec.String(), graph.TimeToLive(s.timeToLive))
	}
	g := graph.Define("settings", table).Input(graph.On(settingChanges, s.onMessage))
	if w.oneIn(2) {
		g.Input(graph.On(graph.NewStream("never-reset", codec.String()), s.onMessage))
	}
	p, err := topology.Of(g)
	w.must(err)
	s.group = w.deploy(p, anyOf[int32](w, 1, 2))
	s.group.onRedeployment = s.redeploy
	s.group.startAtRandom()
	w.inBursts(50, func(n int) {
		key := w.anyKey()
		change := &setting{name: fmt.Sprint("s", n), deletes: w.oneIn(3), previous: s.latest[key]}
		s.changes[change.name], s.latest[key] = change, change
		w.home(settingChanges.Name(), key).append(record.Record{Key: []byte(key), Value: []byte(change.name)})
	})
	return s
}

func (s *settings) valueAfter(change *setting) string {
	if change.deletes {
		return ""
	}
	return fmt.Sprint(change.name, "/", s.pass)
}

func (s *settings) onMessage(ctx *textContext, name string) error {
	w, change := s.world, s.changes[name]
	w.tell("%s handles %s for %s", w.current.process.name, name, ctx.Key())
	if before := change.previous; before != nil {
		expired := s.timeToLive > 0 && !ctx.Exists() && w.now.Sub(before.setAt) > s.timeToLive-time.Millisecond
		w.require(expired || ctx.Value() == s.valueAfter(before), "%s finds %q in key %s, and should find %q", name, ctx.Value(), ctx.Key(), s.valueAfter(before))
	} else {
		w.require(s.pass > 0 || !ctx.Exists(), "%s is applied twice to key %s", name, ctx.Key())
	}
	if change.setAt.IsZero() {
		change.setAt = w.now
	}
	if change.deletes {
		ctx.Delete()
	} else {
		ctx.SetValue(s.valueAfter(change))
	}
	return nil
}

func (s *settings) redeploy() {
	w, g := s.world, s.group
	g.exactlyOnce = w.oneIn(2)
	w.tell("exactly-once is now %t", g.exactlyOnce)
	if w.oneIn(3) {
		return
	}
	s.pass++
	w.tell("the offsets are reset")
	for _, l := range w.topics[settingChanges.Name()] {
		c := g.committed(l)
		if m, _, _ := record.ParseMetadata(c.Metadata); m.Offset == 0 || w.oneIn(2) { // some tools keep the metadata
			c.Metadata = ""
		}
		c.Offset = 0
		g.commits[l] = c
	}
}

func (s *settings) missing() error {
	for _, key := range keys {
		want := ""
		if change := s.latest[key]; change != nil && s.timeToLive == 0 {
			want = s.valueAfter(change)
		}
		if got := s.world.home(s.group.layout.Nodes[0].Table.Name, key).table.values[key]; got != want {
			return fmt.Errorf("key %s ends as %q, and should be %q", key, got, want)
		}
	}
	return nil
}
