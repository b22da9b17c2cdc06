package simulation

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
)

// watchSenders tells the process's partitions now and then how far their senders have come.
func (p *process) watchSenders(watcher *eventtime.Watcher) {
	world, began := p.world, p.world.now
	// The world moves on between two of its questions. Since they cannot block here, the
	// reading is done twice, and the second time its first questions get their old answers.
	first := &slowBrokers{world: world}
	_, err := watcher.Read(began, first)
	world.must(err)
	questions := world.some(len(first.answers))
	p.after(world.latency(), func() {
		reading, err := watcher.Read(began, &slowBrokers{world: world, old: first.answers[:questions]})
		world.must(err)
		for _, w := range p.owned() {
			w.post(engine.SendersSeen{Reading: reading})
		}
		p.after(world.between(100*time.Millisecond, 2*time.Second), func() { p.watchSenders(watcher) })
	})
}

// slowBrokers implement [eventtime.Brokers].
type slowBrokers struct {
	world        *world
	old, answers []any
}

func answer[T any](b *slowBrokers, present T) (T, error) {
	if asked := len(b.answers); asked < len(b.old) {
		if old, ok := b.old[asked].(T); ok {
			present = old
		}
	}
	b.answers = append(b.answers, present)
	return present, nil
}

func (b *slowBrokers) Commits(name string) (commits []record.Commit, err error) {
	if i := slices.IndexFunc(b.world.groups, func(g *group) bool { return g.layout.Group == name }); i >= 0 {
		commits = b.world.groups[i].allCommits()
	}
	return answer(b, commits)
}

func (b *slowBrokers) Ends(topics []string) (map[string][]int64, error) {
	ends := map[string][]int64{}
	for _, name := range topics {
		for _, l := range b.world.topics[name] {
			ends[name] = append(ends[name], l.End)
		}
	}
	return answer(b, ends)
}
