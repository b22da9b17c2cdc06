package processor

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

// openStores opens one store for each table, join and lookup.
func (s *session) openStores() error {
	count := len(s.inAllNodes(copyNames))
	for _, n := range s.nodes {
		if n.Table != nil {
			count++
		}
	}
	for _, n := range s.nodes {
		if err := s.openStoresOf(n, int64(count)); err != nil {
			return err
		}
	}
	return nil
}

// openStoresOf is given how many stores share the budget.
func (s *session) openStoresOf(n *node, count int64) (err error) {
	open := func(table, name string) (storage.Store, error) {
		store, err := s.cfg.Storage(storage.Spec{
			Dir: filepath.Join(s.cfg.StateDir, name), MemoryBytes: s.cfg.Memory.Store() / count, Logger: s.cfg.Logger,
		})
		if err != nil {
			return nil, err
		}
		monitor := localstore.NewMonitor(table, store)
		s.stores = append(s.stores, monitor)
		return monitor.Store(), nil
	}
	if n.Table != nil {
		s.checkTablePartitioner(n.Node)
		if n.store, err = open(n.Table.Name, n.Table.Name); err != nil {
			return err
		}
	}
	for i, topic := range n.Copies() {
		store, err := open(topic.Name, copyPrefix(s.topology.Group)+topic.Name)
		if err != nil {
			return err
		}
		n.copies = append(n.copies, replica.NewCopy(&replica.Copy{Config: s.cfg, Topic: topic, Store: store, Whole: i >= len(n.Joins)}))
	}
	return nil
}

func (s *session) watchStores() {
	for _, store := range s.stores {
		s.loop(func(ctx context.Context) error { return store.Watch(ctx, s.cfg.Logger, s.cfg.OutageDeadline) })
	}
}

func (s *session) runCopies(n *node) {
	for _, c := range n.copies {
		c.Clients = s.clients()
		if c.Whole {
			n.targets.Lookups[c.Topic.Name] = c
		} else {
			n.targets.Joins[c.Topic.Name], c.JoinedBy = c, s.topics.described[c.Topic.Name].Partitions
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
	for _, c := range w.session.nodes[0].copies[:len(w.session.first().Joins)] { // an app has none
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
func placingInput(p *topology.Node) *topology.Input { return &p.Inputs[len(p.Inputs)-1] }

func (s *session) checkTablePartitioner(p *topology.Node) {
	if table, inputs := p.Table, placingInput(p).Partitioner; table.Partitioner != inputs {
		s.cfg.Logger.Warn("the table is declared with another partitioner than the inputs, whose partitions its keys follow; "+
			"handlers will miss what is seeded by the table's, so give both the same PartitionedBy",
			"topic", table.Name, "table", table.Partitioner.String(), "inputs", inputs.String())
	}
}

// Local returns the source of the processor's own partitions of a table, and
// the table with the partitioner that most likely places its keys.
func (p *Processor) Local(table topology.Topic) (replica.PartialTable, topology.Topic, error) {
	owner, err := p.ownerOf(table.Name)
	if err != nil {
		return nil, table, err
	}
	source := local{p, owner, table.Partitioner}
	table.Partitioner = placingInput(owner).Partitioner
	return source, table, nil
}

func (p *Processor) ownerOf(table string) (*topology.Node, error) {
	if n := p.topology.Owner(table); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("table %s is not the processor's", table)
}

type local struct {
	processor *Processor
	owner     *topology.Node
	declared  record.Partitioner // for the table
}

// Partitioners asks the stored keys if no task checks them, since a single input works whatever it declares.
func (l local) Partitioners(own localstore.Partitions, partitions int32) ([]record.Partitioner, error) {
	in := placingInput(l.owner)
	if in.CheckKeys {
		return []record.Partitioner{in.Partitioner}, nil
	}
	sample, err := own.Sample(partitions)
	return sample.Partitioners(in.Partitioner, l.declared), err
}

func (l local) Readable() (localstore.Partitions, int32, error) { return l.partitions(false) }

func (l local) Walkable() (localstore.Partitions, int32, error) { return l.partitions(true) }

// partitions returns those that run. A read of one key can tell by itself that it needs another, but a walk cannot.
func (l local) partitions(forWalk bool) (all localstore.Partitions, partitions int32, err error) {
	s := l.processor.current.Load()
	if s == nil {
		return nil, 0, replica.ErrNotRunning
	}
	if !s.isAssigned() {
		return nil, 0, replica.ErrRestoring
	}
	table := l.owner.Table.Name
	store, partitions := s.nodeOf(table).store, s.topics.described[table].Partitions
	for _, w := range s.owned() {
		switch {
		case w.partition.Number >= partitions:
		case w.running.Load():
			all = append(all, localstore.Partition{Store: store, Number: w.partition.Number})
			if forWalk {
				all[len(all)-1].Era = localstore.OneEra(w.running.Load)
			}
		case forWalk:
			return nil, 0, fmt.Errorf("partition %d: %w", w.partition.Number, replica.ErrRestoring)
		}
	}
	return all, partitions, nil
}
