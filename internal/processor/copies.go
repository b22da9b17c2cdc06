package processor

import (
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/shelf"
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
		if c.Clients = s.clients(); c.Whole {
			s.targets.Lookups[c.Topic.Name] = c
		} else {
			s.targets.Joins[c.Topic.Name] = c
		}
		s.loop(c.Run)
	}
}

func (s *session) clients() replica.Clients {
	return replica.Clients{Admin: s.admin, Fetcher: s.fetcher}
}

// holdJoins has a partition of each joined table followed, until release is called.
func (w *worker) holdJoins() (release func()) {
	var releases []func()
	for _, c := range w.copies[:len(w.plan.Joins)] {
		releases = append(releases, c.Hold(w.partition.Number))
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

func (w *worker) catchUpCopies() error {
	for _, c := range w.copies {
		var partitions []int32
		if !c.Whole {
			partitions = []int32{w.partition.Number}
		}
		if err := c.CatchUp(w.stopped, partitions...); err != nil {
			return err
		}
	}
	return nil
}

// Local returns the source of the processor's own partitions of a table.
func (p *Processor) Local(table plan.Topic) (replica.Source, error) {
	if p.plan.Table == nil || p.plan.Table.Name != table.Name {
		return nil, fmt.Errorf("table %s is not the processor's", table.Name)
	}
	return local{p}, nil
}

type local struct{ *Processor }

func (l local) Shelves() (all shelf.Shelves, partitions int32, err error) {
	s := l.current.Load()
	if s == nil {
		return nil, 0, replica.ErrNotRunning
	}
	if !s.isAssigned() {
		return nil, 0, replica.ErrRestoring
	}
	for _, w := range s.owned() {
		if w.running.Load() != nil {
			all = append(all, shelf.Shelf{Store: s.store, Partition: w.partition.Number})
		}
	}
	return all, s.topics.described[l.plan.Table.Name].Partitions, nil
}
