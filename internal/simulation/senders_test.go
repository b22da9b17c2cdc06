package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
)

// watchSenders tells the process's partitions now and then how far their senders have come.
func (p *process) watchSenders(watcher *eventtime.Watcher) {
	world, began, paused := p.world, p.world.now, p.isPaused()
	// The world moves on between two of its questions. Since they cannot block here, the
	// reading is done twice, and the second time its first questions get their old answers.
	first := &slowBrokers{world: world}
	_, err := watcher.Read(began, first, paused)
	world.must(err)
	questions := world.some(len(first.answers))
	delay := world.latency()
	if paused && world.oneIn(3) { // long enough for a row and its event to be written meanwhile
		delay += world.between(0, time.Second)
	}
	p.after(delay, func() {
		reading, err := watcher.Read(began, &slowBrokers{world: world, old: first.answers[:questions]}, paused)
		world.must(err)
		if p.missesTopic() && p.version.AwaitsMatches() {
			p.shutDown()
			return
		}
		for _, w := range p.owned() {
			w.post(engine.SendersSeen{Reading: reading})
		}
		rest := world.between(100*time.Millisecond, 2*time.Second)
		if p.isPaused() && world.oneIn(2) {
			rest /= 20
		}
		p.after(rest, func() { p.watchSenders(watcher) })
	})
}

func (p *process) isPaused() bool {
	return slices.ContainsFunc(p.owned(), func(w *worker) bool { return w.partition.Paused() })
}

// slowBrokers implement [eventtime.Brokers].
type slowBrokers struct {
	world        *world
	old, answers []answered
}

type answered struct {
	question string
	answer   any
}

// answer gives old answers only for as long as the questions are the same.
func answer[T any](b *slowBrokers, question string, present T) (T, error) {
	if len(b.old) > 0 && b.old[0].question == question {
		present, b.old = b.old[0].answer.(T), b.old[1:]
	} else {
		b.old = nil
	}
	b.answers = append(b.answers, answered{question, present})
	return present, nil
}

func (b *slowBrokers) Commits(name string) (commits []record.Commit, err error) {
	if i := slices.IndexFunc(b.world.groups, func(g *group) bool { return g.layout.Group == name }); i >= 0 {
		commits = b.world.groups[i].allCommits()
	}
	return answer(b, "commits of "+name, commits)
}

func (b *slowBrokers) Ends(topics []string) (map[string][]int64, error) {
	ends := map[string][]int64{}
	for _, name := range topics {
		for _, l := range b.world.topics[name] {
			ends[name] = append(ends[name], l.End)
		}
	}
	return answer(b, "ends of "+strings.Join(topics, " "), ends)
}
