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
	outage, first := backoff.New(s.cfg), s.stages[0].plan
	interval := min(watchInterval, max(first.Time.IdleTimeout/2, watchInterval/20))
	for wait.Sleep(ctx, interval) == nil {
		for _, w := range s.owned() {
			w.meter.Tick(time.Now())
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
	found, err := s.routes.Refresh(ctx, s.admin, slices.Concat(s.inAllStages(topicNames), s.stages[0].backlogNames(), s.ownedMatches())...)
	if err != nil {
		return err
	}
	_ = s.dropDeleted(found) // which the others have nothing to do with
	s.askForDeletedOutputs(ctx, found)
	var passing error
	for _, name := range slices.Concat(s.inAllStages((*topology.Plan).InputNames), s.stages[0].backlogNames(), s.inAllStages(copartitionedNames)) {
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
	stages := slices.DeleteFunc(slices.Clone(s.stages), func(st *stage) bool { return st.plan.Table == nil || found[st.plan.Table.Name].ID != "" })
	if len(stages) == 0 {
		return nil
	}
	commits, err := s.allCommits(ctx)
	for i := 0; err == nil && i < len(stages); i++ {
		err = s.checkTable(ctx, stages[i].plan, commits)
	}
	return err
}

// checkCopies fails while partitions wait for a join or lookup that is out of
// reach. The copy itself would try for ever.
func (s *session) checkCopies(ctx context.Context) error {
	if s.ready() {
		return nil
	}
	for _, name := range s.inAllStages(copyNames) {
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
	lacks := func(topic string) bool {
		return found[topic].Partitions == 0 || slices.Contains(found[topic].Leaderless, w.partition.Number)
	}
	return !lacks(w.partition.Topic) && !slices.ContainsFunc(w.inputs, func(in topology.Input) bool { return lacks(in.Name) })
}

// readEnds tells workers where their topics end, and returns that.
func (s *session) readEnds(ctx context.Context, workers ...*worker) ([]engine.EndsSeen, error) {
	wanted := inputPartitions(workers)
	for _, w := range workers {
		if w.stage.plan.Table != nil {
			wanted[w.partition.Topic] = append(wanted[w.partition.Topic], w.partition.Number)
		}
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
	seen := engine.EndsSeen{At: ends.Asked, Changelog: ends.Of(w.partition.Topic, w.partition.Number)}.Following(w.ends.Load())
	behind, feeds := false, w.feeds.Load()
	for i, in := range w.inputs {
		end, meter := ends.Of(in.Name, w.partition.Number), &w.meter.Inputs[i]
		meter.End.Store(end)
		if feeds != nil {
			(*feeds)[i].Expect(end)
		}
		seen.Inputs, behind = append(seen.Inputs, end), behind || end > max(meter.Marked.Load(), meter.Committed.Load(), 0)
	}
	if behind {
		w.meter.BehindSince.CompareAndSwap(0, ends.Asked.UnixMilli())
	} else {
		w.meter.BehindSince.Store(0)
	}
	w.ends.Store(&seen)
	w.wake.Notify()
	return seen
}
