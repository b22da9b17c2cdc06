package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

const watchInterval = 2 * time.Second

// watch notices what the group and the fetcher keep quiet about: topics that
// change, inputs that are idle, writes to an idle changelog,
// and brokers that stay away.
func (s *session) watch(ctx context.Context) error {
	outage, first := backoff.New(s.cfg), s.first()
	interval := min(watchInterval, max(first.Time.IdleTimeout/2, watchInterval/20))
	for wait.Sleep(ctx, interval) == nil {
		for _, w := range s.owned() {
			for _, meter := range w.meters {
				meter.Tick(time.Now())
			}
		}
		err := s.checkTopics(ctx)
		if err == nil {
			err = s.checkCopies(ctx)
		}
		if err == nil && !s.isAssigned() { // no commit would notice that the coordinator is gone
			err = s.member.Committed([]record.Commit{{Topic: append(first.InputNames(), "any")[0]}})
		}
		if err := outage.Tolerate(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

// checkTopics also reads the ends of all partitions that are within reach.
func (s *session) checkTopics(ctx context.Context) error {
	found, err := s.routes.Refresh(ctx, s.admin, slices.Concat(s.inAllNodes(topicNames), s.tasksTopic(), s.nodes[0].backlogNames(), s.ownedMatches())...)
	if err != nil {
		return err
	}
	_ = s.dropDeleted(found) // which the others have nothing to do with
	s.askForDeletedOutputs(ctx, found)
	var passing error
	for _, name := range slices.Concat(s.inAllNodes((*topology.Node).InputNames), s.tasksTopic(), s.nodes[0].backlogNames(), s.inAllNodes(copartitionedNames)) {
		if err := s.checkTopic(found[name]); record.IsTransient(err) {
			passing = err
		} else if err != nil {
			return err
		}
	}
	if err := s.readEachEnd(ctx, found); err != nil || passing != nil {
		return cmp.Or(err, passing)
	}
	return s.checkTablesWithoutIDs(ctx, found)
}

// checkTablesWithoutIDs is for brokers that give topics none. Only its offsets can then show that a table was created anew.
func (s *session) checkTablesWithoutIDs(ctx context.Context, found map[string]kafka.Topic) error {
	nodes := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return n.Table == nil || found[n.Table.Name].ID != "" })
	if len(nodes) == 0 {
		return nil
	}
	commits, err := s.allCommits(ctx)
	for i := 0; err == nil && i < len(nodes); i++ {
		err = s.checkTable(ctx, nodes[i].Node, commits)
	}
	return err
}

// checkCopies fails while partitions wait for a join or lookup that is out of
// reach. The copy itself would try for ever.
func (s *session) checkCopies(ctx context.Context) error {
	if s.ready() {
		return nil
	}
	for _, name := range s.inAllNodes(copyNames) {
		if _, err := s.admin.Ends(ctx, name, s.topics.described[name].Numbers()); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) checkTopic(is kafka.Topic) error {
	if err := s.checkSame(is); err != nil {
		return err
	}
	if err := s.checkGrowth(is); err != nil {
		return err
	}
	if len(is.Leaderless) > 0 {
		return &record.TransientError{Err: fmt.Errorf("topic %s has %d partitions without a leader", is.Name, len(is.Leaderless))}
	}
	return nil
}

// readEachEnd keeps a partition that is out of reach from holding up the others'
// timers. It would fail a request that it shares with them.
func (s *session) readEachEnd(ctx context.Context, found map[string]kafka.Topic) error {
	var together, alone []*worker
	for _, w := range s.owned() {
		switch {
		case !w.hasLeaders(found):
		case w.outOfReach.Load():
			alone = append(alone, w)
		default:
			together = append(together, w)
		}
	}
	if _, err := s.readEnds(ctx, together...); err != nil {
		alone = append(alone, together...)
	}
	failures := make([]error, len(alone))
	var asking sync.WaitGroup
	for i, w := range alone {
		asking.Go(func() {
			_, failures[i] = s.readEnds(ctx, w)
			w.outOfReach.Store(failures[i] != nil)
		})
	}
	asking.Wait()
	return cmp.Or(failures...)
}

func (w *worker) hasLeaders(found map[string]kafka.Topic) bool {
	return !slices.ContainsFunc(w.logs, func(p kafka.Partition) bool {
		return found[p.Topic].Partitions == 0 || slices.Contains(found[p.Topic].Leaderless, p.Number)
	})
}

// readEnds tells workers where their topics end, and returns that.
func (s *session) readEnds(ctx context.Context, workers ...*worker) ([]engine.EndsSeen, error) {
	var wanted []kafka.Partition
	for _, w := range workers {
		wanted = append(wanted, w.logs...)
	}
	ends, err := s.admin.EndOffsets(ctx, wanted)
	if err != nil {
		return nil, err
	}
	var each []engine.EndsSeen
	for _, w := range workers {
		each = append(each, w.sawEnds(ends))
	}
	return each, nil
}

func (w *worker) sawEnds(ends *kafka.EndOffsets) engine.EndsSeen {
	all := ends.OfAll(w.logs)
	seen := engine.EndsSeen{At: ends.Asked, Inputs: all[:len(w.inputs)], Changelogs: all[len(w.inputs):]}.Following(w.ends.Load())
	behind, feeds := make([]bool, len(w.meters)), w.feeds.Load()
	for i, end := range seen.Inputs {
		meter, part := w.meterOf(i), w.inputs[i].Part
		meter.End.Store(end)
		if feeds != nil {
			(*feeds)[i].Expect(end)
		}
		behind[part] = behind[part] || end > max(meter.Marked.Load(), meter.Committed.Load(), 0)
	}
	for i, meter := range w.meters {
		if behind[i] {
			meter.BehindSince.CompareAndSwap(0, ends.Asked.UnixMilli())
		} else {
			meter.BehindSince.Store(0)
		}
	}
	w.ends.Store(&seen)
	w.wake.Notify()
	return seen
}
