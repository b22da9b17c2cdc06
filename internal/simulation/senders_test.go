package simulation

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
)

// watchSenders reports now and then how far the senders of an aligned input have come.
func (w *worker) watchSenders(input int) {
	world := w.world
	read := func(b *slowBrokers) []engine.Senders {
		each, err := engine.ReadSenders(b, &w.group.plan, w.inputs[input], []int32{w.number})
		world.must(err)
		return each
	}
	// The world moves on between two of its questions. Since they cannot block here, the
	// reading is done twice, and the second time its first questions get their old answers.
	first := &slowBrokers{world: world}
	read(first)
	questions := world.some(len(first.answers))
	w.after(world.latency(), func() {
		w.post(engine.SendersSeen{Input: input, Senders: read(&slowBrokers{world: world, old: first.answers[:questions]})[0]})
		w.after(world.between(100*time.Millisecond, 2*time.Second), func() { w.watchSenders(input) })
	})
}

func (w *worker) awaitUpstream(upstream *engine.Upstream) {
	w.after(200*time.Millisecond, func() {
		if caughtUp, behind, _ := upstream.Look(&slowBrokers{world: w.world}); behind == "" {
			w.post(caughtUp)
		} else {
			w.awaitUpstream(upstream)
		}
	})
}

// slowBrokers implement [engine.Brokers].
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

func (b *slowBrokers) Commits(name string, topics ...string) (commits []record.Commit, err error) {
	for _, g := range b.world.groups {
		for _, l := range g.inputs() {
			if _, found := g.commits[l]; g.plan.Group == name && (found && topics == nil || slices.Contains(topics, l.topic)) {
				commits = append(commits, g.committed(l))
			}
		}
	}
	return answer(b, commits)
}

func (b *slowBrokers) Ends(topic string, partitions []int32) (ends []int64, err error) {
	for _, l := range b.world.topics[topic] {
		if partitions == nil || slices.Contains(partitions, l.partition) {
			ends = append(ends, l.End)
		}
	}
	return answer(b, ends)
}
