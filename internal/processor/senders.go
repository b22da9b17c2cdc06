package processor

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// Senders are looked at once in a commit interval, within these bounds, and as
// often as may be while a partition is paused for them.
const (
	minSendersInterval = 25 * time.Millisecond
	maxSendersInterval = time.Second
)

const (
	upstreamPoll = 200 * time.Millisecond
	upstreamLog  = 10 * time.Second
)

// A senderWatch tells the workers how far the senders of one input have come.
type senderWatch struct {
	session *session
	plan    *topology.Plan
	input   topology.Input

	senderWaits       bool // on any instance, a sender may have paused for this input
	slowest, pace     int64
	slowestAt, paceAt time.Time // when those last changed
	warning           rate.Sometimes
}

// watchSenders starts what a graph with a loop, inboxes or aligned inputs needs.
func (s *session) watchSenders(st *stage) {
	for _, in := range st.plan.Inputs {
		if in.Watched() {
			s.loop((&senderWatch{session: s, plan: st.plan, input: in, warning: rate.Sometimes{Interval: time.Minute}}).run)
		}
	}
}

func (w *senderWatch) run(ctx context.Context) error {
	s := w.session
	outage := backoff.New(s.cfg)
	for looked := (time.Time{}); wait.Sleep(ctx, minSendersInterval) == nil; {
		workers := slices.DeleteFunc(s.owned(), func(o *worker) bool { return !o.running.Load() || o.indexOf(w.input.Name) < 0 })
		paused := slices.ContainsFunc(workers, func(o *worker) bool { return o.paused.Load() })
		hurry := (paused || w.senderWaits) && time.Since(w.paceAt) < maxSendersInterval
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
	each, err := engine.ReadSenders(brokers{ctx, w.session}, w.plan, w.input, numbers)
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
	isHistory := time.Since(record.Time(senders.Slowest)) > engine.MaxLead
	w.senderWaits = senders.WaitsForLoop && w.plan.Time.OnTimer != nil || w.input.Inbox != nil && w.input.Inbox.LeadsToTimers && isHistory
	if w.input.Aligned() {
		w.warnIfHeld(senders)
	}
	return nil
}

// brokers implements [engine.Brokers].
type brokers struct {
	ctx     context.Context
	session *session
}

func (b brokers) Commits(group string, topics ...string) (commits []record.Commit, err error) {
	s := b.session
	switch {
	case group != s.plan.Group:
		return kafka.NewGroup(group, s.admin).LatestCommits(b.ctx)
	case len(topics) == 0:
		return s.inputCommits(s.stages[0].plan)
	}
	for _, name := range topics {
		topic, err := b.describe(name)
		if err != nil {
			return nil, err
		}
		commits = append(commits, commitsOf(topic)...)
	}
	return commits, s.member.Committed(commits)
}

// describe asks the brokers only about a topic that may have grown.
func (b brokers) describe(name string) (kafka.Topic, error) {
	s := b.session
	if slices.Contains(s.inAllStages(copartitionedNames), name) {
		return s.topics.described[name], nil
	}
	found, err := s.admin.Describe(b.ctx, name)
	return found[name], err
}

func (b brokers) Ends(topic string, partitions []int32) ([]int64, error) {
	if partitions == nil {
		described, err := b.describe(topic)
		if err != nil || described.Partitions == 0 {
			return nil, err
		}
		partitions = described.Numbers()
	}
	return b.session.admin.Ends(b.ctx, topic, partitions)
}

// awaitUpstream tells a join of a stream when the stages before its table have caught up.
func (w *worker) awaitUpstream(ctx context.Context, upstream *engine.Upstream) error {
	outage, notice := backoff.New(w.session.cfg), rate.Sometimes{Interval: upstreamLog}
	notice.Do(func() {}) // a short wait needs none
	for {
		caughtUp, behind, err := upstream.Look(brokers{ctx, w.session})
		if behind == "" {
			w.post(caughtUp)
			return nil
		}
		notice.Do(func() { w.log.Info("the join waits until its table has caught up", "behind", behind) })
		if err := outage.Tolerate(ctx, err); err != nil || wait.Sleep(ctx, upstreamPoll) != nil {
			return err
		}
	}
}

// warnIfHeld speaks up once a sender has stood still for longer than it takes to become idle.
func (w *senderWatch) warnIfHeld(senders engine.Senders) {
	now, s := time.Now(), w.session
	if senders.Slowest != w.slowest || senders.Idle || w.slowestAt.IsZero() {
		w.slowest, w.slowestAt = senders.Slowest, now
	}
	waitedFor := w.plan.Time.Ordered || w.input.Inbox != nil && w.input.Inbox.LeadsToTimers
	patience := w.plan.Time.IdleTimeout + 2*watchInterval + 2*s.cfg.CommitInterval
	if waitedFor && now.Sub(w.slowestAt) >= patience {
		w.warning.Do(func() { w.warnOfStraggler(senders) })
	}
}

func (w *senderWatch) warnOfStraggler(senders engine.Senders) {
	s := w.session
	if straggler := senders.Straggler; straggler.Topic == "" {
		s.cfg.Logger.Warn("the watermark waits for a group that has no commits", "input", w.input.Name, "groups", w.input.Writers)
	} else if senders.Slowest < senders.Fastest || senders.Fastest == 0 {
		s.cfg.Logger.Warn("the watermark waits for a sender that does not advance", "input", w.input.Name,
			"senderTopic", straggler.Topic, "senderPartition", straggler.Partition, "eventTime", record.Time(senders.Slowest))
	}
}

func (w *worker) indexOf(input string) int {
	return slices.IndexFunc(w.inputs, func(in topology.Input) bool { return in.Name == input })
}
