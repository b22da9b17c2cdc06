package processor

import (
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// Senders are looked at once in a commit interval, within these bounds, and as
// often as may be while a partition is paused for them.
const (
	minSendersInterval = 25 * time.Millisecond
	maxSendersInterval = time.Second
)

// A senderWatch tells the workers how far the senders of one aligned input have come.
type senderWatch struct {
	session *session
	input   plan.Input

	waitsForLoop              bool
	slowest, pace             int64
	slowestAt, paceAt, warned time.Time // when those last changed
}

// watchSenders starts what a graph with a loop or with aligned inputs needs.
func (s *session) watchSenders() {
	for _, in := range s.plan.Inputs {
		if in.Aligned() {
			s.loop((&senderWatch{session: s, input: in}).run)
		}
	}
}

func (w *senderWatch) run(ctx context.Context) error {
	s := w.session
	outage := backoff.New(s.cfg)
	for looked := (time.Time{}); wait.Sleep(ctx, minSendersInterval) == nil; {
		workers := slices.DeleteFunc(s.owned(), func(o *worker) bool { return !o.running.Load() || o.indexOf(w.input.Name) < 0 })
		paused := slices.ContainsFunc(workers, func(o *worker) bool { return o.paused.Load() })
		hurry := (paused || w.waitsForLoop) && time.Since(w.paceAt) < maxSendersInterval
		if len(workers) == 0 || !hurry && time.Since(looked) < min(s.cfg.CommitInterval, maxSendersInterval) {
			continue
		}
		looked = time.Now()
		if err := outage.Tolerate(ctx, w.look(ctx, workers)); err != nil {
			return err
		}
	}
	return nil
}

func (w *senderWatch) look(ctx context.Context, workers []*worker) error {
	var numbers []int32
	for _, o := range workers {
		numbers = append(numbers, o.partition.Number)
	}
	each, err := engine.ReadSenders(brokers{ctx, w.session}, &w.session.plan, w.input, numbers)
	if err != nil {
		return err
	}
	for i, o := range workers {
		o.senders[o.indexOf(w.input.Name)].Store(&each[i])
		o.wake.Notify()
	}
	senders := each[0]
	if senders.Pace != w.pace || w.paceAt.IsZero() {
		w.pace, w.paceAt = senders.Pace, time.Now()
	}
	w.waitsForLoop = senders.WaitsForLoop && w.session.plan.Time.OnTimer != nil
	w.warnIfHeld(senders)
	return nil
}

// brokers implements [engine.Brokers].
type brokers struct {
	ctx     context.Context
	session *session
}

func (b brokers) Commits(group string) ([]record.Commit, error) {
	if group == b.session.plan.Group {
		return b.session.inputCommits()
	}
	return kafka.NewGroup(group, b.session.admin, b.session.fetcher).LatestCommits(b.ctx)
}

func (b brokers) Ends(topic string, partitions []int32) ([]int64, error) {
	s := b.session
	if partitions == nil {
		topics := s.topics.described
		if !slices.Contains(copartitionedNames(s.plan), topic) { // then it may have grown
			var err error
			if topics, err = s.admin.Describe(b.ctx, topic); err != nil || topics[topic].Partitions == 0 {
				return nil, err
			}
		}
		partitions = topics[topic].Numbers()
	}
	return s.admin.Ends(b.ctx, topic, partitions)
}

// warnIfHeld speaks up once a sender has stood still for longer than it takes to become idle.
func (w *senderWatch) warnIfHeld(senders engine.Senders) {
	now, s := time.Now(), w.session
	if senders.Slowest != w.slowest || senders.Idle || w.slowestAt.IsZero() {
		w.slowest, w.slowestAt = senders.Slowest, now
	}
	patience := s.plan.Time.IdleTimeout + 2*watchInterval + 2*s.cfg.CommitInterval
	if !s.plan.Time.Ordered || now.Sub(w.slowestAt) < patience || now.Sub(w.warned) < time.Minute {
		return
	}
	w.warned = now
	if straggler := senders.Straggler; straggler.Topic == "" {
		s.cfg.Logger.Warn("the watermark waits for a group that has no commits", "input", w.input.Name, "groups", w.input.Writers)
	} else if senders.Slowest < senders.Fastest || senders.Fastest == 0 {
		s.cfg.Logger.Warn("the watermark waits for a sender that does not advance", "input", w.input.Name,
			"senderTopic", straggler.Topic, "senderPartition", straggler.Partition, "eventTime", record.Time(senders.Slowest))
	}
}

func (w *worker) indexOf(input string) int {
	return slices.IndexFunc(w.inputs, func(in plan.Input) bool { return in.Name == input })
}
