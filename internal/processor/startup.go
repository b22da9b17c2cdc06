package processor

import (
	"math/rand/v2"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
	"github.com/goka/goka/table"
)

const progressInterval = 2 * time.Second

// start brings a new task to where it may handle messages.
func (a *attempt) start() error {
	a.committer.settle(a.stopped) // the previous attempt's last commit
	survey, err := a.survey()
	if err != nil {
		return restartIfTransient(err)
	}
	var submit func(*task.Parcel)
	if a.cfg.ExactlyOnce {
		submit = func(p *task.Parcel) { a.account.submit(p) }
	}
	a.task, err = task.Start(task.Config{
		Context:      a.ctx,
		Logger:       a.log,
		Group:        a.plan.Group,
		Partition:    a.partition.Number,
		Partitions:   a.topics.described[a.partition.Topic].Partitions,
		Inputs:       a.inputs,
		Targets:      a.targets,
		Store:        a.store,
		Writer:       a.producer,
		Submit:       submit,
		LostOffsets:  a.cfg.LostOffsets,
		CommitEvery:  a.cfg.CommitEvery,
		DeferTimeout: a.cfg.DeferTimeout,
		Now:          time.Now,
		Random:       rand.Uint64,
		Wake:         a.wake.Ring,
	}, survey)
	if err != nil {
		return err
	}
	if a.task.Table() != nil {
		if err := a.restore(a.task.Table(), survey.Changelog.End); err != nil {
			return restartIfTransient(err)
		}
	}
	if err := a.task.Begin(); err != nil {
		return err
	}
	for i, offset := range a.task.Through() {
		a.feeds = append(a.feeds, a.fetcher.Open(kafka.Partition{Topic: a.inputs[i].Name, Number: a.partition.Number}, offset, a.data.Ring))
	}
	a.account = a.committer.open(a.ctx, a.task.Commits())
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
	return survey, nil
}

// restore reads the changelog up to end, and so waits out any open transaction in it.
func (w *worker) restore(local *table.Partition, end int64) error {
	from := local.Next().Offset
	if from >= end {
		return nil
	}
	log := w.log.With("topic", w.partition.Topic)
	log.Info("restoring", "from", from, "to", end)
	began := time.Now()
	logged := began
	err := w.fetcher.Read(w.stopped, w.partition, from, end, func(batch record.Batch) error {
		if time.Since(logged) > progressInterval {
			logged = time.Now()
			log.Info("still restoring", "at", batch.Next, "to", end, "percent", min(100*(batch.Next-from)/(end-from), 100))
		}
		return local.Restore(batch)
	})
	if err != nil {
		return err
	}
	w.outage.Excuse(time.Since(began))
	log.Info("restored", "offsets", end-from, "took", time.Since(began).Round(time.Millisecond))
	return nil
}
