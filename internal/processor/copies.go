package processor

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

// openStores opens one store for the table, and one for each join and lookup.
func (s *session) openStores() (err error) {
	count := int64(len(s.plan.Copies()))
	if s.plan.Table != nil {
		count++
	}
	open := func(name string) (storage.Store, error) {
		store, err := s.cfg.Storage(storage.Spec{
			Dir: filepath.Join(s.cfg.StateDir, name), MemoryBytes: s.cfg.Memory.Store() / count, Logger: s.cfg.Logger,
		})
		if err != nil {
			return nil, err
		}
		s.stores = append(s.stores, store)
		return store, nil
	}
	if s.plan.Table != nil {
		s.checkTablePartitioner()
		if s.store, err = open(s.plan.Table.Name); err != nil {
			return err
		}
	}
	for i, topic := range s.plan.Copies() {
		store, err := open(url.QueryEscape(s.plan.Group) + "@@" + topic.Name)
		if err != nil {
			return err
		}
		s.copies = append(s.copies, replica.NewCopy(&replica.Copy{Config: s.cfg, Topic: topic, Store: store, Whole: i >= len(s.plan.Joins)}))
	}
	return nil
}

func (s *session) runCopies() {
	for _, c := range s.copies {
		c.Clients = s.clients()
		if c.Whole {
			s.targets.Lookups[c.Topic.Name] = c
		} else {
			s.targets.Joins[c.Topic.Name] = c
		}
		s.loop(c.Run)
		s.loop(func(ctx context.Context) error { return s.watchCopy(ctx, c) })
	}
}

// watchCopy fails once handlers have read a stalled copy until the outage deadline.
func (s *session) watchCopy(ctx context.Context, c *replica.Copy) error {
	outage := backoff.New(s.cfg)
	for wait.Sleep(ctx, watchInterval) == nil {
		lasted, err := c.Stall()
		if err == nil {
			continue
		}
		s.cfg.Errors.Add(err)
		if lasted >= outage.Deadline {
			return outage.GiveUp(err)
		}
	}
	return nil
}

func (s *session) clients() replica.Clients {
	return replica.Clients{Admin: s.admin, Fetcher: s.fetcher}
}

// holdJoins has a partition of each joined table followed, until release is called.
func (w *worker) holdJoins() (release func()) {
	var releases []func()
	for _, c := range w.session.copies[:len(w.session.plan.Joins)] {
		releases = append(releases, c.Hold(w.partition.Number))
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// placingInput returns an input whose partitioner places the table's keys, since state
// is logged where its message was. The last is the loop, if a re-keyed input needs one.
func placingInput(p *plan.Plan) *plan.Input { return &p.Inputs[len(p.Inputs)-1] }

func (s *session) checkTablePartitioner() {
	if table, inputs := s.plan.Table, placingInput(&s.plan).Partitioner; table.Partitioner != inputs {
		s.cfg.Logger.Warn("the table is declared with another partitioner than the inputs, whose partitions its keys follow; "+
			"handlers will miss what is seeded by the table's, so give both the same PartitionedBy",
			"topic", table.Name, "table", table.Partitioner.String(), "inputs", inputs.String())
	}
}

// Local returns the source of the processor's own partitions of a table, and
// the table with the partitioner that most likely places its keys.
func (p *Processor) Local(table plan.Topic) (replica.PartialTable, plan.Topic, error) {
	if p.plan.Table == nil || p.plan.Table.Name != table.Name {
		return nil, table, fmt.Errorf("table %s is not the processor's", table.Name)
	}
	source := local{p, table.Partitioner}
	table.Partitioner = placingInput(&p.plan).Partitioner
	return source, table, nil
}

type local struct {
	processor *Processor
	declared  record.Partitioner // for the table
}

// Partitioners asks the stored keys if no task checks them, since a single input works whatever it declares.
func (l local) Partitioners(own localstore.Partitions, partitions int32) ([]record.Partitioner, error) {
	in := placingInput(&l.processor.plan)
	if in.CheckKeys {
		return []record.Partitioner{in.Partitioner}, nil
	}
	sample, err := own.Sample(partitions)
	return sample.Partitioners(in.Partitioner, l.declared), err
}

func (l local) Readable() (all localstore.Partitions, partitions int32, err error) {
	s := l.processor.current.Load()
	if s == nil {
		return nil, 0, replica.ErrNotRunning
	}
	if !s.isAssigned() {
		return nil, 0, replica.ErrRestoring
	}
	for _, w := range s.owned() {
		if w.running.Load() {
			all = append(all, localstore.Partition{Store: s.store, Number: w.partition.Number})
		}
	}
	return all, s.topics.described[l.processor.plan.Table.Name].Partitions, nil
}
