package processor

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
)

const (
	// maxRestoreBytes is how much of a restore a kill can undo.
	maxRestoreBytes = 8 << 20
	fewRecords      = 100_000 // a restore of more needs the memory that the ballast stands in for
)

// start brings a new task to where it may handle messages.
func (a *attempt) start() error {
	a.committer.settle(a.stopped) // the previous attempt's last commit
	survey, err := a.survey()
	if err != nil {
		return restartIfTransient(err)
	}
	for i, c := range survey.Commits {
		a.meter.Inputs[i].Committed.Store(c.Offset)
		a.meter.Inputs[i].End.Store(survey.Inputs[i].End)
	}
	var submit func(*task.Parcel)
	if a.cfg.ExactlyOnce {
		submit = func(p *task.Parcel) { a.account.submit(p) }
	}
	a.task, err = task.Start(task.Config{
		Context:        a.ctx,
		Logger:         a.log,
		Group:          a.plan.Group,
		Partition:      a.partition.Number,
		Partitions:     a.topics.described[a.partition.Topic].Partitions,
		Inputs:         a.inputs,
		NextInputs:     a.plan.NextInputs(),
		Targets:        a.targets,
		Time:           a.plan.Time,
		Meter:          a.meter,
		Store:          a.store,
		Writer:         a.producer,
		Submit:         submit,
		LostOffsets:    a.cfg.LostOffsets,
		CommitEvery:    a.cfg.CommitEvery,
		DeferTimeout:   a.cfg.DeferTimeout,
		Decide:         a.plan.Decide,
		OutageDeadline: a.cfg.OutageDeadline,
		Committed:      func(input int) int64 { return a.meter.Inputs[input].Committed.Load() },
		Now:            time.Now,
		Random:         rand.Uint64,
		Wake:           a.wake.Notify,
		Woken:          func() bool { return len(a.wake) > 0 },
	}, survey)
	if err != nil {
		return err
	}
	if a.task.Table() != nil {
		if err := a.restore(survey.Changelog.End); err != nil {
			return restartIfTransient(err)
		}
	}
	if err := a.catchUpCopies(); err != nil {
		return err
	}
	if err := a.task.Begin(); err != nil {
		return err
	}
	// Wall-clock timers wait for what has come during the restore too.
	a.sightedAt = time.Now()
	if err := a.sight(a.stopped, a.worker); err != nil {
		return restartIfTransient(err)
	}
	a.openInlets()
	a.account = a.committer.open(a.ctx, a.meter, a.task.Commits())
	return a.account.sync(a.stopped, nil)
}

func (a *attempt) survey() (task.Survey, error) {
	survey := task.Survey{DeleteRetention: a.topics.deleteRetention}
	for _, in := range a.inputs {
		survey.Commits = append(survey.Commits, record.Commit{Topic: in.Name, Partition: a.partition.Number})
	}
	if err := a.fetcher.StableCommitted(survey.Commits); err != nil {
		return survey, err
	}
	for _, in := range a.inputs {
		logs, err := a.admin.Logs(a.stopped, a.topics.described[in.Name], a.partition.Number)
		if err != nil {
			return survey, err
		}
		survey.Inputs = append(survey.Inputs, logs[0])
	}
	if a.plan.Table != nil {
		logs, err := a.admin.Logs(a.stopped, a.topics.described[a.plan.Table.Name], a.partition.Number)
		if err != nil {
			return survey, err
		}
		survey.Changelog = logs[0]
	}
	// This comes last, since the logs were given the ids that the session began with.
	names := ownNames(a.plan)
	for _, in := range a.inputs {
		names = append(names, in.Name)
	}
	if err := a.verifyTopics(a.stopped, names...); err != nil || a.plan.Table == nil {
		return survey, err
	}
	return survey, a.checkTableAgainst(a.stopped, survey.Commits)
}

func (a *attempt) restore(end int64) error {
	local, began := a.task.Table(), time.Now()
	from := min(local.Next().Offset, end)
	if end-from > fewRecords {
		a.ballast.Store(nil)
	}
	a.meter.Restored.Store(0)
	a.meter.ToRestore.Store(end - from)
	err := a.clients().Restore(a.stopped, a.log, a.partition, from, end, func(batch record.Batch) error {
		err := local.Restore(batch, min(a.cacheShare.Load(), maxRestoreBytes), nil) // the cache has no use for its memory yet
		a.meter.Restored.Store(min(batch.Next, end) - from)
		return err
	})
	a.outage.Excuse(time.Since(began))
	if errors.Is(err, context.Canceled) { // between two batches, so the next start can resume from here
		err = cmp.Or(local.Restore(record.Batch{}, 0, nil), err)
	}
	return err
}
