package processor

import (
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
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
	for looked := (time.Time{}); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(minSendersInterval):
		}
		workers := slices.DeleteFunc(s.owned(), func(o *worker) bool { return o.running.Load() == nil || o.indexOf(w.input.Name) < 0 })
		paused := slices.ContainsFunc(workers, func(o *worker) bool { return o.paused.Load() })
		hurry := (paused || w.waitsForLoop) && time.Since(w.paceAt) < maxSendersInterval
		if len(workers) == 0 || !hurry && time.Since(looked) < min(s.cfg.CommitInterval, maxSendersInterval) {
			continue
		}
		looked = time.Now()
		err := w.look(ctx, workers)
		if err == nil {
			outage.Over()
		} else if record.IsTransient(err) {
			err = outage.Endure(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

// look reads the commits first. All that they speak of then lies below the ends.
func (w *senderWatch) look(ctx context.Context, workers []*worker) (err error) {
	var senders task.Senders
	if w.input.Internal {
		senders, err = w.sendersOfLoop(ctx)
	} else {
		senders, err = w.sendersOfInput(ctx)
	}
	if err != nil {
		return err
	}
	var numbers []int32
	for _, o := range workers {
		numbers = append(numbers, o.partition.Number)
	}
	ends, err := w.session.admin.Ends(ctx, w.input.Name, numbers)
	if err != nil {
		return err
	}
	for i, o := range workers {
		senders.End = ends[i]
		o.senders[o.indexOf(w.input.Name)].Store(new(senders))
		if a := o.running.Load(); a != nil {
			a.wake.Notify()
		}
	}
	if senders.Pace != w.pace || w.paceAt.IsZero() {
		w.pace, w.paceAt = senders.Pace, time.Now()
	}
	w.waitsForLoop = senders.WaitsForLoop && w.session.plan.Time.OnTimer != nil
	w.warnIfHeld(senders)
	return nil
}

func (w *senderWatch) sendersOfLoop(ctx context.Context) (task.Senders, error) {
	s := w.session
	var commits []record.Commit
	for _, in := range s.plan.Inputs {
		if in.Sends || in.Internal {
			commits = append(commits, commitsOf(s.topics.described[in.Name])...)
		}
	}
	if err := s.member.Committed(commits); err != nil {
		return task.Senders{}, err
	}
	var inputs, loop []task.Sender
	for _, in := range s.plan.Inputs {
		if !in.Sends && !in.Internal {
			continue
		}
		senders, err := w.withEnds(ctx, s.topics.described[in.Name], commits)
		if err != nil {
			return task.Senders{}, err
		}
		for _, sender := range senders {
			sender.Aligned = in.Aligned()
			if in.Internal {
				loop = append(loop, sender)
			} else {
				inputs = append(inputs, sender)
			}
		}
	}
	return task.SendersOfLoop(inputs, loop, s.plan.OpenLoop), nil
}

// sendersOfInput takes each partition of each topic that a group has a commit for.
func (w *senderWatch) sendersOfInput(ctx context.Context) (task.Senders, error) {
	s := w.session
	var all []task.Sender
	for _, group := range w.input.Writers {
		commits, err := kafka.NewGroup(group, s.admin, s.fetcher).LatestCommits(ctx)
		if err != nil || len(commits) == 0 {
			return task.Senders{}, err
		}
		var names []string
		for _, c := range commits {
			names = append(names, c.Topic)
		}
		topics, err := s.admin.Describe(ctx, slices.Compact(slices.Sorted(slices.Values(names)))...)
		if err != nil {
			return task.Senders{}, err
		}
		for _, topic := range topics {
			senders, err := w.withEnds(ctx, topic, commits)
			if err != nil {
				return task.Senders{}, err
			}
			all = append(all, senders...)
		}
	}
	return task.SendersOfInput(all), nil
}

// withEnds returns a sender for each of a topic's partitions, whether or not it has a commit.
func (w *senderWatch) withEnds(ctx context.Context, topic kafka.Topic, commits []record.Commit) ([]task.Sender, error) {
	if topic.Partitions == 0 {
		return nil, nil
	}
	ends, err := w.session.admin.Ends(ctx, topic.Name, topic.Numbers())
	if err != nil {
		return nil, err
	}
	senders := make([]task.Sender, len(ends))
	for i, end := range ends {
		senders[i] = task.Sender{Commit: record.Commit{Topic: topic.Name, Partition: int32(i), Offset: record.NoOffset}, End: end}
	}
	for _, c := range commits {
		if c.Topic == topic.Name && c.Partition < topic.Partitions {
			senders[c.Partition].Commit = c
		}
	}
	return senders, nil
}

// warnIfHeld speaks up once a sender has stood still for longer than it takes to become idle.
func (w *senderWatch) warnIfHeld(senders task.Senders) {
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

// followSenders passes on what the watches have found since the last call.
func (a *attempt) followSenders() {
	paused := false
	for i := range a.senders {
		if senders := a.senders[i].Swap(nil); senders != nil {
			a.task.SawSenders(i, *senders)
		}
		paused = paused || a.task.Paused(i)
	}
	a.paused.Store(paused)
}
